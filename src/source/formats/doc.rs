//! Word files in the binary format of before 2007.

use std::io::Cursor;

use office_oxide::doc::DocError;
use office_oxide::ir::{Element, InlineContent, List, Section, Table, VerticalAlign, inline_to_text};
use office_oxide::{Document, DocumentFormat, OfficeError};

use super::marks::{Marks, Script};
use super::prose::{self, Prose, Runs};
use super::table::{self, Cell};
use super::{Extraction, broken, embedded};
use crate::remark::remark;
use crate::source::{Reason, Skip};

pub fn document(bytes: &[u8]) -> Result<Extraction, Skip> {
    let file =
        Document::from_reader(Cursor::new(bytes.to_vec()), DocumentFormat::Doc).map_err(
            |error| match error {
                OfficeError::Doc(DocError::Encrypted) => {
                    Reason::Encrypted.because("is encrypted; save it without a password")
                }
                error => broken("DOC", error),
            },
        )?;
    let source = file.as_doc().ok_or_else(|| broken("DOC", "it holds no Word document"))?;
    let sections = file.to_ir().sections;
    let margins = sections.iter().flat_map(|section| {
        let Section { header, first_page_header, even_page_header, .. } = section;
        let Section { footer, first_page_footer, even_page_footer, .. } = section;
        [header, first_page_header, even_page_header, footer, first_page_footer, even_page_footer]
    });
    let margins = margins.flatten().map(|margin| markdown(&margin.content)).collect();
    let elements = || sections.iter().flat_map(|section| &section.elements);
    // The parser puts a picture with no data where another program's object stands.
    let is_object = |element: &&Element| matches!(element, Element::Image(image) if image.data.is_none());
    let has_lists = elements().any(|element| matches!(element, Element::List(_)));
    let losses = [
        (!source.text_complete()).then(|| remark!("some of its text, which is damaged")),
        embedded::pictures(source.images().iter().map(|picture| &picture.data)),
        embedded::objects(elements().filter(is_object).count()),
        has_lists.then(|| remark!("any numbers that its lists have; save it as DOCX to keep them")),
    ];
    let text = prose::with_margins(margins, &markdown(elements()));
    Ok(Extraction { losses: losses.into_iter().flatten().collect(), ..text.into() })
}

fn markdown<'a>(elements: impl IntoIterator<Item = &'a Element>) -> String {
    let (mut prose, mut notes) = (Prose::default(), Vec::new());
    for element in elements {
        match element {
            Element::Heading(heading) if is_title(&inline_to_text(&heading.content)) => {
                prose.heading(heading.level.into(), &runs(&heading.content))
            }
            Element::Heading(heading) => prose.paragraph(&runs(&heading.content)),
            Element::Paragraph(paragraph) => prose.paragraph(&runs(&paragraph.content)),
            Element::List(list) => add_list(&mut prose, list, 0),
            Element::Table(table) => prose.block(&table_markdown(table)),
            Element::TextBox(text_box) => prose.block(&markdown(&text_box.content)),
            Element::Endnote(note) if note.marker.as_deref() == Some("comment") => {
                prose.comment(&markdown(&note.content))
            }
            Element::Footnote(note) | Element::Endnote(note) => notes.push(markdown(&note.content)),
            _ => {}
        }
    }
    // The parser does not say where a note's mark stood.
    let heading = if notes.is_empty() { "" } else { "# Notes\n\n" };
    prose.finish() + heading + &notes.concat()
}

/// The parser also takes a short first line, and any line without small letters, for a heading. kb quotes no
/// heading, so one that states a value is better off as a paragraph.
fn is_title(heading: &str) -> bool {
    let unnumbered = heading.trim_start_matches(|c: char| !c.is_alphabetic());
    let has_figure = unnumbered.contains(|c: char| c.is_ascii_digit());
    let is_guess = !heading.contains(char::is_lowercase) || heading.contains([':', '：']);
    !(unnumbered.is_empty() || heading.ends_with('。') || (has_figure && is_guess))
}

/// The parser cannot tell numbers from bullets, and starts a list again after each paragraph between its items. No
/// number is better than a wrong one.
fn add_list(prose: &mut Prose, list: &List, level: usize) {
    for item in &list.items {
        for element in &item.content {
            if let Element::Paragraph(paragraph) = element {
                prose.item(level, "", &runs(&paragraph.content));
            }
        }
        item.nested.iter().for_each(|nested| add_list(prose, nested, level + 1));
    }
}

fn table_markdown(table: &Table) -> String {
    let rows = table.rows.iter().map(|row| {
        let cells = row.cells.iter().map(|cell| Cell {
            markdown: markdown(&cell.content).trim().to_owned(),
            columns: cell.col_span as usize,
            rows: cell.row_span as usize,
            is_header: row.repeat_as_header,
        });
        cells.collect()
    });
    table::from_cells(&rows.collect::<Vec<_>>())
}

fn runs(content: &[InlineContent]) -> Runs {
    let run = |content: &InlineContent| match content {
        InlineContent::Text(span) => {
            let script = match span.vertical_align {
                Some(VerticalAlign::Superscript) => Script::Super,
                Some(VerticalAlign::Subscript) => Script::Sub,
                _ => Script::Baseline,
            };
            Some((Marks { is_struck: span.strikethrough, script }, span.text.clone()))
        }
        InlineContent::LineBreak => Some((Marks::default(), "\n".to_owned())),
        _ => None,
    };
    content.iter().filter_map(run).collect()
}
