//! PowerPoint decks, each slide with its speaker's notes.
//!
//! A slide becomes Markdown by way of HTML, whose reader keeps merged cells, struck text and
//! superscripts. The parser's own Markdown drops them from tables and titles.

pub(super) mod order;

use std::collections::{HashMap, HashSet};
use std::io::Cursor;

use office_oxide::core::chart::chart_text_lines;
use office_oxide::pptx::{
    AutoShape, BulletStyle, GraphicContent, GraphicFrame, GroupShape, PlaceholderInfo, PptxDocument, Shape,
    ShapePosition, Slide, Table, TextBody, TextContent, TextParagraph,
};
use quick_xml::escape::escape;

use self::order::{Frame, TextBox, in_reading_order};
use super::workbook::Chart;
use super::xml::Element;
use super::{Parts, broken, equation, html, marks, package};
use crate::source::Skip;

pub fn slides(bytes: &[u8]) -> Result<Parts, Skip> {
    let bytes = package::rewritten("PPTX", bytes, "m", equation_as_run)?;
    let deck = PptxDocument::from_reader(Cursor::new(&*bytes)).map_err(|error| broken("PPTX", error))?;
    let mut package = package::open("PPTX", &bytes)?;
    let (charts, mut hidden) = (charts(&mut package), hidden_shapes(&mut package).into_iter());
    let markdown = |slide: &Slide| {
        let layout = slide.layout_index.and_then(|index| deck.layouts.get(index));
        let master = layout.and_then(|layout| deck.masters.get(layout.master_index?));
        let parser = SlideParser {
            layout: layout.map_or(&[], |layout| &layout.shapes),
            master: master.map_or(&[], |master| &master.shapes),
            charts: Some(&charts),
            ..SlideParser::hiding(hidden.next().unwrap_or_default())
        };
        let comments = slide.comments().map(|comment| {
            let author = comment.author.as_ref().map(|author| format!("{author}: ")).unwrap_or_default();
            format!("\n\n{}", marks::comment(&(author + &comment.text)))
        });
        Some(parser.markdown(slide).filter(|_| slide.parse_error.is_none())? + &comments.collect::<String>())
    };
    Ok(deck.slides.iter().map(markdown).collect())
}

/// Their ids, for each slide in its turn. The parser does not say which they are.
fn hidden_shapes(package: &mut package::Package) -> Vec<HashSet<u32>> {
    let Some((_, main)) = package::related(package, "", "officeDocument").pop() else { return Vec::new() };
    let (paths, presentation) = (package::related(package, &main, "slide"), package::part(package, &main));
    let ids = |listed: &Element| {
        // A slide has two attributes named `id`: its own, and that of its relationship.
        let (_, path) = paths.iter().find(|(id, _)| listed.attributes("id").any(|own| own == id))?;
        let index = package.index_for_name(path)?;
        let xml = package::text_of(package, index).ok().filter(|xml| xml.contains(" hidden="))?;
        let slide = Element::parse(&xml).ok()?;
        let shapes = slide.descendants("cNvPr").into_iter();
        let hidden = shapes.filter(|shape| matches!(shape.attribute("hidden"), Some("1" | "true")));
        Some(hidden.filter_map(|shape| shape.attribute("id")?.parse().ok()).collect::<HashSet<u32>>())
    };
    let list = presentation.iter().filter_map(|root| root.child("sldIdLst"));
    list.flat_map(|list| &list.children).map(ids).map(Option::unwrap_or_default).collect()
}

/// The parser would run an equation's digits together, so that ¼ became 14.
fn equation_as_run(element: &Element) -> String {
    let markdown: String = element.children.iter().map(equation::markdown).collect();
    format!("<a:r><a:t>{}</a:t></a:r>", escape(marks::unescaped(&markdown)))
}

/// The parser gives a chart only as loose lines of text, so each is known by those.
type Charts = HashMap<Vec<String>, Chart>;

fn charts(package: &mut package::Package) -> Charts {
    let count = package.len();
    let chart = |index| {
        package
            .name_for_index(index)?
            .ok()
            .filter(|name| name.contains("charts/") && name.ends_with(".xml"))?;
        let xml = package::text_of(package, index).ok()?;
        Some((chart_text_lines(xml.as_bytes()), Chart::read(&Element::parse(&xml).ok()?)))
    };
    (0..count).filter_map(chart).collect()
}

fn slide_html(slide: &Slide, mut title: String, mut boxes: Vec<TextBox>) -> String {
    // Many decks have a plain box for a title.
    if let [first, rest @ ..] = &boxes[..]
        && title.trim().is_empty()
        && first.is_label()
        && !rest.is_empty()
        && rest
            .iter()
            .all(|other| other.frame.down.start > first.frame.down.start.midpoint(first.frame.down.end))
    {
        title = boxes.remove(0).line.unwrap_or_default();
    }
    let notes = slide.notes.as_deref().map(blocks).filter(|notes| !notes.is_empty());
    // Without a heading of its own, a slide would fall under the title of the one before it.
    let title = match title.trim() {
        "" if boxes.is_empty() && notes.is_none() => return String::new(),
        "" => "Untitled slide",
        title => title,
    };
    let title = format!("<h1>{title}{}</h1>", if slide.hidden { " (hidden slide)" } else { "" });
    let notes = notes.map(|notes| format!("<h2>Notes</h2>{notes}")).unwrap_or_default();
    format!("<main>{title}{}{notes}</main>", sections(&boxes, &title))
}

/// A box that heads the next one is a subheading. The slide's `title` comes again before text that is under none.
fn sections(boxes: &[TextBox], title: &str) -> String {
    let (mut html, mut headings) = (String::new(), Vec::<usize>::new());
    for (at, one) in boxes.iter().enumerate() {
        let follows_heading = headings.last().is_some_and(|heading| heading + 1 == at);
        let is_heading = !follows_heading && boxes.get(at + 1).is_some_and(|text| one.heads(text));
        // A figure in large type is what its text is about, and must stay in that text's passage.
        if let Some(line) =
            one.line.as_ref().filter(|line| is_heading && line.starts_with(char::is_alphabetic))
        {
            html += &format!("<h2>{line}</h2>");
            headings.push(at);
            continue;
        }
        if let Some((&last, earlier)) = headings.split_last().filter(|_| !follows_heading) {
            let is_beside_last = |&&other: &&usize| !boxes[other].is_over(&boxes[last]);
            let is_shared = earlier.iter().filter(is_beside_last).any(|&other| boxes[other].is_over(one));
            if is_shared || !(boxes[last].is_over(one) || boxes[last].heads(one)) {
                html += title;
                headings.clear();
            }
        }
        html += &one.markup;
    }
    html
}

#[derive(Default)]
pub struct SlideParser<'a> {
    /// The shapes from which a placeholder takes its place.
    layout: &'a [Shape],
    master: &'a [Shape],
    charts: Option<&'a Charts>,
    hidden_ids: HashSet<u32>,
    title: String,
    hidden_boxes: Vec<TextBox>,
}

impl SlideParser<'_> {
    pub fn hiding(hidden_ids: HashSet<u32>) -> Self {
        Self { hidden_ids, ..Self::default() }
    }

    pub fn markdown(mut self, slide: &Slide) -> Option<String> {
        let boxes = in_reading_order(self.boxes(&slide.shapes));
        let mut markdown = html::markdown(&slide_html(slide, self.title, boxes)).ok()?;
        for hidden in self.hidden_boxes {
            let text = html::markdown(&format!("<main>{}</main>", hidden.markup)).ok()?;
            markdown += &format!("\n\n{}", marks::hidden(&text));
        }
        Some(markdown)
    }

    fn boxes(&mut self, shapes: &[Shape]) -> Vec<TextBox> {
        let mut boxes = Vec::new();
        for shape in shapes {
            let frame = self.frame(shape).unwrap_or(Frame::UNPLACED);
            let first = boxes.len();
            match shape {
                Shape::AutoShape(shape) if let Some(body) = &shape.text_body => {
                    match shape.placeholder.as_ref().and_then(|placeholder| placeholder.ph_type.as_deref()) {
                        Some("title" | "ctrTitle") => self.title += &one_line(body),
                        // These repeat on every slide.
                        Some("dt" | "ftr" | "sldNum") => {}
                        _ => boxes.push(text_box(body, frame)),
                    }
                }
                Shape::Group(group) => {
                    let mut children = self.boxes(&group.children);
                    // A group has a scale of its own, in which its children just fill it.
                    let filled =
                        group.children.iter().filter_map(|child| self.frame(child)).reduce(Frame::union);
                    if let Some(filled) = filled.filter(|_| group.position.is_some()) {
                        children
                            .iter_mut()
                            .for_each(|child| child.frame = child.frame.moved(&filled, &frame));
                    }
                    boxes.append(&mut children);
                }
                Shape::GraphicFrame(graphic) => {
                    let html = graphic_html(&graphic.content, self.charts);
                    boxes.push(TextBox {
                        frame,
                        line: None,
                        length: html.len(),
                        is_bold: false,
                        markup: html,
                    });
                }
                _ => {}
            }
            if let Shape::AutoShape(AutoShape { id, .. })
            | Shape::Group(GroupShape { id, .. })
            | Shape::GraphicFrame(GraphicFrame { id, .. }) = shape
                && self.hidden_ids.contains(id)
            {
                self.hidden_boxes.extend(boxes.drain(first..).filter(|one| !one.markup.is_empty()));
            }
        }
        boxes.retain(|one| !one.markup.is_empty());
        boxes
    }

    fn frame(&self, shape: &Shape) -> Option<Frame> {
        let &ShapePosition { x, y, cx, cy } = match shape {
            Shape::AutoShape(shape) => {
                shape.position.as_ref().or_else(|| self.inherited(shape.placeholder.as_ref()?))
            }
            Shape::Picture(picture) => picture.position.as_ref(),
            Shape::Group(group) => group.position.as_ref(),
            Shape::GraphicFrame(graphic) => graphic.position.as_ref(),
            Shape::Connector(connector) => connector.position.as_ref(),
        }?;
        let [x, y, width, height] = [x, y, cx, cy].map(|length| length as f64);
        Some(Frame { across: x..x + width, down: y..y + height })
    }

    /// A layout's placeholder is known by its number, and a master's by its kind.
    fn inherited(&self, own: &PlaceholderInfo) -> Option<&ShapePosition> {
        let kind = |placeholder: &PlaceholderInfo| placeholder.ph_type.clone().unwrap_or("body".to_owned());
        let in_layout = placeholders(self.layout).find(|(other, _)| other.idx == own.idx);
        Some(in_layout.or_else(|| placeholders(self.master).find(|(other, _)| kind(other) == kind(own)))?.1)
    }
}

fn placeholders(shapes: &[Shape]) -> impl Iterator<Item = (&PlaceholderInfo, &ShapePosition)> {
    shapes.iter().filter_map(|shape| match shape {
        Shape::AutoShape(shape) => shape.placeholder.as_ref().zip(shape.position.as_ref()),
        _ => None,
    })
}

fn text_box(body: &TextBody, frame: Frame) -> TextBox {
    let mut paragraphs = body.paragraphs.iter().filter(|paragraph| !inline(paragraph).trim().is_empty());
    let contents = paragraphs.clone().flat_map(|paragraph| &paragraph.content);
    let runs =
        contents.filter_map(|content| if let TextContent::Run(run) = content { Some(run) } else { None });
    let is_plain = |only: &&TextParagraph| matches!(only.bullet, None | Some(BulletStyle::None));
    TextBox {
        frame,
        markup: blocks(body),
        length: runs.clone().map(|run| run.text.len()).sum(),
        is_bold: runs.clone().all(|run| run.bold == Some(true)),
        line: paragraphs
            .next()
            .filter(|_| paragraphs.next().is_none())
            .filter(is_plain)
            .map(|only| inline(only).trim().to_owned()),
    }
}

fn graphic_html(content: &GraphicContent, charts: Option<&Charts>) -> String {
    match content {
        GraphicContent::Table(table) => table_html(table),
        GraphicContent::Text(lines) if let Some(chart) = charts.and_then(|charts| charts.get(&lines[..])) => {
            chart.html()
        }
        // The labels of a diagram.
        GraphicContent::Text(lines) => lines.iter().map(|line| format!("<p>{}</p>", escape(line))).collect(),
        _ => String::new(),
    }
}

fn blocks(body: &TextBody) -> String {
    let (mut html, mut lists) = (String::new(), Vec::<(u32, &str)>::new());
    for paragraph in &body.paragraphs {
        let (text, level) = (inline(paragraph), paragraph.level);
        if text.trim().is_empty() {
            continue;
        }
        let list = match &paragraph.bullet {
            None | Some(BulletStyle::None) => None,
            Some(BulletStyle::AutoNum { scheme, start_at }) => {
                let styles = [("alphaLc", 'a'), ("alphaUc", 'A'), ("romanLc", 'i'), ("romanUc", 'I')];
                let style = styles.iter().find(|(name, _)| scheme.starts_with(name));
                let style = style.map(|(_, style)| format!(" type={style}")).unwrap_or_default();
                Some(("ol", format!(" start={}{style}", start_at.unwrap_or(1))))
            }
            Some(_) => Some(("ul", String::new())),
        };
        let ends = |open: &mut (u32, &str)| {
            list.as_ref().is_none_or(|&(tag, _)| open.0 >= level && *open != (level, tag))
        };
        while let Some((_, tag)) = lists.pop_if(ends) {
            html += &format!("</{tag}>");
        }
        if let Some((tag, attributes)) =
            list.as_ref().filter(|&&(tag, _)| lists.last() != Some(&(level, tag)))
        {
            lists.push((level, *tag));
            html += &format!("<{tag}{attributes}>");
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
