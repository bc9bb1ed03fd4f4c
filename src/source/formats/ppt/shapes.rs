//! The shapes on a slide: where each stands, whether it is hidden, and which groups are tables.

use std::collections::HashSet;

use office_oxide::pptx::{
    AutoShape, GraphicContent, GraphicFrame, GroupShape, PlaceholderInfo, Shape, ShapePosition, Table,
    TableCell, TableRow, TextBody, TextContent,
};

use super::record::Record;
use super::text::{Role, Text};

const DRAWING: u16 = 0x040C;
const PLACEHOLDER: u16 = 0x0BC3;
const OUTLINE_REFERENCE: u16 = 0x0F9E;
const TEXT_EXTENSION: u16 = 0x0FAC;
const SHAPE_TREE: u16 = 0xF002;
const GROUP: u16 = 0xF003;
const SHAPE: u16 = 0xF004;
const SHAPE_ID: u16 = 0xF00A;
const TEXT_BOX: u16 = 0xF00D;
const PLACE_IN_GROUP: u16 = 0xF00F;
const PLACE_ON_SLIDE: u16 = 0xF010;
const CLIENT_DATA: u16 = 0xF011;
const PROPERTY_LISTS: [u16; 2] = [0xF00B, 0xF122];
const TABLE_PROPERTY: u16 = 0x039F;
const GROUP_FLAGS_PROPERTY: u16 = 0x03BF;
/// The flag, and the bit which says that it is set.
const HIDDEN: u32 = 0x0002_0002;
/// The placeholders for the date, the slide's number, the footer and the header.
const MARGINS: std::ops::RangeInclusive<u8> = 7..=10;
/// In the file's units, of which an inch has 576. A cell may reach this far into the next.
const OVERLAP: i64 = 4;
const DEEPEST_NESTING: usize = 32;

pub struct ShapeParser<'a> {
    outline: &'a [Text<'a>],
    /// The ids of the hidden shapes so far.
    pub hidden: HashSet<u32>,
}

/// What the speaker wrote on a page of notes.
pub fn notes(page: Record, outline: &[Text]) -> Option<TextBody> {
    let (parser, shapes) = (ShapeParser::new(outline), page.all(&[DRAWING, SHAPE_TREE, GROUP, SHAPE]));
    let texts = shapes.into_iter().filter(|shape| !is_margin(*shape)).filter_map(|shape| parser.text(shape));
    let paragraphs: Vec<_> = texts.flat_map(|text| text.body().paragraphs).collect();
    (!paragraphs.is_empty()).then_some(TextBody { paragraphs })
}

impl<'a> ShapeParser<'a> {
    pub fn new(outline: &'a [Text<'a>]) -> Self {
        Self { outline, hidden: HashSet::new() }
    }

    pub fn page(&mut self, page: Record<'a>) -> Vec<Shape> {
        page.all(&[DRAWING, SHAPE_TREE, GROUP]).into_iter().flat_map(|group| self.members(group, 0)).collect()
    }

    /// A group's first shape stands for the group itself.
    fn members(&mut self, group: Record<'a>, depth: usize) -> Vec<Shape> {
        group.children().skip(1).filter_map(|member| self.shape(member, depth)).collect()
    }

    fn shape(&mut self, record: Record<'a>, depth: usize) -> Option<Shape> {
        let own = match record.kind {
            GROUP if depth < DEEPEST_NESTING => record.child(SHAPE)?,
            SHAPE if !is_margin(record) => record,
            _ => return None,
        };
        let (id, name, position) = (own.child(SHAPE_ID)?.long_at(0)?, String::new(), position(own));
        if property(own, GROUP_FLAGS_PROPERTY) & HIDDEN == HIDDEN {
            self.hidden.insert(id);
        }
        if record.kind == GROUP {
            let children = self.members(record, depth + 1);
            return Some(match property(own, TABLE_PROPERTY) & 1 {
                0 => Shape::Group(GroupShape { id, name, position, children }),
                _ => Shape::GraphicFrame(GraphicFrame { id, name, position, content: table(children) }),
            });
        }
        let text = self.text(own);
        let is_title = text.as_ref().is_some_and(|text| text.role() == Role::Title);
        Some(Shape::AutoShape(AutoShape {
            id,
            name,
            position,
            text_body: text.map(|text| text.body()),
            placeholder: is_title.then(|| PlaceholderInfo { ph_type: Some("title".to_owned()), idx: None }),
            alt_text: None,
            hyperlink: None,
        }))
    }

    fn text(&self, shape: Record<'a>) -> Option<Text<'a>> {
        let text_box = shape.child(TEXT_BOX)?;
        if let Some(reference) = text_box.child(OUTLINE_REFERENCE) {
            return self.outline.get(reference.long_at(0)? as usize).cloned();
        }
        let extension = shape.child(CLIENT_DATA).and_then(|data| data.extensions(TEXT_EXTENSION).pop());
        Some(Text { records: text_box.children().collect(), extension })
    }
}

fn is_margin(shape: Record) -> bool {
    shape
        .all(&[CLIENT_DATA, PLACEHOLDER])
        .iter()
        .any(|own| own.data.get(4).is_some_and(|id| MARGINS.contains(id)))
}

/// 0 where the shape does not set it.
fn property(shape: Record, id: u16) -> u32 {
    let in_list = |list: Record| {
        let mut fields = list.fields();
        let mut properties = (0..list.instance).map_while(|_| fields.word().zip(fields.long()));
        properties.find(|&(own, _)| own == id).map(|(_, value)| value)
    };
    shape.children().filter(|list| PROPERTY_LISTS.contains(&list.kind)).find_map(in_list).unwrap_or(0)
}

fn position(shape: Record) -> Option<ShapePosition> {
    let place = shape.child(PLACE_ON_SLIDE).or(shape.child(PLACE_IN_GROUP))?;
    let mut fields = place.fields();
    let [first, second, right, bottom] = [(); 4].map(|()| match place.data.len() {
        8 => fields.word().map(|edge| i64::from(edge as i16)),
        _ => fields.long().map(|edge| i64::from(edge as i32)),
    });
    let (x, y) = if place.kind == PLACE_IN_GROUP { (first?, second?) } else { (second?, first?) };
    Some(ShapePosition { x, y, cx: right? - x, cy: bottom? - y })
}

/// A table is a group of boxes and lines. A box spans the rows and columns that start within it.
fn table(members: Vec<Shape>) -> GraphicContent {
    let cell = |member: Shape| match member {
        Shape::AutoShape(shape) => Some((shape.position?, shape.text_body)),
        _ => None,
    };
    let mut cells: Vec<_> =
        members.into_iter().filter_map(cell).filter(|(place, _)| place.cx.min(place.cy) > OVERLAP).collect();
    cells.sort_by_key(|(place, _)| (place.y, place.x));
    let (mut lefts, mut tops): (Vec<_>, Vec<_>) = cells.iter().map(|(place, _)| (place.x, place.y)).unzip();
    lefts.sort_unstable();
    lefts.dedup();
    tops.dedup();
    let span = |edges: &[i64], start: i64, size: i64| {
        let before = |at: i64| edges.partition_point(|&edge| edge < at) as u32;
        before(start + size - OVERLAP) - before(start)
    };
    let row = |cells: &[(ShapePosition, Option<TextBody>)]| {
        let cells = cells.iter().map(|(place, text)| TableCell {
            text_body: text.clone(),
            grid_span: span(&lefts, place.x, place.cx),
            row_span: span(&tops, place.y, place.cy),
            h_merge: false,
            v_merge: false,
        });
        TableRow { cells: cells.collect() }
    };
    let rows: Vec<_> = cells.chunk_by(|a, b| a.0.y == b.0.y).map(row).collect();
    GraphicContent::Table(Table {
        first_row_header: rows.first().is_some_and(is_bold),
        last_row_header: false,
        rows,
    })
}

fn is_bold(row: &TableRow) -> bool {
    let paragraphs = row.cells.iter().flat_map(|cell| &cell.text_body).flat_map(|body| &body.paragraphs);
    let is_bold = |content: &TextContent| matches!(content, TextContent::Run(run) if run.bold == Some(true));
    let mut contents = paragraphs.flat_map(|paragraph| &paragraph.content).peekable();
    contents.peek().is_some() && contents.all(is_bold)
}
