//! The tasks of all files, ticked or not, as one table.

use std::sync::Arc;

use arrow_array::BooleanArray;

use super::{Column, Kind, Table, rows};
use crate::chunk::{self, BlockKind, Chunk, Excerpt, tick};
use crate::masking::masked;
use crate::source::Document;
use crate::text::lines_with_ranges;

pub const NAME: &str = "checklists";

struct Task {
    text: String,
    is_done: bool,
    section: String,
    start_line: usize,
    end_line: usize,
}

fn tasks_in(chunk: &Chunk) -> Vec<Task> {
    let excerpts = chunk.excerpts();
    let task = |item: &[Excerpt]| {
        let (first, block) = (&item[0], item[0].block);
        let is_done = tick(&chunk.text[block.range.clone()]).filter(|_| first.kind() == BlockKind::Item)?;
        let text = item.iter().map(Excerpt::standing_text).collect::<Vec<_>>().join(" ");
        // A task that is struck out has only its box left.
        let text = text.split_once(']').map_or(&*text, |(_, task)| task).trim().to_owned();
        let place = chunk.locate("", block.range.clone());
        let (start_line, end_line) = (place.start_line, place.end_line);
        (!text.is_empty()).then(|| Task { text, is_done, section: chunk.title.clone(), start_line, end_line })
    };
    excerpts.chunk_by(|one, next| one.block.range == next.block.range).filter_map(task).collect()
}

/// Takes each file with whether its credentials are to be masked.
pub fn of(documents: impl Iterator<Item = (String, Document, bool)>) -> Option<Table> {
    let (mut tasks, mut paths, mut rows) = (Vec::new(), Vec::new(), rows::Builder::default());
    for (path, document, is_masked) in documents {
        let mut own: Vec<_> = chunk::chunks(&document).iter().flat_map(tasks_in).collect();
        for task in own.iter_mut().filter(|_| is_masked) {
            (task.text, task.section) = (masked(&task.text).into_owned(), masked(&task.section).into_owned());
        }
        let lines: Vec<_> = lines_with_ranges(&document.text).map(|(range, _)| range).collect();
        let range =
            |task: &Task| lines[task.start_line - 1].start..lines[task.end_line.min(lines.len()) - 1].end;
        rows.add_file(&path, &document, own.iter().map(range), &mut rows::LineCounter::default());
        paths.extend(std::iter::repeat_n(path, own.len()));
        tasks.extend(own);
    }
    let done = Column {
        kind: Kind::Flag,
        values: Arc::new(BooleanArray::from_iter(tasks.iter().map(|task| Some(task.is_done)))),
        ..Column::of_text("Done", tasks.iter().map(|task| if task.is_done { "yes" } else { "no" }))
    };
    let columns = vec![
        Column::of_text("Task", tasks.iter().map(|task| &*task.text)),
        done,
        Column::of_text("Section", tasks.iter().map(|task| &*task.section)),
        Column::of_text("File", paths.iter().map(String::as_str)),
    ];
    let mut rows = rows.finish(None);
    rows.header = Some(rows.quote(Some(0..1).filter(|_| !tasks.is_empty())?, ""));
    Some(Table {
        name: NAME.to_owned(),
        sheet: None,
        label: String::new(),
        columns,
        rows,
        totals: 0,
        may_end_in_total: false,
    })
}
