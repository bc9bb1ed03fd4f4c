//! Mail. A message becomes its header and own words, then the history that it quotes, then its attachments.

mod attachments;
mod header;
mod history;
mod mbox;
mod mime;
mod outlook;

use std::borrow::Cow;
use std::sync::LazyLock;

use encoding_rs::Encoding;
use mail_parser::decoders::html::html_to_text;
use rayon::prelude::*;
use regex::Regex;

use self::attachments::Allowance;
pub use self::mbox::is_mbox;
use super::{Extraction, embedded, html, marks, run};
use crate::remark::remark;
use crate::source::{Envelope, FileType, Label, Reason, Skip};

/// The names under which a child process reads one message, with its attachments and without them.
pub const WHOLE: &str = "mail";
pub const BODY_ALONE: &str = "mail-body";
/// How deep messages and archives may lie within each other.
const DEEPEST_NESTING: usize = 8;
/// In bytes. A plain form that only points to the HTML is no longer than this.
const LONGEST_STUB: usize = 600;

/// A message as MIME and Outlook both have it.
#[derive(Default)]
struct Message<'a> {
    envelope: Envelope,
    plain: Option<String>,
    html: Option<String>,
    /// What is left of an Outlook message that has neither.
    markdown: Option<String>,
    attachments: Vec<(String, Attachment<'a>)>,
    /// Those that the body shows in their places, most of which are logos.
    pictures: Vec<Cow<'a, [u8]>>,
    /// Why some of it could not be read.
    flaw: Option<Flaw>,
}

#[derive(Clone, Copy)]
enum Flaw {
    Damaged,
    Encrypted,
    Misencoded,
}

enum Attachment<'a> {
    File(Cow<'a, [u8]>),
    Message(Box<Message<'a>>),
    Unread(Skip),
}

/// A parser that fails on an attachment does not cost the message.
pub fn message(bytes: &[u8]) -> Result<Extraction, Skip> {
    run(WHOLE, bytes).or_else(|skip| match skip.reason {
        Reason::Broken => run(BODY_ALONE, bytes),
        _ => Err(skip),
    })
}

pub fn mailbox(bytes: &[u8]) -> Result<Extraction, Skip> {
    let messages: Vec<_> =
        mbox::messages(bytes).par_iter().map(|raw| message(&mbox::unescaped(raw))).collect();
    let mut mailbox = Extraction::default();
    for (message, place) in messages.into_iter().zip(1_usize..) {
        match message {
            Ok(message) => mailbox.append(message),
            // This tells of the machine, and the next try may succeed.
            Err(skip) if matches!(skip.reason, Reason::Behind | Reason::Unreadable) => return Err(skip),
            Err(skip) if skip.reason == Reason::Empty => {}
            Err(skip) => {
                mailbox.losses.push(remark!("its message at place {place}, which {skip}", place, skip))
            }
        }
    }
    match mailbox.losses.first() {
        Some(loss) if mailbox.parts.is_empty() => {
            Err(Reason::Broken.because(remark!("has nothing but {loss}", loss)))
        }
        _ => Ok(mailbox),
    }
}

pub fn parse(bytes: &[u8], reads_attachments: bool) -> Result<Extraction, Skip> {
    let mut writer =
        MessageWriter { extraction: Extraction::default(), allowance: Allowance::FULL, reads_attachments };
    writer.add_bytes(bytes, 0)?;
    Ok(writer.extraction)
}

struct MessageWriter {
    extraction: Extraction,
    allowance: Allowance,
    reads_attachments: bool,
}

impl MessageWriter {
    fn add_bytes(&mut self, bytes: &[u8], depth: usize) -> Result<(), Skip> {
        if bytes.starts_with(super::COMPOUND_FILE) {
            self.add_message(outlook::message(bytes, depth)?, depth);
        } else {
            let bytes = mime::bare(bytes);
            let bytes = header::repaired(&bytes);
            let source = mime::parse(&bytes)?;
            match mime::completed(&source) {
                None => self.add_message(mime::message(&source, depth), depth),
                Some(bytes) => {
                    let source = mime::parse(&bytes)?;
                    self.add_message(
                        Message { flaw: Some(Flaw::Damaged), ..mime::message(&source, depth) },
                        depth,
                    )
                }
            }
        }
        Ok(())
    }

    fn add_message(&mut self, mut message: Message, depth: usize) {
        message.envelope.attachments = message.attachments.iter().map(|(name, _)| name.clone()).collect();
        let (file_type, body) = message.body();
        let Message { envelope, attachments, pictures, flaw, .. } = message;
        let is_misencoded =
            [&body, &envelope.subject].iter().any(|text| text.contains(char::REPLACEMENT_CHARACTER));
        let flaw = flaw
            .or(body.contains("-----BEGIN PGP MESSAGE-----").then_some(Flaw::Encrypted))
            .or(is_misencoded.then_some(Flaw::Misencoded));
        self.extraction.losses.extend(flaw.map(|flaw| match flaw {
            Flaw::Damaged => {
                remark!("some of {message}, which is damaged or cut short", message = envelope.name())
            }
            Flaw::Encrypted => {
                remark!("the body of {message}, which is encrypted or sealed", message = envelope.name())
            }
            Flaw::Misencoded => {
                remark!(
                    "some characters of {message}, which fit no encoding that it names",
                    message = envelope.name()
                )
            }
        }));

        if self.reads_attachments && embedded::may_hold_text(pictures) {
            let loss = remark!("pictures in {message} that may hold text", message = envelope.name());
            self.extraction.losses.push(loss);
        }

        let (own, others) = history::split(&body, &envelope.subject);
        let header = envelope
            .header(|text| if file_type == FileType::Text { text.into() } else { marks::escaped(text) });
        let label = if depth == 0 { Label::Message(Box::new(envelope)) } else { Label::Forwarded };
        for (label, text) in [(label, format!("{header}\n{own}"))].into_iter().chain(others) {
            self.extraction.enclose(label, file_type, text.into());
        }
        for (name, attachment) in attachments {
            match attachment {
                Attachment::File(bytes) => self.add_file(&name, &bytes, depth + 1),
                Attachment::Message(message) => self.add_message(*message, depth + 1),
                Attachment::Unread(skip) => self.lose(&name, &skip),
            }
        }
    }

    fn lose(&mut self, name: &str, skip: &Skip) {
        if skip.reason != Reason::Empty {
            self.extraction.losses.push(remark!(
                "the attachment {name}, which {skip}",
                name = format!("{name:?}"),
                skip
            ));
        }
    }
}

impl Message<'_> {
    /// As plain text or as Markdown. The plain form is much quicker to read, so it serves where it says as much.
    fn body(&mut self) -> (FileType, String) {
        let plain = self.plain.take().unwrap_or_default();
        let html = self.html.take().filter(|html| says_more(html, &plain));
        // The title and the heuristics for a page's main content are for the web.
        let converted = html.map(|html| {
            html::markdown(&format!("<main>{}</main>", without_title(&html))).map_err(|_| html_to_text(&html))
        });
        let (file_type, text) = match converted.or(self.markdown.take().map(Ok)) {
            Some(Ok(markdown)) => (FileType::Html, markdown),
            Some(Err(text)) => (FileType::Text, text),
            None => (FileType::Text, plain),
        };
        (file_type, text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

/// Plain text has no tables and nothing struck out, and may only say that the message is in HTML. QQ Mail leaves
/// HTML's entities in it.
fn says_more(html: &str, plain: &str) -> bool {
    static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?i-u)<(?:table|del|s>|strike)|line-through").expect("the pattern is valid")
    });
    let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).count();
    let is_stub = || 3 * letters(plain) <= 2 * letters(&html_to_text(html));
    STRUCTURE.is_match(html) || plain.contains("&nbsp;") || (plain.trim().len() <= LONGEST_STUB && is_stub())
}

fn without_title(html: &str) -> Cow<'_, str> {
    static TITLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?i)<title[^<>]*>[^<]*</title>").expect("the pattern is valid"));
    TITLE.replace(html, "")
}

/// The parser wants line feeds, and takes a message that names no encoding for UTF-8.
pub fn normalized<'a>(bytes: &'a [u8], setting: &'static Encoding) -> Cow<'a, [u8]> {
    let names_encoding = || bytes.windows(8).any(|word| word.eq_ignore_ascii_case(b"charset="));
    let bytes: Cow<[u8]> = match setting == encoding_rs::UTF_8 || names_encoding() {
        true => bytes.into(),
        false => setting.decode(bytes).0.into_owned().into_bytes().into(),
    };
    match bytes.contains(&b'\n') {
        true => bytes,
        false => bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect(),
    }
}

fn too_deep() -> Skip {
    Reason::TooLarge
        .because(remark!("lies within more than {limit} messages or archives", limit = DEEPEST_NESTING))
}
