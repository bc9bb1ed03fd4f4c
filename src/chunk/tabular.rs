//! Whether a chunk has rows or tasks. The index notes that, so that tables are found without reading every file.

use super::{BlockKind, Chunk};

pub const TABLE_TERM: &str = "has:table";
pub const TASK_TERM: &str = "has:task";
/// The first [`super::VERSION`] that gave chunks these terms.
pub const FIRST_WITH_TABULAR_TERMS: u32 = 6;

/// Whether the item that starts so is ticked, if it has a box.
pub fn tick(item: &str) -> Option<bool> {
    split_box(item.split_once([' ', '\t'])?.1.trim_start()).map(|(is_ticked, _)| is_ticked)
}

/// Whether the box that opens a text is ticked, and what follows it. Obsidian's `[/]` is begun, and its `[-]` dropped.
pub(super) fn split_box(text: &str) -> Option<(bool, &str)> {
    match text.split_at_checked(3)? {
        ("[ ]" | "[/]", task) => Some((false, task)),
        ("[x]" | "[X]", task) => Some((true, task)),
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
