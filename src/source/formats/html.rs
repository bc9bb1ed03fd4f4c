//! The main content of a web page, as Markdown.

mod convert;
mod encoding;
mod style;

use std::sync::LazyLock;

use dom_query::Document;
use dom_smoothie::Readability;
use regex::Regex;

pub use self::encoding::declared_encoding;
use super::broken;
use crate::remark::remark;
use crate::source::{Reason, Skip};
use crate::text::single_spaced;

/// Browsers flatten what is nested deeper than this.
const DEEPEST_NESTING: usize = 512;
/// `rt`, `rtc` and `rp` hold the readings that stand over Japanese and Chinese words.
const NEVER_CONTENT: &str = "rt, rtc, rp, script, style, noscript, template, svg, nav, [role=navigation], body > footer, main[hidden], .katex-html";
const HEADINGS: &str = "h1, h2, h3, h4, h5, h6";
/// A row of data, as against one of a menu or of a table that lays out the page.
const DATA_ROW: &str = "tr:has(> * + td):not(:has(a, table))";

/// XHTML closes these in the opening tag, and to an HTML parser they would swallow the page.
static SELF_CLOSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)<(?:title|script|style|textarea|iframe)\b[^<>]*/>"));
/// The common elements that must be closed.
static NESTING_TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)<(/?)(?:div|span|section|blockquote|ul|ol|table)[\s>]"));

pub fn markdown(html: &str) -> Result<String, Skip> {
    let too_deep = || {
        Reason::TooLarge
            .because(remark!("nests elements deeper than the limit of {limit}", limit = DEEPEST_NESTING))
    };
    // Parsing takes the square of the depth, so the worst is refused by a rough count beforehand.
    if rough_depth(html) > 8 * DEEPEST_NESTING {
        return Err(too_deep());
    }
    let html = SELF_CLOSED.replace_all(html, "");
    let mut page = Readability::new(&*html, None, None).map_err(|error| broken("HTML", error))?;
    // Old pages open this on every line and never close it.
    page.doc.select("body").strip_elements(&["font"]);
    if page.doc.root().descendants_it().any(|node| node.ancestors_it(None).nth(DEEPEST_NESTING).is_some()) {
        return Err(too_deep());
    }
    let title = page.get_article_title().trim().to_owned();
    style::mark_strikes(&page.doc);
    page.doc.select(NEVER_CONTENT).remove();
    convert::name_marks(&page.doc);
    let content = main_content(&mut page);
    let markdown = convert::markdown(&content).map_err(|error| broken("HTML", error))?;
    let lacks_title = !title.is_empty() && !content.contains("<h1");
    Ok(if lacks_title { format!("# {title}\n\n{markdown}") } else { markdown })
}

fn main_content(page: &mut Readability) -> String {
    // A page that marks its main content knows better than any heuristic.
    let marked = page.doc.select("main, [role=main]").first();
    if !marked.text().trim().is_empty() {
        return marked.html().to_string();
    }
    // Readability is made for news, which has one story under one headline. In a manual it takes short
    // sections, and ones named "Comments" or "Menu", for clutter. Clutter costs less than a lost section.
    let (body, is_one_story) =
        (page.doc.select("body").html().to_string(), page.doc.select("h1").length() <= 1);
    let subheadings = page.doc.select(HEADINGS).filter(":not(h1):has(+ p, + pre, + table, + dl)");
    let sections: Vec<_> = subheadings.iter().map(|heading| single_spaced(&heading.text())).collect();
    // It also drops tables, and takes apart one that is the whole page.
    let rows = page.doc.select(DATA_ROW).length();
    let article = page.parse().ok().filter(|article| {
        let text = single_spaced(&article.text_content);
        is_one_story
            && sections.iter().all(|heading| text.contains(heading))
            && (rows == 0 || Document::from(&*article.content).select(DATA_ROW).length() >= rows)
    });
    article.map_or(body, |article| article.content.to_string())
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

fn rough_depth(html: &str) -> usize {
    let depths = NESTING_TAG.captures_iter(html).scan(0_usize, |depth, tag| {
        *depth = if tag[1].is_empty() { *depth + 1 } else { depth.saturating_sub(1) };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
