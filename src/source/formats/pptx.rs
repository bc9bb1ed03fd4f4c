//! PowerPoint decks, each slide with its speaker's notes.
//!
//! A slide becomes Markdown by way of HTML, whose reader keeps merged cells, struck text and
//! superscripts. The parser's own Markdown drops them from tables and titles.

use std::io::Cursor;

use office_oxide::pptx::{
    BulletStyle, GraphicContent, PptxDocument, Shape, Slide, Table, TextBody, TextContent, TextParagraph,
};
use quick_xml::escape::escape;

use super::xml::Element;
use super::{Parts, broken, equation, html, marks, package};
use crate::source::Skip;

pub fn slides(bytes: &[u8]) -> Result<Parts, Skip> {
    let bytes = package::rewritten("PPTX", bytes, "m", equation_as_run)?;
    let deck = PptxDocument::from_reader(Cursor::new(&*bytes)).map_err(|error| broken("PPTX", error))?;
    let markdown = |slide: &Slide| match slide.parse_error {
        None => html::markdown(&slide_html(slide)).ok(),
        Some(_) => None,
    };
    Ok(deck.slides.iter().map(markdown).collect())
}

/// The parser would run an equation's digits together, so that ¼ became 14.
fn equation_as_run(element: &Element) -> String {
    let markdown: String = element.children.iter().map(equation::markdown).collect();
    format!("<a:r><a:t>{}</a:t></a:r>", escape(marks::unescaped(&markdown)))
}

fn slide_html(slide: &Slide) -> String {
    let (mut title, mut content) = (String::new(), String::new());
    add_shapes(&slide.shapes, &mut title, &mut content);
    // Without a heading of its own, a slide would fall under the title of the one before it.
    let title = if title.trim().is_empty() && !content.is_empty() { "Untitled slide" } else { &title };
    let notes = slide.notes.as_deref().map(blocks).filter(|notes| !notes.is_empty());
    let notes = notes.map(|notes| format!("<h2>Notes</h2>{notes}")).unwrap_or_default();
    format!("<main><h1>{title}</h1>{content}{notes}</main>")
}

/// In the order in which a screen reader takes them.
fn add_shapes(shapes: &[Shape], title: &mut String, content: &mut String) {
    for shape in shapes {
        match shape {
            Shape::AutoShape(shape) if let Some(body) = &shape.text_body => {
                match shape.placeholder.as_ref().and_then(|placeholder| placeholder.ph_type.as_deref()) {
                    Some("title" | "ctrTitle") => *title += &one_line(body),
                    // These repeat on every slide.
                    Some("dt" | "ftr" | "sldNum") => {}
                    _ => *content += &blocks(body),
                }
            }
            Shape::Group(group) => add_shapes(&group.children, title, content),
            Shape::GraphicFrame(frame) => match &frame.content {
                GraphicContent::Table(table) => *content += &table_html(table),
                // The labels of a chart or a diagram.
                GraphicContent::Text(lines) => {
                    content.extend(lines.iter().map(|line| format!("<p>{}</p>", escape(line))));
                }
                _ => {}
            },
            _ => {}
        }
    }
}

fn blocks(body: &TextBody) -> String {
    let (mut html, mut lists) = (String::new(), Vec::<(u32, &str)>::new());
    for paragraph in &body.paragraphs {
        let (text, level) = (inline(paragraph), paragraph.level);
        if text.trim().is_empty() {
            continue;
        }
        let list = match paragraph.bullet {
            None | Some(BulletStyle::None) => None,
            Some(BulletStyle::AutoNum { start_at, .. }) => Some(("ol", start_at.unwrap_or(1))),
            Some(_) => Some(("ul", 1)),
        };
        let ends =
            |open: &mut (u32, &str)| list.is_none_or(|(tag, _)| open.0 >= level && *open != (level, tag));
        while let Some((_, tag)) = lists.pop_if(ends) {
            html += &format!("</{tag}>");
        }
        if let Some((tag, start)) = list.filter(|&(tag, _)| lists.last() != Some(&(level, tag))) {
            lists.push((level, tag));
            html += &format!("<{tag} start={start}>");
        }
        html += &if list.is_some() { format!("<li>{text}") } else { format!("<p>{text}</p>") };
    }
    html.extend(lists.iter().rev().map(|(_, tag)| format!("</{tag}>")));
    html
}

fn table_html(table: &Table) -> String {
    let mut html = String::from("<table>");
    for (index, row) in table.rows.iter().enumerate() {
        let tag = if index == 0 && table.first_row_header { "th" } else { "td" };
        html += "<tr>";
        for cell in row.cells.iter().filter(|cell| !cell.h_merge && !cell.v_merge) {
            let text = cell.text_body.as_ref().map(one_line).unwrap_or_default();
            html +=
                &format!("<{tag} colspan={} rowspan={}>{text}", cell.grid_span.max(1), cell.row_span.max(1));
        }
    }
    html + "</table>"
}

fn one_line(body: &TextBody) -> String {
    body.paragraphs.iter().map(|paragraph| inline(paragraph) + " ").collect()
}

fn inline(paragraph: &TextParagraph) -> String {
    let html = |content: &TextContent| match content {
        TextContent::LineBreak => " ".to_owned(),
        TextContent::Field(field) => escape(&field.text).into_owned(),
        TextContent::Run(run) => {
            let baseline = run.baseline.unwrap_or(0);
            let marks = [("sup", baseline > 0), ("sub", baseline < 0), ("del", run.strikethrough)];
            let tags = marks.into_iter().filter_map(|(tag, applies)| applies.then_some(tag));
            tags.fold(escape(&run.text).into_owned(), |html, tag| format!("<{tag}>{html}</{tag}>"))
        }
    };
    paragraph.content.iter().map(html).collect()
}
