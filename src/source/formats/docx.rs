//! Word documents, as Markdown.

mod body;
mod numbering;
mod styles;
pub(super) mod symbol;

use std::collections::{BTreeSet, HashMap};
use std::io::Cursor;

use anyhow::{Context, Result};
use zip::ZipArchive;

use super::marks::Marks;
use super::prose::Prose;
use super::workbook::Chart;
use super::xml::Element;
use super::{broken, package};
use crate::source::Skip;
use crate::text::single_spaced;

/// The parts of the file that its text depends on. One that it lacks is empty.
struct Package {
    document: Element,
    relationships: Element,
    styles: Element,
    numbering: Element,
    notes: Vec<Element>,
    /// Headers and footers.
    margins: Vec<Element>,
    /// Charts and SmartArt as Markdown, by the id of their relationship.
    graphics: HashMap<String, String>,
}

pub fn markdown(bytes: &[u8]) -> Result<String, Skip> {
    let package = Package::read(package::open("DOCX", bytes)?).map_err(|error| broken("DOCX", error))?;
    let mut writer = body::Writer::new(&package);
    let body = writer.story(&package.document);
    // Each once, and before the first heading, since they belong under none.
    let margins: BTreeSet<_> = package.margins.iter().map(|part| writer.story(part)).collect();
    Ok(margins.into_iter().filter(|text| text.contains(char::is_alphabetic)).chain([body]).collect())
}

impl Package {
    fn read(mut archive: ZipArchive<Cursor<&[u8]>>) -> Result<Self> {
        let mut read = |path: &str| -> Result<Option<Element>> {
            let Some(index) = archive.index_for_name(path.trim_start_matches('/')) else { return Ok(None) };
            Element::parse(&package::text_of(&mut archive, index)?).map(Some)
        };
        let root = read("_rels/.rels")?.unwrap_or_default();
        let main = targets(&root, &["officeDocument"]).pop_first().unwrap_or("word/document.xml");
        let (folder, name) = main.rsplit_once('/').unwrap_or(("", main));
        let document =
            read(main)?.filter(|part| part.name == "document").context("it holds no Word document")?;
        let relationships = read(&format!("{folder}/_rels/{name}.rels"))?.unwrap_or_default();
        let mut parts = |kinds: &[&str]| -> Result<Vec<Element>> {
            let path = |target: &str| {
                if target.starts_with('/') { target.to_owned() } else { format!("{folder}/{target}") }
            };
            targets(&relationships, kinds)
                .into_iter()
                .filter_map(|target| read(&path(target)).transpose())
                .collect()
        };
        let own = Self {
            document,
            styles: parts(&["styles"])?.pop().unwrap_or_default(),
            numbering: parts(&["numbering"])?.pop().unwrap_or_default(),
            notes: parts(&["footnotes", "endnotes", "comments"])?,
            margins: parts(&["header", "footer"])?,
            relationships,
            graphics: HashMap::new(),
        };
        let links = package::links(&mut archive, main.trim_start_matches('/'));
        let graphic = |link: package::Link| {
            let markdown = match link.kind.as_str() {
                "chart" => Chart::read(&package::part(&mut archive, &link.path)?).markdown(),
                "diagramData" => diagram(&package::part(&mut archive, &link.path)?),
                _ => return None,
            };
            Some((link.id, markdown))
        };
        Ok(Self { graphics: links.into_iter().filter_map(graphic).collect(), ..own })
    }
}

/// The labels of a SmartArt diagram, as a list.
fn diagram(model: &Element) -> String {
    let mut prose = Prose::default();
    for point in model.descendants("pt") {
        let line = |paragraph: &Element| {
            let runs = paragraph.children.iter().map(|run| run.child("t").map_or(" ", |text| &text.text));
            (Marks::default(), single_spaced(&String::from_iter(runs)) + " ")
        };
        prose.item(0, "", &point.descendants("p").into_iter().map(line).collect());
    }
    prose.finish()
}

fn targets<'a>(relationships: &'a Element, kinds: &[&str]) -> BTreeSet<&'a str> {
    let target = |link: &'a Element| {
        let (_, kind) = link.attribute("Type")?.rsplit_once('/')?;
        link.attribute("Target").filter(|_| kinds.contains(&kind))
    };
    relationships.children.iter().filter_map(target).collect()
}
