//! OpenDocument texts and presentations, as Markdown.

mod body;
mod styles;

use anyhow::{Context, Result};

use super::package::{self, Package};
use super::xml::Element;
use super::{Parts, broken, prose};
use crate::source::{Reason, Skip};
use body::Writer;
pub use styles::Styles;

pub fn document(bytes: &[u8]) -> Result<String, Skip> {
    let (package, content, shared) = open("ODT", bytes)?;
    let text = content.child("body").and_then(|body| body.child("text"));
    let text = text.ok_or_else(|| broken("ODT", "it holds no text document"))?;
    let mut writer = Writer::new(package, Styles::new(&shared, &content), text.child("tracked-changes"));
    let body = writer.story(text);
    let pages = shared.child("master-styles").into_iter().flat_map(|masters| &masters.children);
    let margins = pages.flat_map(|page| &page.children).filter(|margin| {
        let is_margin = margin.name.starts_with("header") || margin.name.starts_with("footer");
        is_margin && margin.attribute("display") != Some("false")
    });
    let margins = margins.map(|margin| writer.story(margin)).collect();
    Ok(prose::with_margins(margins, &body))
}

pub fn slides(bytes: &[u8]) -> Result<Parts, Skip> {
    let (package, content, shared) = open("ODP", bytes)?;
    let deck = content.child("body").and_then(|body| body.child("presentation"));
    let deck = deck.ok_or_else(|| broken("ODP", "it holds no presentation"))?;
    let mut writer = Writer::new(package, Styles::new(&shared, &content), None);
    Ok(deck.all("page").map(|page| Some(writer.slide(page))).collect())
}

/// The package with its content, and the styles that it shares with its template.
fn open<'a>(format: &str, bytes: &'a [u8]) -> Result<(Package<'a>, Element, Element), Skip> {
    let mut package = unlocked(format, bytes)?;
    let mut part = |name| Element::parse(&text_of(&mut package, name)?);
    let content = part("content.xml").map_err(|error| broken(format, error))?;
    let shared = part("styles.xml").unwrap_or_default();
    Ok((package, content, shared))
}

pub fn unlocked<'a>(format: &str, bytes: &'a [u8]) -> Result<Package<'a>, Skip> {
    let mut package = package::open(format, bytes)?;
    if text_of(&mut package, "META-INF/manifest.xml").is_ok_and(|list| list.contains(":encryption-data")) {
        return Err(Reason::Encrypted.because("is encrypted; save it without a password"));
    }
    Ok(package)
}

pub fn text_of(package: &mut Package, name: &str) -> Result<String> {
    let index = package.index_for_name(name).with_context(|| format!("it has no {name}"))?;
    package::text_of(package, index)
}
