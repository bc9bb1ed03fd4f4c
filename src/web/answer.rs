//! An answer's segments as Markdown, and that as HTML. There a `[1]` after white space is a marker, and no other is.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use super::highlight::escape;
use super::markdown::{code_block, sanitiser, task_box, to_html};
use crate::answer::{AnswerMode, Marks, Segment, Shape};
use crate::chunk::MARKDOWN_OPTIONS;

static MARKERS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|\s)((?:\[(?:[0-9]+|unchecked|conclusion|computed)\])+)").expect("the pattern is valid")
});
/// `~~` is kb's own mark for what is struck out.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"~+|[\\`*_\[\]<&|]|^[-+=#>]").expect("the pattern is valid"));

/// An answer has no HTML, images or links: a link's address could carry off what a model has read. Each of its
/// markers is a `span` with `data-marker`.
pub fn as_html(text: &str) -> String {
    let runs = MARKERS.captures_iter(text).filter_map(|found| found.get(1));
    let runs: HashMap<_, _> = runs.map(|run| (run.start(), run.as_str())).collect();
    let marker =
        |marker: &str| format!("<span data-marker=\"{}\">{marker}</span>", marker.trim_matches(['[', ']']));

    let (mut events, mut marked_up_to) = (Vec::new(), 0);
    let mut parser = Parser::new_ext(text, MARKDOWN_OPTIONS).into_offset_iter();
    while let Some((event, range)) = parser.next() {
        let html = match event {
            // The parser gives each bracket as a text of its own.
            Event::Text(_) if range.end <= marked_up_to => continue,
            Event::Text(_) if let Some(run) = runs.get(&range.start) => {
                marked_up_to = range.start + run.len();
                run.split_inclusive(']').map(marker).collect()
            }
            Event::Start(Tag::CodeBlock(kind)) => code_block(&kind, &mut parser, 1),
            // Steps keep their numbers where those between them are left out.
            Event::Start(Tag::Item) => {
                let number = text[range]
                    .trim_start()
                    .split(['.', ')'])
                    .next()
                    .and_then(|digits| digits.parse::<u32>().ok());
                number.map_or_else(|| "<li>".to_owned(), |number| format!("<li value=\"{number}\">"))
            }
            Event::Html(html) | Event::InlineHtml(html) => escape(&html),
            Event::TaskListMarker(is_done) => task_box(is_done),
            Event::SoftBreak => "<br>".to_owned(),
            event => {
                events.push(event);
                continue;
            }
        };
        events.push(Event::InlineHtml(html.into()));
    }
    let mut sanitiser = sanitiser();
    sanitiser.rm_tags(["a", "img"]).add_tag_attributes("span", ["data-marker"]);
    sanitiser.clean(&to_html(events)).to_string()
}

pub fn as_markdown(mode: AnswerMode, segments: &[Segment]) -> String {
    match mode {
        AnswerMode::Quoted => quoted(segments),
        AnswerMode::Generated => Marks::whole(segments),
    }
}

/// For a file that another program will show, where HTML and images must stay text as they do in the page.
pub fn without_html_or_images(text: &str) -> String {
    let mut openings = BTreeSet::new();
    for (event, range) in Parser::new_ext(text, MARKDOWN_OPTIONS).into_offset_iter() {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => {
                openings.extend(text[range.clone()].match_indices('<').map(|(at, _)| range.start + at));
            }
            Event::Start(Tag::Image { .. }) => _ = openings.insert(range.start + '!'.len_utf8()),
            _ => {}
        }
    }
    let mut text = text.to_owned();
    openings.into_iter().rev().for_each(|at| text.insert(at, '\\'));
    text
}

/// The files' text stays literal: `__init__` is not in bold, and a footnote's `[2]` cites nothing.
fn quoted(segments: &[Segment]) -> String {
    let is_row = |segment: &Segment| matches!(segment.shape, Shape::Header | Shape::Row);
    let is_item = |segment: &Segment| !segment.lead.trim().is_empty();
    let goes_on = |one: &Segment, next: &Segment| match next.shape {
        _ if next.lead.starts_with("\n\n") => false,
        Shape::Row => is_row(one),
        Shape::Text => one.shape == Shape::Text && is_item(one) == is_item(next),
        _ => false,
    };
    let line = |segment: &Segment| {
        let lead = segment.lead.trim_start().to_owned();
        match segment.shape {
            Shape::Heading => {
                format!("**{}** {}", literal(&segment.text), segment.markers()).trim_end().to_owned()
            }
            Shape::Code => Segment { lead, ..segment.clone() }.written(),
            _ => Segment { lead, text: literal(&segment.text), ..segment.clone() }.written(),
        }
    };
    let block = |block: &[Segment]| match is_row(&block[0]) {
        true => table(block),
        false => block.iter().map(line).collect::<Vec<_>>().join("\n"),
    };
    segments.chunk_by(goes_on).map(block).collect::<Vec<_>>().join("\n\n")
}

fn table(rows: &[Segment]) -> String {
    let width = rows.iter().map(|row| row.cells.len()).max().unwrap_or(1);
    let line = |row: &Segment| {
        let cells: Vec<_> = row.cells.iter().map(|cell| literal(cell)).collect();
        format!("| {} {} |{}", cells.join(" | "), row.markers(), " |".repeat(width - cells.len()))
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    if rows[0].shape != Shape::Header {
        lines.insert(0, format!("|{}", " |".repeat(width)));
    }
    lines.insert(1, format!("|{}", " --- |".repeat(width)));
    lines.join("\n")
}

fn literal(text: &str) -> String {
    let escaped = |found: &Captures| match &found[0] {
        "~~" => "~~".to_owned(),
        marks => marks.chars().flat_map(|mark| ['\\', mark]).collect(),
    };
    MARKUP.replace_all(text, escaped).into_owned()
}
