//! A transcript has a sentence on each line, after its time. The time cites it, and is none of its words.

use super::block::{Block, BlockKind, Structure};
use super::markup::Outline;
use super::pack::Cut;
use super::visible::Visible;
use crate::source::time_of;
use crate::text::{lines_with_ranges, trimmed};

pub fn parse(text: &str) -> (Structure, Outline) {
    let (mut structure, mut outline, mut visible) =
        (Structure::default(), Outline::default(), Visible::new(text));
    for (range, line) in lines_with_ranges(text) {
        let words =
            trimmed(text, range.start + time_of(line).map_or(0, |time| time.len() + "[] ".len())..range.end);
        if !words.is_empty() {
            outline.cuts.push(Cut { offset: range.start, is_firm: false });
            visible.show(words.clone());
            structure.blocks.push(Block { kind: BlockKind::Paragraph, depth: 0, range: words });
        }
    }
    (Structure { visible: Some(visible.finish()), ..structure }, outline)
}
