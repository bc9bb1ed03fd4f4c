//! Markdown as HTML that can do no harm, in which each piece of text knows its line.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{
    CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeWithOffset,
};
use regex::Regex;
use serde::Serialize;

use super::highlight::{self, CLASSES, escape};
use super::links::Links;
use super::{maths, notation};
use crate::chunk::{MARKDOWN_OPTIONS, front_matter};
use crate::collection::View;
use crate::search::LinkResolver;
use crate::source::FileType;
use crate::text::{count_newlines, lines_with_ranges};

/// Longer Markdown is shown as its source, in parts.
const LONGEST: usize = 1 << 20;
/// Parsing HTML takes time by the square of its depth. Browsers stop nesting here too.
const DEEPEST: usize = 512;
const OFTEN_UNCLOSED: [&str; 12] = ["a", "br", "col", "dd", "dt", "hr", "img", "li", "p", "td", "th", "tr"];

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("<(/?)([A-Za-z][A-Za-z0-9]*)").expect("the pattern is valid"));
/// What a browser does not show as text, in raw HTML.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let unseen = r"<!--.*?(?:-->|$)|<script\b.*?(?:</script>|$)|<style\b.*?(?:</style>|$)";
    Regex::new(&format!(r#"(?is){unseen}|<[a-z/!?](?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*>?"#))
        .expect("the pattern is valid")
});
/// The content security policy allows no `style`.
static CELL_STYLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<(t[dh]) style="text-align: (\w+)""#).expect("the pattern is valid"));

/// An address that the sanitiser drops.
const NOWHERE: &str = "nowhere:";
/// A document's ids must not stand for those of the page.
const ID_PREFIX: &str = "document-";

/// An event with its place in the text.
pub type Placed<'a> = (Event<'a>, Range<usize>);

#[derive(Serialize)]
pub struct Heading {
    level: usize,
    text: String,
    /// What a link's fragment calls it, as on GitHub.
    slug: String,
    line: usize,
}

/// A file's text, or a part of it.
#[derive(Clone, Copy)]
pub struct Markdown<'a> {
    pub text: &'a str,
    pub first_line: usize,
    pub file_type: FileType,
}

/// Nothing, for text that is no Markdown, or is too long or nested too deeply to render.
pub fn document(markdown: Markdown, view: &View, links: &Links) -> Option<(String, Vec<Heading>)> {
    if !markdown.file_type.reads_as_markdown() || markdown.text.len() > LONGEST {
        return None;
    }
    let ((html, outline), links) = (render(markdown, view, links), links.clone());
    let mut sanitiser = sanitiser();
    for tag in maths::TAGS {
        sanitiser.add_tags([tag]).add_tag_attributes(tag, maths::ATTRIBUTES);
    }
    sanitiser
        .add_tag_attributes("div", ["data-callout"])
        .add_tag_attributes("details", ["data-callout", "open"]);
    sanitiser.add_tag_attributes("a", ["name"]).attribute_filter(
        move |_, attribute, value| match attribute {
            "href" => links.link(value).map(Cow::from),
            "src" => links.image(value).map(Cow::from),
            "name" => Some(format!("{ID_PREFIX}{value}").into()),
            _ => Some(value.into()),
        },
    );
    is_shallow(&html).then(|| (sanitiser.clean(&html).to_string(), outline))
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

pub fn sanitiser() -> ammonia::Builder<'static> {
    let mut sanitiser = ammonia::Builder::default();
    sanitiser
        .rm_tags(["area", "map", "aside", "header", "footer", "nav"])
        .url_schemes(["http", "https", "mailto"].into())
        .id_prefix(Some(ID_PREFIX))
        .add_generic_attributes(["id"])
        .add_tag_attributes("span", ["data-line"])
        .add_tag_attributes("p", ["align"])
        .add_tag_attributes("li", ["value"])
        .add_allowed_classes("span", &CLASSES);
    sanitiser
}

fn render(
    Markdown { text, first_line, file_type }: Markdown,
    view: &View,
    links: &Links,
) -> (String, Vec<Heading>) {
    let start = front_matter(text).end;
    let line_starts: Vec<_> = lines_with_ranges(text).map(|(range, _)| range.start).collect();
    let line_at = |offset: usize| {
        first_line - 1 + line_starts.partition_point(|&line_start| line_start <= start + offset)
    };
    let known_tags = sanitiser().clone_tags();
    // `Vec<String>` is what its writer meant to be read.
    let is_markup = |tag: &str| {
        let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
        name.starts_with('!') || known_tags.contains(name.to_ascii_lowercase().as_str())
    };

    // In text that kb has extracted, `$` and `==` are only themselves.
    let (body, is_note) = (&text[start..], matches!(file_type, FileType::Markdown | FileType::Notebook));
    let mut options = MARKDOWN_OPTIONS | Options::ENABLE_WIKILINKS;
    options.set(Options::ENABLE_MATH, is_note);
    let parser = TextMergeWithOffset::new(Parser::new_ext(body, options).into_offset_iter());
    let mut parsed: Vec<_> = with_links_resolved(parser, view, links).collect();
    if is_note {
        parsed = notation::with_highlights(notation::with_callouts(parsed));
    }

    let (mut parser, mut events, mut outline) = (parsed.into_iter(), Vec::new(), Outline::default());
    while let Some((event, range)) = parser.next() {
        let line = line_at(range.start);
        outline.note(&event, line);
        let html = match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) if &*label == "math" => {
                on_line(line + 1, &maths::as_html(&text_within(&mut parser), true))
            }
            Event::Start(Tag::CodeBlock(kind)) => code_block(&kind, &mut parser, line),
            Event::Start(Tag::HtmlBlock) => raw_html(&text_within(&mut parser), line),
            Event::Start(Tag::Image { link_type, dest_url, title, .. }) => {
                on_line(line, &image(link_type, &dest_url, &title, &text_within(&mut parser)))
            }
            Event::InlineHtml(tag) if is_markup(&tag) => raw_html(&tag, line),
            Event::Text(text) | Event::InlineHtml(text) => on_line(line, &escape(&text)),
            Event::Code(code) => on_line(line, &format!("<code>{}</code>", escape(&code))),
            // As in `$5-$10` and `$HOME/$USER`.
            Event::InlineMath(_) if body[range.end..].starts_with(|c: char| c.is_ascii_alphanumeric()) => {
                on_line(line, &escape(&body[range]))
            }
            Event::InlineMath(latex) => on_line(line, &maths::as_html(&latex, false)),
            Event::DisplayMath(latex) => on_line(line, &maths::as_html(&latex, true)),
            Event::TaskListMarker(is_done) => task_box(is_done),
            event => {
                events.push(event);
                continue;
            }
        };
        events.push(Event::InlineHtml(html.into()));
    }
    (to_html(events), outline.headings)
}

/// Takes the rest of the element that has just started from the parser.
fn text_within<'a>(parser: &mut impl Iterator<Item = Placed<'a>>) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for (event, _) in parser {
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) if depth == 0 => break,
            Event::End(_) => depth -= 1,
            Event::Text(piece) | Event::Code(piece) | Event::Html(piece) | Event::InlineMath(piece) => {
                text += &piece
            }
            Event::SoftBreak | Event::HardBreak => text.push(' '),
            _ => {}
        }
    }
    text
}

fn image(link_type: LinkType, address: &str, title: &str, label: &str) -> String {
    let (label, size) = notation::split_size(label, matches!(link_type, LinkType::WikiLink { .. }));
    let [address, title, label] = [address, title, label].map(|value| escape(value).replace('"', "&quot;"));
    format!("<img src=\"{address}\" title=\"{title}\" alt=\"{label}\"{size}>")
}

/// HTML that starts on `line`, with its text and its images given their lines. It is still to be sanitised.
fn raw_html(html: &str, mut line: usize) -> String {
    let (mut placed, mut taken) = (String::new(), 0);
    let end = html.len()..html.len();
    for markup in MARKUP.find_iter(html).map(|found| found.range()).chain([end]) {
        let words =
            html[taken..markup.start].split_inclusive('\n').map(|words| (words, !words.trim().is_empty()));
        let tag = &html[markup.clone()];
        let is_image = tag.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("<img"));
        for (piece, is_seen) in words.chain([(tag, is_image)]) {
            placed += &if is_seen { on_line(line, piece) } else { piece.to_owned() };
            line += count_newlines(piece);
        }
        taken = markup.end;
    }
    placed
}

/// Has each link name its file exactly. Wikilinks become plain links and images: an embedded note is a link to it, and
/// one that leads nowhere is text.
fn with_links_resolved<'a>(
    events: impl Iterator<Item = Placed<'a>>,
    view: &View,
    links: &Links,
) -> impl Iterator<Item = Placed<'a>> {
    let (notes, mut is_link_open) = (LazyCell::new(|| LinkResolver::new(view)), false);
    events.map(move |(event, range)| {
        let event = match &event {
            Event::Start(
                tag @ (Tag::Link { link_type: link_type @ LinkType::WikiLink { .. }, dest_url, .. }
                | Tag::Image { link_type: link_type @ LinkType::WikiLink { .. }, dest_url, .. }),
            ) => {
                let (link_type, title, id) = (*link_type, "".into(), "".into());
                let address = links.wikilink(&notes, dest_url);
                let is_shown =
                    matches!(tag, Tag::Image { .. }) && address.as_ref().is_some_and(|to| links.is_image(to));
                is_link_open = !is_shown;
                match address.map(CowStr::from) {
                    Some(dest_url) if is_shown => Event::Start(Tag::Image { link_type, dest_url, title, id }),
                    Some(dest_url) => Event::Start(Tag::Link { link_type, dest_url, title, id }),
                    None => Event::Start(Tag::Link { link_type, dest_url: NOWHERE.into(), title, id }),
                }
            }
            Event::Start(Tag::Link { link_type, dest_url, title, id }) if links.is_loose(dest_url) => {
                let dest_url =
                    links.loose_link(&notes, dest_url).map_or_else(|| dest_url.clone(), CowStr::from);
                Event::Start(Tag::Link {
                    link_type: *link_type,
                    dest_url,
                    title: title.clone(),
                    id: id.clone(),
                })
            }
            Event::End(TagEnd::Link | TagEnd::Image) if std::mem::take(&mut is_link_open) => {
                Event::End(TagEnd::Link)
            }
            _ => event,
        };
        (event, range)
    })
}

pub fn to_html(events: Vec<Event>) -> String {
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events.into_iter());
    CELL_STYLE.replace_all(&html, r#"<$1 align="$2""#).into_owned()
}

pub fn on_line(line: usize, html: &str) -> String {
    format!("<span data-line=\"{line}\">{html}</span>")
}

pub fn task_box(is_done: bool) -> String {
    if is_done { "☑ " } else { "☐ " }.to_owned()
}

/// Takes the rest of the block, which starts on `line`, from the parser.
pub fn code_block<'a>(
    kind: &CodeBlockKind,
    parser: &mut impl Iterator<Item = Placed<'a>>,
    line: usize,
) -> String {
    let code = text_within(parser);
    let (label, first) =
        if let CodeBlockKind::Fenced(label) = kind { (&**label, line + 1) } else { ("", line) };
    let lines = highlight::lines(&code, highlight::fenced_type(label));
    let lines: String =
        lines.iter().zip(first..).map(|(html, line)| on_line(line, &format!("{html}\n"))).collect();
    format!("<pre><code>{lines}</code></pre>")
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
            Event::Text(text) | Event::Code(text) | Event::InlineMath(text)
                if let Some(heading) = &mut self.open =>
            {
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
