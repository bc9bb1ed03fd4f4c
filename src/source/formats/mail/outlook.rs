//! Outlook's MSG files: a compound file with a stream for each property. Microsoft's MS-OXMSG describes them.

use std::io::{Cursor, Read};

use cfb::CompoundFile;
use encoding_rs::{Encoding, WINDOWS_1252};
use mail_parser::DateTime;

use super::{Attachment, DEEPEST_NESTING, Flaw, Message, mime, too_deep};
use crate::source::formats::{broken, rtf};
use crate::source::{Correspondent, Envelope, Reason, Skip};
use crate::text::single_spaced;

const MESSAGE_CLASS: u16 = 0x001A;
const SUBJECT: u16 = 0x0037;
const TRANSPORT_HEADERS: u16 = 0x007D;
const BODY: u16 = 0x1000;
const RTF_BODY: u16 = 0x1009;
const HTML_BODY: u16 = 0x1013;
const RECIPIENT_TYPE: u16 = 0x0C15;
const ATTACHED_DATA: u16 = 0x3701;
const ATTACHED_TYPE: u16 = 0x370E;
const CONTENT_ID: u16 = 0x3712;
const INTERNET_CODE_PAGE: u16 = 0x3FDE;
const MESSAGE_CODE_PAGE: u16 = 0x3FFD;
// Of each of these lists, the first that is there counts.
const SENDER_NAMES: [u16; 2] = [0x0042, 0x0C1A];
const SENDER_ADDRESSES: [u16; 4] = [0x5D02, 0x0065, 0x5D01, 0x0C1F];
const RECIPIENT_NAMES: [u16; 1] = [0x3001];
const RECIPIENT_ADDRESSES: [u16; 2] = [0x39FE, 0x3003];
const FILE_NAMES: [u16; 3] = [0x3707, 0x3704, 0x3001];
/// When it was sent, and when it was delivered.
const TIMES: [u16; 2] = [0x0039, 0x0E06];
/// Windows counts tenths of microseconds since 1601.
const TICKS_PER_SECOND: u64 = 10_000_000;
const SECONDS_BEFORE_1970: i64 = 11_644_473_600;

struct File<'a> {
    streams: CompoundFile<Cursor<&'a [u8]>>,
    /// Of the strings that are not in UTF-16.
    encoding: &'static Encoding,
}

pub fn message(bytes: &[u8], depth: usize) -> Result<Message<'static>, Skip> {
    let streams = CompoundFile::open(Cursor::new(bytes)).map_err(|error| broken("MSG", error))?;
    if !streams.is_stream("/__properties_version1.0") {
        return Err(broken("MSG", "it holds no Outlook message"));
    }
    Ok(File { streams, encoding: WINDOWS_1252 }.message("", depth))
}

impl File<'_> {
    fn message(&mut self, folder: &str, depth: usize) -> Message<'static> {
        let [internet, own] = [INTERNET_CODE_PAGE, MESSAGE_CODE_PAGE]
            .map(|id| codepage::to_encoding_no_replacement(self.number(folder, id)? as u16));
        self.encoding = own.or(internet).unwrap_or(WINDOWS_1252);
        let html = self
            .bytes(folder, HTML_BODY)
            .map(|html| internet.unwrap_or(self.encoding).decode(&html).0.into());
        // A message that came over the internet keeps its header, which has true addresses and the sender's time zone.
        let header = self.text(folder, TRANSPORT_HEADERS).unwrap_or_default() + "\r\n\r\n";
        let header = mime::parse(header.as_bytes()).ok();
        let mut message = Message {
            envelope: self.envelope(folder, header.as_ref().map(mime::envelope).unwrap_or_default()),
            plain: self.text(folder, BODY).filter(|body| !body.trim().is_empty()),
            html: html.or_else(|| self.text(folder, HTML_BODY)),
            ..Message::default()
        };
        let class = self.text(folder, MESSAGE_CLASS).unwrap_or_default();
        if class.eq_ignore_ascii_case("IPM.Note.SMIME") || header.as_ref().is_some_and(mime::is_encrypted) {
            return Message { flaw: Some(Flaw::Encrypted), ..message };
        }
        if let Some(packed) =
            self.bytes(folder, RTF_BODY).filter(|_| message.plain.is_none() && message.html.is_none())
        {
            message.markdown = unpacked(&packed).and_then(|source| rtf::markdown(&source).ok());
            message.flaw = message.markdown.is_none().then_some(Flaw::Damaged);
        }
        for folder in self.folders(folder, "__attach_") {
            let is_picture = self.text(&folder, ATTACHED_TYPE).is_some_and(|kind| kind.starts_with("image/"));
            match is_picture && self.text(&folder, CONTENT_ID).is_some() {
                true => message.pictures.extend(self.bytes(&folder, ATTACHED_DATA).map(Into::into)),
                false => message.attachments.push(self.attachment(&folder, depth)),
            }
        }
        message
    }

    fn envelope(&mut self, folder: &str, received: Envelope) -> Envelope {
        let ticks = TIMES.iter().find_map(|&id| self.number(folder, id).filter(|&ticks| ticks > 0));
        let time = ticks
            .map(|ticks| DateTime::from_timestamp((ticks / TICKS_PER_SECOND) as i64 - SECONDS_BEFORE_1970));
        let mut envelope = Envelope {
            subject: self.text(folder, SUBJECT).map_or(received.subject, |subject| single_spaced(&subject)),
            from: received.from,
            date: received.date.or_else(|| Some(time.filter(DateTime::is_valid)?.to_rfc3339())),
            ..Envelope::default()
        };
        if envelope.from.is_empty() {
            envelope.from.extend(self.correspondent(folder, &SENDER_NAMES, &SENDER_ADDRESSES));
        }
        for folder in self.folders(folder, "__recip_") {
            let list = match self.number(&folder, RECIPIENT_TYPE).unwrap_or(1) & 3 {
                2 => &mut envelope.cc,
                3 => &mut envelope.bcc,
                _ => &mut envelope.to,
            };
            list.extend(self.correspondent(&folder, &RECIPIENT_NAMES, &RECIPIENT_ADDRESSES));
        }
        for (list, stated) in [(&mut envelope.to, received.to), (&mut envelope.cc, received.cc)] {
            if list.is_empty() {
                *list = stated;
            }
        }
        envelope
    }

    /// Exchange has addresses of its own, such as `/o=Firm/cn=Ada`, by which nobody would search.
    fn correspondent(&mut self, folder: &str, names: &[u16], addresses: &[u16]) -> Option<Correspondent> {
        let name = names.iter().find_map(|&id| self.text(folder, id));
        let address =
            addresses.iter().find_map(|&id| self.text(folder, id).filter(|text| text.contains('@')));
        (name.is_some() || address.is_some())
            .then(|| Correspondent::new(&name.unwrap_or_default(), &address.unwrap_or_default()))
    }

    fn attachment(&mut self, folder: &str, depth: usize) -> (String, Attachment<'static>) {
        let name = FILE_NAMES.iter().find_map(|&id| self.text(folder, id).filter(|name| !name.is_empty()));
        let name = single_spaced(name.as_deref().unwrap_or("attachment"));
        let kind = self.text(folder, ATTACHED_TYPE).unwrap_or_default();
        let inner = format!("{folder}/__substg1.0_{ATTACHED_DATA:04X}000D");
        match self.bytes(folder, ATTACHED_DATA) {
            // All of a signed message is kept as it came.
            Some(bytes) if kind == "multipart/signed" => {
                ("signed.eml".to_owned(), Attachment::File(bytes.into()))
            }
            Some(bytes) => (name, Attachment::File(bytes.into())),
            None if !self.streams.is_stream(format!("{inner}/__properties_version1.0")) => (
                name,
                Attachment::Unread(Reason::Unsupported.because("is a link, or another program's object")),
            ),
            None if depth >= DEEPEST_NESTING => (name, Attachment::Unread(too_deep())),
            None => {
                let outer = self.encoding;
                let message = self.message(&inner, depth + 1);
                self.encoding = outer;
                (name, Attachment::Message(Box::new(message)))
            }
        }
    }

    fn folders(&self, parent: &str, prefix: &str) -> Vec<String> {
        let entries = self.streams.read_storage(format!("{parent}/")).into_iter().flatten();
        let named = entries.filter(|entry| entry.is_storage() && entry.name().starts_with(prefix));
        named.map(|entry| format!("{parent}/{}", entry.name())).collect()
    }

    fn stream(&mut self, path: String) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.streams.open_stream(path).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn bytes(&mut self, folder: &str, id: u16) -> Option<Vec<u8>> {
        self.stream(format!("{folder}/__substg1.0_{id:04X}0102"))
    }

    fn text(&mut self, folder: &str, id: u16) -> Option<String> {
        [("001F", encoding_rs::UTF_16LE), ("001E", self.encoding)].into_iter().find_map(|(kind, encoding)| {
            let bytes = self.stream(format!("{folder}/__substg1.0_{id:04X}{kind}"))?;
            Some(encoding.decode_without_bom_handling(&bytes).0.trim_end_matches('\0').to_owned())
        })
    }

    /// Numbers share one stream, in entries of 16 bytes. Its header is 32 bytes for the file's own message, and 24 or 8 elsewhere.
    fn number(&mut self, folder: &str, id: u16) -> Option<u64> {
        let entries = self.stream(format!("{folder}/__properties_version1.0"))?;
        let header = if folder.is_empty() {
            32
        } else if folder.ends_with("000D") {
            24
        } else {
            8
        };
        let entry = entries.get(header..)?.chunks_exact(16).find(|entry| entry[2..4] == id.to_le_bytes())?;
        Some(u64::from_le_bytes(entry[8..].try_into().ok()?))
    }
}

fn unpacked(packed: &[u8]) -> Option<Vec<u8>> {
    let (header, rest) = packed.split_at_checked(16)?;
    // This marks what is not compressed. Programs differ on whether its size counts the header.
    if header[8..].starts_with(b"MELA") {
        return Some(rest.to_vec());
    }
    // The library gives each byte as the character of that number.
    let source = compressed_rtf::decompress_rtf(packed).ok()?;
    Some(source.chars().map(|byte| byte as u8).collect())
}
