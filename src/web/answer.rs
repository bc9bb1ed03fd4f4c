//! An answer's segments as HTML for the page, and as Markdown for an export.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::{Captures, Regex};

use super::highlight::escape;
use super::markdown::{code_block, sanitiser, task_box, to_html};
use crate::answer::{AnswerMode, Marks, Segment, SegmentKind, Shape};
use crate::chunk::MARKDOWN_OPTIONS;

/// `~~` is kb's own mark for what is struck out.
static MARKUP: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"~+|[\\`*_\[\]<&|]|^[-+=#>]").expect("the pattern is valid"));

/// An answer has no HTML, images or links: a link's address could carry off what a model has read. A segment's markers
/// are a `span` whose `data-marker` has the ids, and words that no file states are in one with `data-kind`.
pub fn as_html(mode: AnswerMode, segments: &[Segment]) -> String {
    let html: String = blocks(mode, segments).iter().map(|block| block_as_html(block)).collect();
    let mut sanitiser = sanitiser();
    sanitiser
        .rm_tags(["a", "img"])
        .add_tag_attributes("span", ["data-marker", "data-kind"])
        .add_allowed_classes("div", ["corner"]);
    sanitiser.clean(&html).to_string()
}

/// For a file that another program will show, where HTML and images must stay text as they do in the page.
pub fn as_markdown(mode: AnswerMode, segments: &[Segment]) -> String {
    let blocks: Vec<_> = blocks(mode, segments).iter().map(|block| Marks::whole(block)).collect();
    let mut text = blocks.join("\n\n");
    let mut openings = BTreeSet::new();
    for (event, range) in Parser::new_ext(&text, MARKDOWN_OPTIONS).into_offset_iter() {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => {
                openings.extend(text[range.clone()].match_indices('<').map(|(at, _)| range.start + at));
            }
            Event::Start(Tag::Image { .. }) => _ = openings.insert(range.start + '!'.len_utf8()),
            _ => {}
        }
    }
    openings.into_iter().rev().for_each(|at| text.insert(at, '\\'));
    text
}

/// Runs of segments whose leads and texts make Markdown. A model's already do.
fn blocks(mode: AnswerMode, segments: &[Segment]) -> Vec<Vec<Segment>> {
    let is_item = |segment: &Segment| !segment.lead.trim().is_empty();
    let goes_on = |one: &Segment, next: &Segment| match next.shape {
        _ if next.lead.starts_with("\n\n") => false,
        Shape::Row => is_row(one),
        Shape::Text => one.shape == Shape::Text && is_item(one) == is_item(next),
        _ => false,
    };
    match mode {
        AnswerMode::Quoted => segments.chunk_by(goes_on).map(quotes_in_markdown).collect(),
        AnswerMode::Generated => vec![segments.to_vec()],
    }
}

fn is_row(segment: &Segment) -> bool {
    matches!(segment.shape, Shape::Header | Shape::Row)
}

/// The files' text stays literal: `__init__` is not in bold, and a footnote's `[2]` cites nothing.
fn quotes_in_markdown(quotes: &[Segment]) -> Vec<Segment> {
    let width = quotes.iter().map(|row| row.cells.len()).fold(1, usize::max);
    let in_markdown = |quote: &Segment| {
        let (shape, text) = match quote.shape {
            Shape::Text => (Shape::Text, literal(&quote.text)),
            Shape::Heading => (Shape::Text, format!("#### {}", literal(&quote.text))),
            Shape::Code => {
                let fenced = Segment::new(SegmentKind::Quote, Shape::Code, "", &quote.text).written();
                (Shape::Code, fenced.trim_end().to_owned())
            }
            Shape::Header | Shape::Row => {
                let cells: String = quote.cells.iter().map(|cell| format!(" {} |", literal(cell))).collect();
                (Shape::Row, format!("|{cells}{}", " |".repeat(width - quote.cells.len())))
            }
        };
        let is_plain = quote.kind == SegmentKind::Quote || quote.shape == Shape::Header;
        let kind = if is_plain { SegmentKind::Stated } else { quote.kind };
        Segment::new(kind, shape, &format!("\n{}", quote.lead.trim_start()), text)
            .citing(quote.citations.clone())
    };
    let mut block: Vec<_> = quotes.iter().map(in_markdown).collect();
    if is_row(&quotes[0]) {
        let ruled = |cell: &str| Segment::note("\n", format!("|{}", cell.repeat(width)));
        if quotes[0].shape != Shape::Header {
            block.insert(0, ruled(" |"));
        }
        block.insert(1, ruled(" --- |"));
    }
    block[0].lead.remove(0);
    block
}

fn literal(text: &str) -> String {
    let escaped = |found: &Captures| match &found[0] {
        "~~" => "~~".to_owned(),
        marks => marks.chars().flat_map(|mark| ['\\', mark]).collect(),
    };
    MARKUP.replace_all(text, escaped).into_owned()
}

/// Parses the segments as one text, since a list or a table spans several, and tells them apart by their offsets.
fn block_as_html(segments: &[Segment]) -> String {
    let (mut source, mut ends) = (String::new(), Vec::new());
    for segment in segments {
        source.extend([segment.lead.as_str(), segment.text.as_str()]);
        ends.push(source.len());
    }
    let segment_at = |offset: usize| ends.partition_point(|&end| end <= offset).min(ends.len() - 1);

    let mut events = Vec::new();
    // For each segment, where among the events its markers go, and whether that is the corner of a block of code.
    let mut places = vec![None; segments.len()];
    let mut parser = Parser::new_ext(&source, MARKDOWN_OPTIONS).into_offset_iter();
    while let Some((event, range)) = parser.next() {
        let mut add_words = |offset: usize, html: String| {
            let at = segment_at(offset);
            if !html.trim().is_empty() {
                places[at] = Some((events.len() + 1, false));
            }
            events.push(raw(match name_of(segments[at].kind) {
                Some(name) => format!("<span data-kind=\"{name}\">{html}</span>"),
                None => html,
            }));
        };
        match event {
            Event::Text(text) | Event::Html(text) if *text == source[range.clone()] => {
                cut_at(&ends, range).for_each(|piece| add_words(piece.start, escape(&source[piece])));
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                add_words(range.start, escape(&text))
            }
            Event::Code(code) => add_words(range.start, format!("<code>{}</code>", escape(&code))),
            Event::Start(Tag::CodeBlock(kind)) => {
                places[segment_at(range.start)] = Some((events.len(), true));
                events.push(raw(code_block(&kind, &mut parser, 1)));
            }
            // Steps keep their numbers where those between them are left out.
            Event::Start(Tag::Item) => {
                let digits = source[range].trim_start().split(['.', ')']).next().unwrap_or_default();
                let value = digits.parse::<u32>().map(|number| format!(" value=\"{number}\""));
                events.push(raw(format!("<li{}>", value.unwrap_or_default())));
            }
            Event::TaskListMarker(is_done) => events.push(raw(task_box(is_done))),
            Event::SoftBreak => events.push(Event::HardBreak),
            event => events.push(event),
        }
    }
    for (at, place) in places.into_iter().enumerate().rev() {
        let Some((place, is_corner)) = place else { continue };
        let markers = markers(&segments[at], segments.get(at + 1));
        let closes_span = |event: &&Event| {
            matches!(
                event,
                Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Image)
            )
        };
        let place = place + events[place..].iter().take_while(closes_span).count();
        events.insert(
            place,
            raw(if is_corner { format!("<div class=\"corner\">{markers}</div>") } else { markers }),
        );
    }
    to_html(events)
}

fn raw(html: String) -> Event<'static> {
    Event::InlineHtml(html.into())
}

/// A range, in the pieces that some of the sorted offsets cut it into.
fn cut_at(offsets: &[usize], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = range;
    let inner = offsets.iter().copied().filter(move |&offset| start < offset && offset < end);
    inner.chain([end]).map(move |cut| std::mem::replace(&mut start, cut)..cut)
}

/// Its citations, and its kind unless the next segment goes on in the same.
fn markers(segment: &Segment, next: Option<&Segment>) -> String {
    let goes_on = next.is_some_and(|next| next.kind == segment.kind && !next.lead.contains("\n\n"));
    let ids: Vec<_> = segment.citations.iter().map(usize::to_string).collect();
    let cited = format!(" <span data-marker=\"{}\">{}</span>", ids.join(" "), segment.markers());
    let kind = name_of(segment.kind).filter(|_| !goes_on);
    let kind = kind.map(|name| format!(" <span data-marker=\"{name}\">[{name}]</span>"));
    Some(cited).filter(|_| !ids.is_empty()).into_iter().chain(kind).collect()
}

/// Only what no file states has one.
fn name_of(kind: SegmentKind) -> Option<&'static str> {
    match kind {
        SegmentKind::Computed => Some("computed"),
        SegmentKind::Inferred => Some("conclusion"),
        SegmentKind::Unchecked => Some("unchecked"),
        _ => None,
    }
}
