//! The one pass through a Markdown document, which finds its blocks and masks its markup.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use regex::Regex;

use super::annotation::{Annotation, Annotator};
use super::block::{Block, BlockKind, Structure};
use super::front_matter::FrontMatter;
use super::pack::Cut;
use super::spans::Spans;
use super::visible::Visible;
use crate::text::trimmed;

pub const OPTIONS: Options = Options::ENABLE_TABLES
    .union(Options::ENABLE_STRIKETHROUGH)
    .union(Options::ENABLE_TASKLISTS)
    .union(Options::ENABLE_FOOTNOTES);

/// The HTML elements that give a document structure.
const STRUCTURAL: [&str; 14] =
    ["table", "tr", "th", "td", "del", "s", "strike", "h1", "h2", "h3", "h4", "h5", "h6", "summary"];

/// A comment, or a tag with its slash and its name.
static HTML_TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?is)<!--.*?(?:-->|\z)|<(/?)([a-z][a-z0-9]*)(?:\s[^<>]*)?>").expect("the pattern is valid")
});

static STRIKING_STYLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\sstyle\s*=[^>]*text-decoration(?:-line)?\s*:[^;>]*line-through")
        .expect("the pattern is valid")
});

/// Where a document may be divided.
#[derive(Default)]
pub struct Outline {
    pub headings: Vec<(HeadingLevel, Range<usize>)>,
    pub cuts: Vec<Cut>,
}

struct MarkupParser<'a> {
    text: &'a str,
    structure: Structure,
    outline: Outline,
    visible: Visible<'a>,
    lists: usize,
    quotes: usize,
    /// The block that inline text goes to. Its range is empty until it has some.
    open: Option<Block>,
    strike: Option<Strike>,
    /// Where the open `<rt>` starts, which holds the reading of a Japanese or Chinese word.
    reading_start: Option<usize>,
    table_start: Option<usize>,
    spans: Spans,
    /// Some cell of the open table could not be given its column.
    is_misaligned: bool,
}

/// An open element that is struck out, by its name or its style.
struct Strike {
    name: String,
    start: usize,
    /// How many elements of that name are open within it.
    nested: usize,
}

pub fn parse(text: &str, front: &FrontMatter) -> (Structure, Outline) {
    let mut parser = MarkupParser {
        text,
        structure: Structure::default(),
        outline: Outline::default(),
        visible: Visible::new(text),
        lists: 0,
        quotes: 0,
        open: None,
        strike: None,
        reading_start: None,
        table_start: None,
        spans: Spans::default(),
        is_misaligned: false,
    };
    for field in &front.fields {
        parser.visible.show(field.clone());
        parser.structure.blocks.push(Block { kind: BlockKind::Field, depth: 0, range: field.clone() });
    }
    let body = with_plain_spaces(&text[front.end..]);
    let mut annotator = Annotator::default();
    for (event, range) in Parser::new_ext(&body, OPTIONS).into_offset_iter() {
        let range = text.floor_char_boundary(front.end + range.start)
            ..text.floor_char_boundary(front.end + range.end);
        parser.visible.add(&event, range.clone());
        annotator.add(&event, range.clone());
        parser.add_to_outline(&event, range.clone());
        parser.add(event, range);
    }
    parser.close();
    parser.end_table(text.len());
    parser.structure.annotations = annotator.finish(text, front.end);
    parser.structure.declared = front.properties.iter().flat_map(Annotation::of_property).collect();
    (Structure { visible: Some(parser.visible.finish()), ..parser.structure }, parser.outline)
}

/// Keyboards and web pages slip in no-break spaces, which would undo a heading, a bullet or a tag. Two plain spaces
/// have the length of one. Those that follow other white space stay, since they would indent a line into code.
fn with_plain_spaces(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for part in text.split_inclusive('\u{A0}') {
        match part.strip_suffix('\u{A0}').filter(|before| before.ends_with(|c: char| !c.is_whitespace())) {
            Some(before) => plain.extend([before, "  "]),
            None => plain += part,
        }
    }
    plain
}

impl Strike {
    /// Whether its paragraph has ended. It may then be a `<s>` in a sentence about tags, which nothing will close.
    fn is_stale(&self, text: &str, at: usize) -> bool {
        !matches!(&*self.name, "div" | "table" | "ul" | "ol") && text[self.start..at].contains("\n\n")
    }
}

impl MarkupParser<'_> {
    fn add_to_outline(&mut self, event: &Event, range: Range<usize>) {
        match event {
            Event::Start(Tag::Heading { level, .. }) if self.lists + self.quotes == 0 => {
                self.outline.headings.push((*level, range));
            }
            Event::Start(
                Tag::Paragraph
                | Tag::Item
                | Tag::Table(_)
                | Tag::TableRow
                | Tag::CodeBlock(_)
                | Tag::HtmlBlock,
            ) => self.cut_before(range.start),
            _ => {}
        }
    }

    fn cut_before(&mut self, block_start: usize) {
        let before = self.text[..block_start].trim_end_matches([' ', '\t', '>']);
        let is_new = self.outline.cuts.last().is_none_or(|cut| cut.offset < before.len());
        if before.ends_with('\n') && is_new {
            self.outline.cuts.push(Cut { offset: before.len(), is_firm: false });
        }
    }

    fn add(&mut self, event: Event, range: Range<usize>) {
        let is_in = |kinds: &[BlockKind]| self.open.as_ref().is_some_and(|open| kinds.contains(&open.kind));
        match event {
            Event::Start(Tag::BlockQuote(_)) => self.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            Event::Start(Tag::List(_)) => self.lists += 1,
            Event::End(TagEnd::List(_)) => self.lists -= 1,
            Event::Start(Tag::Item) => self.begin(BlockKind::Item, range.start),
            Event::Start(Tag::Heading { .. }) => self.begin(BlockKind::Heading, range.start),
            Event::Start(Tag::CodeBlock(_)) => self.begin(BlockKind::Code, range.start),
            Event::Start(Tag::Table(_)) => self.begin_table(range.start),
            Event::End(TagEnd::Table) => self.end_table(range.end),
            Event::Start(tag @ (Tag::TableHead | Tag::TableRow)) => {
                self.begin(
                    if tag == Tag::TableHead { BlockKind::Header } else { BlockKind::Row },
                    range.start,
                );
                self.extend(range);
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => self.add_html(range),
            // A row in HTML goes on until its closing tag, whatever blank lines it has.
            Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock)
                if is_in(&[BlockKind::Row, BlockKind::Header]) => {}
            Event::End(
                TagEnd::Paragraph
                | TagEnd::Item
                | TagEnd::Heading(_)
                | TagEnd::CodeBlock
                | TagEnd::HtmlBlock
                | TagEnd::TableHead
                | TagEnd::TableRow,
            ) => self.close(),
            Event::Start(Tag::Strikethrough) => {
                self.extend(range.clone());
                self.strike(range);
            }
            Event::Start(Tag::Link { .. }) => {
                self.extend(range.clone());
                if self.structure.links.last().is_none_or(|last| last.end <= range.start) {
                    self.structure.links.push(range);
                }
            }
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Image { .. })
            | Event::Text(_)
            | Event::Code(_)
            | Event::TaskListMarker(_)
            | Event::FootnoteReference(_) => self.extend(range),
            _ => {}
        }
    }

    fn add_html(&mut self, range: Range<usize>) {
        let mut at = range.start;
        for found in HTML_TAG.captures_iter(&self.text[range.clone()]) {
            let tag = range.start + found.get_match().start()..range.start + found.get_match().end();
            let name = found.get(2).map(|name| name.as_str().to_ascii_lowercase());
            if let Some(name) = &name {
                self.follow_strikes(name, found[1].is_empty(), tag.clone());
                self.follow_ruby(name, found[1].is_empty(), tag.clone());
                if !STRUCTURAL.contains(&name.as_str()) {
                    continue;
                }
            }
            self.extend_unless_blank(at..tag.start);
            at = tag.end;
            let Some(name) = name else {
                self.add_comment(tag);
                continue;
            };
            self.visible.blank(tag.clone());
            match (name.as_str(), found[1].is_empty()) {
                ("table", true) => self.begin_table(tag.start),
                ("table", false) => self.end_table(tag.end),
                ("tr" | "th" | "td", _) if self.table_start.is_none() => {}
                ("tr", true) => {
                    self.cut_before(tag.start);
                    self.spans.start_row();
                    self.begin(BlockKind::Header, tag.start);
                }
                ("tr", false) => {
                    self.extend(tag);
                    self.close();
                }
                ("th" | "td", true) => {
                    // Only a row that is all header cells names the columns.
                    let row =
                        self.open.as_mut().filter(|open| open.kind == BlockKind::Header && name == "td");
                    row.into_iter().for_each(|row| row.kind = BlockKind::Row);
                    // The tag's own bytes stand for an empty cell in each place that a merged one covers.
                    let borders = 1 + self.spans.start_cell(&found[0]);
                    self.is_misaligned |= borders > tag.len();
                    tag.take(borders).for_each(|offset| self.visible.start_cell(offset));
                }
                ("th" | "td", false) | ("del" | "s" | "strike", _) => {}
                (_, true) if self.open.is_none() => self.begin(BlockKind::Heading, tag.start),
                (_, false) if self.open.as_ref().is_some_and(|open| open.kind == BlockKind::Heading) => {
                    self.close()
                }
                _ => {}
            }
        }
        self.extend_unless_blank(at..range.end);
    }

    fn follow_strikes(&mut self, name: &str, opens: bool, tag: Range<usize>) {
        let text = self.text;
        let is_striking =
            || matches!(name, "del" | "s" | "strike") || STRIKING_STYLE.is_match(&text[tag.clone()]);
        match &mut self.strike {
            Some(open) if open.name == name && !opens && open.nested == 0 => {
                let start = open.start;
                self.strike = None;
                self.strike(start..tag.end);
            }
            Some(open) if open.name == name && !opens => open.nested -= 1,
            open if opens
                && is_striking()
                && open.as_ref().is_none_or(|open| open.is_stale(text, tag.start)) =>
            {
                *open = Some(Strike { name: name.to_owned(), start: tag.start, nested: 0 });
            }
            Some(open) if open.name == name => open.nested += 1,
            _ => {}
        }
    }

    fn follow_ruby(&mut self, name: &str, opens: bool, tag: Range<usize>) {
        if !matches!(name, "ruby" | "rb" | "rt" | "rp") {
            return;
        }
        let reading = self.reading_start.take().map(|start| start..tag.end);
        self.visible.hide(
            reading.filter(|reading| !self.text[reading.clone()].contains('\n')).unwrap_or(tag.clone()),
        );
        self.reading_start = (opens && matches!(name, "rt" | "rp")).then_some(tag.start);
    }

    /// One that stands by itself is a block. One inside a sentence is left out of it.
    fn add_comment(&mut self, range: Range<usize>) {
        if self.open.is_some() {
            return self.visible.blank(range);
        }
        self.begin(BlockKind::Comment, range.start);
        self.extend(range);
        self.close();
    }

    fn begin(&mut self, kind: BlockKind, start: usize) {
        self.close();
        self.open =
            Some(Block { kind, depth: self.lists.try_into().unwrap_or(u8::MAX), range: start..start });
    }

    /// Tags alone, such as `</thead><tbody>`, are no block.
    fn extend_unless_blank(&mut self, range: Range<usize>) {
        if !self.visible.is_blank(range.clone()) {
            self.extend(range);
        }
    }

    fn extend(&mut self, range: Range<usize>) {
        let range = trimmed(self.text, range);
        if range.is_empty() {
            return;
        }
        if self.open.is_none() {
            // An escape's backslash belongs to the paragraph that it opens.
            self.begin(
                BlockKind::Paragraph,
                range.start - usize::from(self.text[..range.start].ends_with('\\')),
            );
        }
        let Some(open) = &mut self.open else { return };
        if open.kind == BlockKind::Code && open.range.is_empty() {
            open.range.start = self.text[..range.start].trim_end_matches([' ', '\t']).len();
        }
        open.range.end = open.range.end.max(range.end);
    }

    fn close(&mut self) {
        let Some(mut block) = self.open.take() else { return };
        block.range.start =
            block.range.start.max(self.structure.blocks.last().map_or(0, |last| last.range.end));
        if !block.range.is_empty() {
            self.structure.blocks.push(block);
        }
    }

    fn begin_table(&mut self, start: usize) {
        self.close();
        self.table_start.get_or_insert(start);
    }

    fn end_table(&mut self, end: usize) {
        self.close();
        let Some(start) = self.table_start.take() else { return };
        let is_misaligned = std::mem::take(&mut self.is_misaligned);
        if std::mem::take(&mut self.spans).has_merged {
            self.choose_header(start, is_misaligned);
        }
        self.structure.tables.push(start..end);
    }

    /// Among merged cells, the last header above the body names the columns. The rest name groups of columns or rows.
    fn choose_header(&mut self, table_start: usize, is_misaligned: bool) {
        let first = self.structure.blocks.partition_point(|block| block.range.start < table_start);
        let blocks = &mut self.structure.blocks[first..];
        let body = blocks.iter().position(|block| block.kind == BlockKind::Row).unwrap_or(blocks.len());
        let names_columns = |block: &Block| {
            block.kind == BlockKind::Header && self.visible.count_cells(block.range.clone()) > 1
        };
        let header = blocks[..body].iter().rposition(names_columns).filter(|_| !is_misaligned);
        for (at, block) in blocks.iter_mut().enumerate().filter(|(_, block)| block.kind == BlockKind::Header)
        {
            block.kind = match header.map(|header| at.cmp(&header)) {
                Some(Ordering::Less) => BlockKind::Paragraph,
                Some(Ordering::Equal) => BlockKind::Header,
                _ => BlockKind::Row,
            };
        }
    }

    /// Strikes that overlap become one.
    fn strike(&mut self, mut range: Range<usize>) {
        while let Some(earlier) = self.structure.struck.pop_if(|earlier| earlier.end > range.start) {
            range = earlier.start.min(range.start)..earlier.end.max(range.end);
        }
        self.structure.struck.push(range);
    }
}
