//! The main content of a web page, as Markdown.

use dom_smoothie::Readability;
use htmd::HtmlToMarkdown;

use super::broken;
use crate::source::{Reason, Skip};

/// Browsers flatten what is nested deeper than this.
const DEEPEST_NESTING: usize = 512;
const NEVER_CONTENT: &str = "script, style, noscript, template, svg, nav, [role=navigation], body > footer";

pub fn markdown(html: &str) -> Result<String, Skip> {
    let mut page = Readability::new(html, None, None).map_err(|error| broken("HTML", error))?;
    if page
        .doc
        .select("*:empty, *:not(:has(> *))")
        .nodes()
        .iter()
        .any(|leaf| leaf.ancestors_it(None).nth(DEEPEST_NESTING).is_some())
    {
        return Err(
            Reason::TooLarge.because(format!("nests elements deeper than the limit of {DEEPEST_NESTING}"))
        );
    }
    let title = page.get_article_title().trim().to_owned();
    page.doc.select(NEVER_CONTENT).remove();
    // A page that marks its main content knows better than any heuristic.
    let marked = page.doc.select("main, [role=main]").first();
    let content = if marked.text().trim().is_empty() {
        let body = page.doc.select("body").html();
        page.parse().map_or(body, |article| article.content)
    } else {
        marked.html()
    };
    let converter = HtmlToMarkdown::builder().skip_tags(vec!["img"]).build();
    let markdown = converter.convert(&*content).map_err(|error| broken("HTML", error))?;
    let lacks_title = !title.is_empty() && !markdown.lines().any(|line| line.starts_with("# "));
    Ok(if lacks_title { format!("# {title}\n\n{markdown}") } else { markdown })
}
