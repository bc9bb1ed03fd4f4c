//! The order in which the boxes of a slide are seen. The file has them in the order in which they were made.

use std::borrow::Borrow;
use std::ops::Range;

/// Boxes are larger than their text and often overlap a little, so this share at each edge does not count.
const PADDING_SHARE: f64 = 0.1;
/// In bytes. A heading or a label is a few words.
const LONGEST_LABEL: usize = 60;
/// A text is at least this many times as long as its heading, or its box as tall.
const LEAST_BODY_RATIO: f64 = 1.5;
/// So many rows of labels in columns are a table made of boxes.
const FEWEST_TABLE_ROWS: usize = 3;
/// Boxes within columns within rows.
const DEEPEST_NESTING: usize = 16;

/// `down` grows from the top of the slide.
#[derive(Clone)]
pub struct Frame {
    pub across: Range<f64>,
    pub down: Range<f64>,
}

pub struct TextBox {
    pub frame: Frame,
    /// All of it, as HTML or Markdown.
    pub markup: String,
    /// Its inline HTML, if it is a single paragraph.
    pub line: Option<String>,
    /// In bytes, of its plain text.
    pub length: usize,
    pub is_bold: bool,
}

impl Frame {
    /// Below any slide, for a box that states no place. Such boxes keep their order.
    pub const UNPLACED: Self = Self { across: 0.0..1.0, down: 1e12..2e12 };

    pub fn union(self, other: Self) -> Self {
        let join = |a: Range<f64>, b: Range<f64>| a.start.min(b.start)..a.end.max(b.end);
        Self { across: join(self.across, other.across), down: join(self.down, other.down) }
    }

    /// Where it ends up when a group's contents are scaled `from` one frame `to` another.
    pub fn moved(&self, from: &Self, to: &Self) -> Self {
        let moved = |own: &Range<f64>, from: &Range<f64>, to: &Range<f64>| {
            let place = |at: f64| to.start + (at - from.start) * extent(to) / extent(from).max(1.0);
            place(own.start)..place(own.end)
        };
        Self {
            across: moved(&self.across, &from.across, &to.across),
            down: moved(&self.down, &from.down, &to.down),
        }
    }
}

impl TextBox {
    pub fn is_label(&self) -> bool {
        self.line
            .as_ref()
            .is_some_and(|line| self.length <= LONGEST_LABEL && !line.ends_with(['.', '!', '。']))
    }

    /// Whether it reads as the heading of a text that is under it or beside it.
    pub fn heads(&self, text: &Self) -> bool {
        let is_lesser = (self.is_bold && !text.is_bold)
            || text.length as f64 >= LEAST_BODY_RATIO * self.length as f64
            || (text.length > self.length
                && extent(&text.frame.down) >= LEAST_BODY_RATIO * extent(&self.frame.down));
        self.is_label() && is_lesser && (self.is_over(text) || overlap(&self.frame.down, &text.frame.down))
    }

    pub fn is_over(&self, other: &Self) -> bool {
        self.frame.down.start < other.frame.down.start && overlap(&self.frame.across, &other.frame.across)
    }
}

pub fn in_reading_order(boxes: Vec<TextBox>) -> Vec<TextBox> {
    let mut ordered = Vec::new();
    order(boxes, 0, &mut ordered);
    ordered
}

/// Rows from the top. Those that a gutter runs through are read by column, unless each is a record of its own.
fn order(boxes: Vec<TextBox>, depth: usize, ordered: &mut Vec<TextBox>) {
    let mut rows = split(boxes, |frame| &frame.down).into_iter().peekable();
    while let Some(first) = rows.next() {
        let mut band = vec![first];
        while let Some(next) = rows.next_if(|next| goes_on(&band, next)) {
            band.push(next);
        }
        if !are_records(&band) {
            band = vec![band.into_iter().flatten().collect()];
        }
        for part in band {
            let mut columns = split(part, |frame| &frame.across);
            if columns.len() > 1 && depth < DEEPEST_NESTING {
                columns.into_iter().for_each(|column| order(column, depth + 1, ordered));
            } else {
                columns.iter_mut().for_each(|column| {
                    column.sort_by(|a, b| a.frame.down.start.total_cmp(&b.frame.down.start))
                });
                ordered.extend(columns.into_iter().flatten());
            }
        }
    }
}

/// Whether a row stands in the columns of those above. Labels under texts that have headings start the next cards.
fn goes_on(band: &[Vec<TextBox>], row: &[TextBox]) -> bool {
    let above = || band.iter().flatten();
    let is_headed =
        |text: &TextBox| !text.is_label() && above().any(|label| label.is_over(text) && label.heads(text));
    let starts_cards =
        row.len() > 1 && row.iter().all(TextBox::is_label) && band[band.len() - 1].iter().all(is_headed);
    let columns = count_columns(above());
    !starts_cards && columns > 1 && count_columns(above().chain(row)) >= columns
}

/// Each row has a label with its text beside it, or all are rows of labels, as a table's are.
fn are_records(band: &[Vec<TextBox>]) -> bool {
    let width = |one: &TextBox| extent(&one.frame.across);
    let is_labelled = |row: &Vec<TextBox>| {
        let first = row.iter().min_by(|a, b| a.frame.across.start.total_cmp(&b.frame.across.start));
        first.filter(|first| first.is_label()).is_some_and(|label| {
            row.iter().any(|text| label.heads(text) || width(text) >= LEAST_BODY_RATIO * width(label))
        })
    };
    let is_of_labels = |row: &Vec<TextBox>| row.len() > 1 && row.iter().all(TextBox::is_label);
    band.iter().all(is_labelled) || (band.len() >= FEWEST_TABLE_ROWS && band.iter().all(is_of_labels))
}

/// The groups that gaps along one axis part, in order.
fn split<T: Borrow<TextBox>>(mut boxes: Vec<T>, axis: fn(&Frame) -> &Range<f64>) -> Vec<Vec<T>> {
    let stretch = |one: &T| inner(axis(&one.borrow().frame));
    boxes.sort_by(|a, b| stretch(a).start.total_cmp(&stretch(b).start));
    let (mut groups, mut end) = (Vec::<Vec<T>>::new(), f64::NEG_INFINITY);
    for one in boxes {
        let stretch = stretch(&one);
        match groups.last_mut().filter(|_| stretch.start < end) {
            Some(group) => group.push(one),
            None => groups.push(vec![one]),
        }
        end = end.max(stretch.end);
    }
    groups
}

fn count_columns<'a>(boxes: impl Iterator<Item = &'a TextBox>) -> usize {
    split(boxes.collect(), |frame| &frame.across).len()
}

fn overlap(a: &Range<f64>, b: &Range<f64>) -> bool {
    let (a, b) = (inner(a), inner(b));
    a.start < b.end && b.start < a.end
}

fn inner(stretch: &Range<f64>) -> Range<f64> {
    let padding = PADDING_SHARE * extent(stretch);
    stretch.start + padding..stretch.end - padding
}

fn extent(stretch: &Range<f64>) -> f64 {
    stretch.end - stretch.start
}
