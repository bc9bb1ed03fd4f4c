//! Markdown as HTML that can do no harm, in which each piece of text knows its line.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;
use serde::Serialize;

use super::highlight::{self, CLASSES, escape};
use super::links::Links;
use crate::chunk::{MARKDOWN_OPTIONS, front_matter};
use crate::text::lines_with_ranges;

/// Parsing HTML takes time by the square of its depth. Browsers stop nesting here too.
const DEEPEST: usize = 512;
const OFTEN_UNCLOSED: [&str; 12] = ["a", "br", "col", "dd", "dt", "hr", "img", "li", "p", "td", "th", "tr"];

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("<(/?)([A-Za-z][A-Za-z0-9]*)").expect("the pattern is valid"));
static PUNCTUATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[[:punct:]]").expect("the pattern is valid"));

#[derive(Serialize)]
pub struct Heading {
    level: usize,
    text: String,
    /// What a link's fragment calls it, as on GitHub.
    slug: String,
    line: usize,
}

/// Nothing, if the document is nested too deeply to render.
pub fn document(text: &str, links: Links) -> Option<(String, Vec<Heading>)> {
    let (html, outline) = render(text, front_matter(text).end, true);
    let mut sanitiser = sanitiser();
    sanitiser.attribute_filter(move |_, attribute, value| match attribute {
        "href" => links.link(value).map(Cow::from),
        "src" => links.image(value).map(Cow::from),
        _ => Some(value.into()),
    });
    is_shallow(&html).then(|| (sanitiser.clean(&html).to_string(), outline))
}

/// A model's text has no HTML, images or links: a link's address could carry off what the model has read.
pub fn answer(text: &str) -> String {
    sanitiser().rm_tags(["a", "img"]).clean(&render(text, 0, false).0).to_string()
}

/// A quoted answer is plain text around its blocks of code: `__init__` is not in bold there.
pub fn quoted(text: &str) -> String {
    let mut fence = None;
    let literal = text.split_inclusive('\n').map(|line| {
        let ticks = line.len() - line.trim_start_matches('`').len();
        match fence {
            None if ticks < 3 => return PUNCTUATION.replace_all(line, r"\$0"),
            None => fence = Some(ticks),
            Some(opening) => fence = fence.filter(|_| ticks < opening),
        }
        line.into()
    });
    answer(&literal.collect::<String>())
}

fn is_shallow(html: &str) -> bool {
    let (mut open, mut depth) = (HashMap::<String, usize>::new(), 0);
    TAG.captures_iter(html).all(|tag| {
        let name = tag[2].to_ascii_lowercase();
        if !OFTEN_UNCLOSED.contains(&name.as_str()) {
            let count = open.entry(name).or_default();
            depth -= *count;
            *count = if tag[1].is_empty() { *count + 1 } else { count.saturating_sub(1) };
            depth += *count;
        }
        depth <= DEEPEST
    })
}

fn sanitiser() -> ammonia::Builder<'static> {
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .rm_tags(["area", "map", "aside", "header", "footer", "nav"])
        .url_schemes(["http", "https", "mailto"].into())
        // A document's ids must not stand for those of the page.
        .id_prefix(Some("document-"))
        .add_generic_attributes(["id"])
        .add_tag_attributes("span", ["data-line"])
        .add_tag_attributes("p", ["align"])
        .add_allowed_classes("span", &CLASSES);
    sanitiser
}

fn render(text: &str, start: usize, allows_html: bool) -> (String, Vec<Heading>) {
    let line_starts: Vec<_> = lines_with_ranges(text).map(|(range, _)| range.start).collect();
    let line_at = |offset: usize| line_starts.partition_point(|&line_start| line_start <= start + offset);
    let on_line = |line: usize, html: &str| format!("<span data-line=\"{line}\">{html}</span>");
    let known_tags = sanitiser().clone_tags();
    // `Vec<String>` is what its writer meant to be read.
    let is_markup = |tag: &str| {
        let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
        allows_html && (name.starts_with('!') || known_tags.contains(name.to_ascii_lowercase().as_str()))
    };

    let (mut events, mut outline) = (Vec::new(), Outline::default());
    let mut image_depth = 0;
    let mut parser = Parser::new_ext(&text[start..], MARKDOWN_OPTIONS).into_offset_iter();
    while let Some((event, range)) = parser.next() {
        let line = line_at(range.start);
        outline.note(&event, line);
        image_depth += i32::from(matches!(event, Event::Start(Tag::Image { .. })));
        image_depth -= i32::from(matches!(event, Event::End(TagEnd::Image)));
        let html = match event {
            Event::Start(Tag::CodeBlock(kind)) => {
                let pieces = parser
                    .by_ref()
                    .map_while(|(event, _)| if let Event::Text(piece) = event { Some(piece) } else { None });
                let code: String = pieces.map(pulldown_cmark::CowStr::into_string).collect();
                let (label, first) =
                    if let CodeBlockKind::Fenced(label) = &kind { (&**label, line + 1) } else { ("", line) };
                let lines = highlight::lines(&code, highlight::fenced_type(label));
                let lines: String = lines
                    .iter()
                    .zip(first..)
                    .map(|(html, line)| on_line(line, &format!("{html}\n")))
                    .collect();
                format!("<pre><code>{lines}</code></pre>")
            }
            Event::Html(html) if allows_html => html.into_string(),
            Event::InlineHtml(tag) if is_markup(&tag) => tag.into_string(),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if image_depth == 0 => {
                on_line(line, &escape(&text))
            }
            Event::Code(code) if image_depth == 0 => {
                on_line(line, &format!("<code>{}</code>", escape(&code)))
            }
            Event::TaskListMarker(is_done) => if is_done { "☑ " } else { "☐ " }.to_owned(),
            Event::SoftBreak if !allows_html => "<br>".to_owned(),
            event => {
                events.push(event);
                continue;
            }
        };
        events.push(Event::InlineHtml(html.into()));
    }
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    (html, outline.headings)
}

#[derive(Default)]
struct Outline {
    headings: Vec<Heading>,
    open: Option<Heading>,
    times_used: HashMap<String, usize>,
}

impl Outline {
    fn note(&mut self, event: &Event, line: usize) {
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                self.open =
                    Some(Heading { level: *level as usize, text: String::new(), slug: String::new(), line });
            }
            Event::Text(text) | Event::Code(text) if let Some(heading) = &mut self.open => {
                heading.text += text
            }
            Event::End(TagEnd::Heading(_)) if let Some(heading) = self.open.take() => {
                let kept = heading.text.trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
                let slug = kept.collect::<String>().to_lowercase().replace(' ', "-");
                let times = self.times_used.entry(slug.clone()).and_modify(|times| *times += 1).or_default();
                self.headings.push(Heading {
                    slug: if *times == 0 { slug } else { format!("{slug}-{times}") },
                    ..heading
                });
            }
            _ => {}
        }
    }
}
