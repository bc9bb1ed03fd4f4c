//! Whether a chunk has rows or tasks. The index notes that, so that tables are found without reading every file.

use super::{BlockKind, Chunk};

pub const TABLE_TERM: &str = "has:table";
pub const TASK_TERM: &str = "has:task";
/// The first [`super::VERSION`] that gave chunks these terms.
pub const FIRST_WITH_TABULAR_TERMS: u32 = 6;

/// Whether the item that starts so is ticked, if it has a box. Obsidian's `[/]` is begun, and its `[-]` dropped.
pub fn tick(item: &str) -> Option<bool> {
    match item.split_once([' ', '\t'])?.1.trim_start().get(..3)? {
        "[ ]" | "[/]" => Some(false),
        "[x]" | "[X]" => Some(true),
        _ => None,
    }
}

impl Chunk {
    pub fn has_rows(&self) -> bool {
        self.blocks.iter().any(|block| block.kind == BlockKind::Row)
    }

    pub fn tabular_terms(&self) -> impl Iterator<Item = &'static str> {
        let mut items = self.blocks.iter().filter(|block| block.kind == BlockKind::Item);
        let has_task = items.any(|item| tick(&self.text[item.range.clone()]).is_some());
        self.has_rows().then_some(TABLE_TERM).into_iter().chain(has_task.then_some(TASK_TERM))
    }
}
