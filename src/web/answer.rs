//! An answer's text as Markdown, and that as HTML. There a `[1]` after white space is a marker, and no other is.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::{Captures, Regex};

use super::highlight::escape;
use super::markdown::{code_block, sanitiser, task_box, to_html};
use crate::AnswerMode;
use crate::answer::with_unchecked_marks;
use crate::chunk::MARKDOWN_OPTIONS;

static MARKERS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?:^|\s)((?:\[(?:[0-9]+|unchecked)\])+)").expect("the pattern is valid"));
static QUOTED_LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?<bullet>- |[0-9]{1,9}[.)] )?(?<text>.*?)(?<marker>(?:^| )\[[0-9]+\])?$")
        .expect("the pattern is valid")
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

pub fn as_markdown(mode: AnswerMode, text: &str, unchecked: &[String]) -> String {
    match mode {
        AnswerMode::Quoted => quoted(text),
        AnswerMode::Generated => with_unchecked_marks(text, unchecked),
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

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Code,
    Item,
    Row,
    Text,
}

struct Line<'a> {
    kind: Kind,
    bullet: &'a str,
    text: &'a str,
    marker: &'a str,
}

/// A quoted answer has a line for each quote, with its marker at the end. The rest of the line is the file's, and
/// stays literal: `__init__` is not in bold, and a footnote's `[2]` cites nothing.
fn quoted(text: &str) -> String {
    let mut fence = None;
    let lines = text.lines().map(|line| {
        let ticks = line.len() - line.trim_start_matches('`').len();
        let is_code = fence.is_some() || ticks >= 3;
        fence = fence.map_or((ticks >= 3).then_some(ticks), |opening| fence.filter(|_| ticks < opening));
        let Some(parts) = QUOTED_LINE.captures(line).filter(|_| !is_code) else {
            return Line { kind: Kind::Code, bullet: "", text: line, marker: "" };
        };
        let [bullet, text, marker] =
            ["bullet", "text", "marker"].map(|name| parts.name(name).map_or("", |part| part.as_str()));
        match text.strip_prefix("| ").and_then(|row| row.strip_suffix(" |")) {
            _ if !bullet.is_empty() => Line { kind: Kind::Item, bullet, text, marker },
            Some(cells) => Line { kind: Kind::Row, bullet, text: cells, marker },
            None => Line { kind: Kind::Text, bullet, text, marker },
        }
    });
    let lines: Vec<_> = lines.collect();
    let block = |lines: &[Line]| {
        let line = |Line { kind, bullet, text, marker }: &Line| match kind {
            Kind::Code => (*text).to_owned(),
            _ => format!("{bullet}{}{marker}", literal(text)),
        };
        if lines[0].kind == Kind::Row {
            table(lines)
        } else {
            lines.iter().map(line).collect::<Vec<_>>().join("\n")
        }
    };
    let blocks: Vec<_> = lines.chunk_by(|one, next| one.kind == next.kind).map(block).collect();
    let blocks = blocks.iter().map(|block| block.trim_matches('\n')).filter(|block| !block.is_empty());
    blocks.collect::<Vec<_>>().join("\n\n")
}

/// Rows are quoted under their header, so a row that stands alone has none.
fn table(rows: &[Line]) -> String {
    let cells_of = |row: &Line| {
        format!("{}{}", row.text.split(" | ").map(literal).collect::<Vec<_>>().join(" | "), row.marker)
    };
    let width_of = |row: &Line| row.text.split(" | ").count();
    let width = rows.iter().map(width_of).max().unwrap_or(1);
    let mut lines: Vec<_> = rows
        .iter()
        .map(|row| format!("| {} |{}", cells_of(row), " |".repeat(width - width_of(row))))
        .collect();
    if lines.len() == 1 {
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
