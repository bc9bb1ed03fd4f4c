//! Messages as the internet carries them.

use std::borrow::Cow;
use std::sync::LazyLock;

use mail_parser::{Address, DateTime, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{Attachment, DEEPEST_NESTING, Flaw, Message, too_deep};
use crate::source::formats::broken;
use crate::source::{Correspondent, Envelope, Reason, Skip};
use crate::text::single_spaced;

/// The bit of `X-Mozilla-Status` for a deleted message, which stays in Thunderbird's file until it is compacted.
const EXPUNGED: u32 = 8;

/// Without what a program has put around it: a byte order mark, an mbox's separator, or Apple's length and settings.
pub fn bare(bytes: &[u8]) -> Cow<'_, [u8]> {
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes) {
        return bare(encoding.decode(bytes).0.trim_start_matches('\u{FEFF}').as_bytes()).into_owned().into();
    }
    let bytes = bytes.trim_ascii_start();
    let (first, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1));
    let length = str::from_utf8(first).ok().and_then(|line| line.trim().parse::<usize>().ok());
    match length.and_then(|length| rest.get(..length)) {
        Some(message) => message.into(),
        None if first.starts_with(b"From ") && !first.starts_with(b"From :") => rest.into(),
        None => bytes.into(),
    }
}

pub fn parse(bytes: &[u8]) -> Result<mail_parser::Message<'_>, Skip> {
    static PARSER: LazyLock<MessageParser> = LazyLock::new(MessageParser::default);
    let has_header =
        |message: &mail_parser::Message| message.headers().iter().any(|one| !one.name.is_other());
    let message = PARSER.parse(bytes).filter(has_header).ok_or_else(|| broken("mail", "it has no header"))?;
    let status =
        message.header_raw("X-Mozilla-Status").and_then(|bits| u32::from_str_radix(bits.trim(), 16).ok());
    match status.unwrap_or(0) & EXPUNGED {
        0 => Ok(message),
        _ => Err(Reason::Empty.because("is a deleted message")),
    }
}

pub fn message<'a>(source: &'a mail_parser::Message<'a>, depth: usize) -> Message<'a> {
    let parts = |ids: &'a [u32]| ids.iter().filter_map(|&id| source.part(id));
    let plain = parts(&source.text_body).filter(|part| part.is_text()).map(|part| match &part.body {
        PartType::Text(text) => Some(unwrapped(part, text)),
        _ => None,
    });
    let html = (0..source.html_body.len()).filter_map(|at| source.body_html(at));
    let has_html = parts(&source.html_body).any(MessagePart::is_text_html);

    let mut message = Message {
        envelope: envelope(source),
        plain: plain.collect::<Option<Vec<_>>>().map(|parts| parts.join("\n\n")),
        html: has_html.then(|| html.collect::<Vec<_>>().join("<br>")),
        ..Message::default()
    };
    if is_encrypted(source) {
        return Message { flaw: Some(Flaw::Encrypted), ..message };
    }
    message.flaw = is_damaged(source).then_some(Flaw::Damaged);
    for (id, part) in source.attachments.iter().filter_map(|id| Some((id, source.part(*id)?))) {
        let is_body = part.is_text() && (source.text_body.contains(id) || source.html_body.contains(id));
        if is_shown_picture(part) {
            message.pictures.push(part.contents().into());
        } else if !is_body && !is_signature(part) {
            let attachment = match &part.body {
                PartType::Message(_) if depth >= DEEPEST_NESTING => Attachment::Unread(too_deep()),
                PartType::Message(inner) => Attachment::Message(Box::new(self::message(inner, depth + 1))),
                _ => Attachment::File(part.contents().into()),
            };
            message.attachments.push((name(part), attachment));
        }
    }
    message
}

pub fn is_encrypted(source: &mail_parser::Message) -> bool {
    let subtype = source.content_type().and_then(|kind| kind.subtype());
    subtype.is_some_and(|subtype| subtype == "encrypted" || subtype.ends_with("pkcs7-mime"))
}

fn is_damaged(source: &mail_parser::Message) -> bool {
    source.parts.iter().any(|part| part.is_encoding_problem && !part.is_empty())
}

/// The parser leaves a part undecoded if no boundary follows it. This is such a message with its boundaries closed.
pub fn completed(source: &mail_parser::Message) -> Option<Vec<u8>> {
    let parts = source
        .parts
        .iter()
        .rev()
        .filter(|_| source.parts.last().is_some_and(|last| last.is_encoding_problem));
    let boundaries = parts.filter_map(|part| part.content_type()?.attribute("boundary"));
    let ends: String = boundaries.map(|boundary| format!("\n--{boundary}--\n")).collect();
    (!ends.is_empty()).then(|| [source.raw_message(), ends.as_bytes()].concat())
}

pub fn envelope(source: &mail_parser::Message) -> Envelope {
    let people = |list: &Address| -> Vec<_> {
        let people =
            list.iter().map(|one| (one.name().unwrap_or_default(), one.address().unwrap_or_default()));
        people.map(|(name, address)| Correspondent::new(name, address)).collect()
    };
    let date = (source.date().cloned().filter(DateTime::is_valid))
        .or_else(|| DateTime::parse_rfc3339(source.header_raw("Date")?.trim()).filter(DateTime::is_valid))
        .or_else(|| source.received()?.date().filter(DateTime::is_valid));
    Envelope {
        subject: single_spaced(source.subject().unwrap_or_default()),
        from: source.from().or(source.sender()).map(people).unwrap_or_default(),
        to: source.all_to().flat_map(people).collect(),
        cc: source.all_cc().flat_map(people).collect(),
        bcc: source.all_bcc().flat_map(people).collect(),
        date: date.map(|date| date.to_rfc3339()),
        attachments: Vec::new(),
    }
}

/// Under `delsp=yes`, the space that ends a wrapped line is not the writer's, and may be in the middle of a word.
fn unwrapped<'a>(part: &MessagePart, text: &'a str) -> Cow<'a, str> {
    let setting = part.content_type().and_then(|kind| kind.attribute("delsp"));
    if !setting.is_some_and(|setting| setting.eq_ignore_ascii_case("yes")) {
        return text.into();
    }
    let line =
        |line: &'a str| match line.strip_suffix(' ').filter(|_| line != "-- " && !line.starts_with('>')) {
            Some(wrapped) => [wrapped, ""],
            None => [line, "\n"],
        };
    text.lines().flat_map(line).collect::<String>().into()
}

fn is_signature(part: &MessagePart) -> bool {
    part.content_type().and_then(|kind| kind.subtype()).is_some_and(|subtype| subtype.ends_with("-signature"))
}

fn is_shown_picture(part: &MessagePart) -> bool {
    let is_attached = part.content_disposition().is_some_and(|disposition| disposition.is_attachment());
    part.content_type().is_some_and(|kind| kind.ctype() == "image")
        && part.content_id().is_some()
        && !is_attached
}

/// A name without an extension gets the one that its type suggests.
fn name(part: &MessagePart) -> String {
    let name = single_spaced(part.attachment_name().unwrap_or("attachment"));
    let extension = match part.content_type().and_then(|kind| kind.subtype()) {
        _ if name.contains('.') => return name,
        _ if part.is_message() => "eml",
        Some("msword") => "doc",
        Some("calendar") => "ics",
        Some(subtype @ ("pdf" | "html" | "csv" | "rtf" | "zip" | "png" | "jpeg" | "gif")) => subtype,
        _ => return name,
    };
    format!("{name}.{extension}")
}
