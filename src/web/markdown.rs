//! Markdown as HTML that can do no harm, in which each piece of text knows its line.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};
use regex::Regex;
use serde::Serialize;

use super::highlight::{self, CLASSES, escape};
use super::links::Links;
use crate::chunk::{MARKDOWN_OPTIONS, front_matter};
use crate::collection::View;
use crate::search::LinkResolver;
use crate::text::lines_with_ranges;

/// Parsing HTML takes time by the square of its depth. Browsers stop nesting here too.
const DEEPEST: usize = 512;
const OFTEN_UNCLOSED: [&str; 12] = ["a", "br", "col", "dd", "dt", "hr", "img", "li", "p", "td", "th", "tr"];

static TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("<(/?)([A-Za-z][A-Za-z0-9]*)").expect("the pattern is valid"));
/// The content security policy allows no `style`.
static CELL_STYLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"<(t[dh]) style="text-align: (\w+)""#).expect("the pattern is valid"));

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

/// Nothing, if the document is nested too deeply to render.
pub fn document(text: &str, view: &View, links: Links) -> Option<(String, Vec<Heading>)> {
    let (html, outline) = render(text, view, &links);
    let mut sanitiser = sanitiser();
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

fn render(text: &str, view: &View, links: &Links) -> (String, Vec<Heading>) {
    let start = front_matter(text).end;
    let line_starts: Vec<_> = lines_with_ranges(text).map(|(range, _)| range.start).collect();
    let line_at = |offset: usize| line_starts.partition_point(|&line_start| line_start <= start + offset);
    let known_tags = sanitiser().clone_tags();
    // `Vec<String>` is what its writer meant to be read.
    let is_markup = |tag: &str| {
        let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
        name.starts_with('!') || known_tags.contains(name.to_ascii_lowercase().as_str())
    };

    let (mut events, mut outline) = (Vec::new(), Outline::default());
    let mut image_depth = 0;
    let parser = Parser::new_ext(&text[start..], MARKDOWN_OPTIONS | Options::ENABLE_WIKILINKS);
    let mut parser = with_links_resolved(parser.into_offset_iter(), view, links);
    while let Some((event, range)) = parser.next() {
        let line = line_at(range.start);
        outline.note(&event, line);
        image_depth += i32::from(matches!(event, Event::Start(Tag::Image { .. })));
        image_depth -= i32::from(matches!(event, Event::End(TagEnd::Image)));
        let html = match event {
            Event::Start(Tag::CodeBlock(kind)) => code_block(&kind, &mut parser, line),
            Event::Html(html) => html.into_string(),
            Event::InlineHtml(tag) if is_markup(&tag) => tag.into_string(),
            Event::Text(text) | Event::InlineHtml(text) if image_depth == 0 => on_line(line, &escape(&text)),
            Event::Code(code) if image_depth == 0 => {
                on_line(line, &format!("<code>{}</code>", escape(&code)))
            }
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
                tag @ (Tag::Link { link_type: LinkType::WikiLink { .. }, dest_url, .. }
                | Tag::Image { link_type: LinkType::WikiLink { .. }, dest_url, .. }),
            ) => {
                let (link_type, title, id) = (LinkType::Inline, "".into(), "".into());
                let address = links.wikilink(&notes, dest_url);
                let is_shown =
                    matches!(tag, Tag::Image { .. }) && address.as_ref().is_some_and(|to| links.is_image(to));
                is_link_open = !is_shown;
                match address.map(CowStr::from) {
                    Some(dest_url) if is_shown => Event::Start(Tag::Image { link_type, dest_url, title, id }),
                    Some(dest_url) => Event::Start(Tag::Link { link_type, dest_url, title, id }),
                    None => Event::InlineHtml("<a>".into()),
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

fn on_line(line: usize, html: &str) -> String {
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
    let pieces =
        parser.map_while(|(event, _)| if let Event::Text(piece) = event { Some(piece) } else { None });
    let code: String = pieces.map(CowStr::into_string).collect();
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
