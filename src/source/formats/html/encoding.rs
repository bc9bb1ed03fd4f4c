//! The encoding that a page declares.

use dom_query::Document;
use encoding_rs::{Encoding, WINDOWS_1252};
use html5ever::{ParseOpts, TokenizerResult, parse_document};

/// The standard wants the declaration within 1 KB, but browsers also heed one that comes later in the head.
const SEARCHED_BYTES: usize = 16 << 10;

pub fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    // A declaration is ASCII, and this encoding has a character for every other byte.
    let head = WINDOWS_1252.decode_without_bom_handling(&bytes[..bytes.len().min(SEARCHED_BYTES)]).0;
    let parser = parse_document(Document::default(), ParseOpts::default());
    parser.input_buffer.push_back(head.as_ref().into());
    loop {
        match parser.tokenizer.feed(&parser.input_buffer) {
            TokenizerResult::Done => return None,
            TokenizerResult::EncodingIndicator(label)
                if let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) =>
            {
                // A page that could be read this far is not in UTF-16, whatever it says.
                return Some(encoding.output_encoding());
            }
            _ => {}
        }
    }
}
