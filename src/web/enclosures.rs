//! The messages and attachments of mail, and the cards of a canvas, each shown as what it is.

use std::ops::Range;

use serde::Serialize;

use super::highlight::escape;
use super::links::Links;
use super::markdown::{self, Markdown};
use super::sheet::{Sheet, sheets};
use crate::collection::View;
use crate::source::{Document, Enclosure, Label};
use crate::text::count_newlines;

#[derive(Serialize)]
pub struct Shown<'a> {
    label: &'a Label,
    start_line: usize,
    /// The first after a message's header, which the page makes from the label.
    body_line: usize,
    html: String,
    sheets: Vec<Sheet>,
}

/// Those that have some of these lines.
pub fn enclosures<'a>(
    document: &'a Document,
    lines: &Range<usize>,
    view: &View,
    links: &Links,
) -> Vec<Shown<'a>> {
    let show = |enclosure: Enclosure<'a>| {
        let Enclosure { label, start_line, file_type, .. } = enclosure;
        let own = document.open(&enclosure);
        let (header, body) = match label {
            Label::Message(_) => own.text.split_at(own.text.find("\n\n").unwrap_or(own.text.len())),
            _ => ("", own.text.as_str()),
        };
        // The body starts with the end of the header's last line.
        let first_line = start_line + count_newlines(header);
        let sheets = sheets(&own, start_line, lines);
        let html = sheets.is_empty().then(|| {
            let rendered = markdown::document(Markdown { text: body, first_line, file_type }, view, links);
            rendered.map_or_else(|| plain(body, first_line, lines, label.may_quote()), |(html, _)| html)
        });
        let body_line = first_line + usize::from(!header.is_empty());
        Shown { label, start_line, body_line, html: html.unwrap_or_default(), sheets }
    };
    let is_shown =
        |enclosure: &Enclosure| enclosure.start_line < lines.end && lines.start <= enclosure.end_line;
    document.enclosures().into_iter().filter(is_shown).map(show).collect()
}

/// Each line as it was written. In mail, those that start with `>` make a quote.
fn plain(text: &str, first_line: usize, lines: &Range<usize>, may_quote: bool) -> String {
    let numbered = text.trim_end().lines().zip(first_line..).filter(|(_, number)| lines.contains(number));
    let numbered: Vec<_> = numbered.skip_while(|(line, _)| line.trim().is_empty()).collect();
    let is_quoted = |(line, _): &(&str, usize)| may_quote && line.starts_with('>');
    let paragraph = |run: &[(&str, usize)]| {
        let (tag, mark) = if is_quoted(&run[0]) { ("blockquote", ">") } else { ("div", "") };
        let line = |(line, number): &(&str, usize)| {
            markdown::on_line(*number, &escape(line.strip_prefix(mark).unwrap_or(line))) + "\n"
        };
        format!("<{tag} class=\"written\">{}</{tag}>", run.iter().map(line).collect::<String>())
    };
    numbered.chunk_by(|one, next| is_quoted(one) == is_quoted(next)).map(paragraph).collect()
}
