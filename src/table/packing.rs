//! Tables as bytes, for the cache and for the process that runs a query: a line of JSON, then Arrow streams.

use std::io::BufRead;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Table;

pub fn pack(head: &impl Serialize, batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(head)?;
    bytes.push(b'\n');
    for batch in batches {
        let mut stream = StreamWriter::try_new(&mut bytes, batch.schema_ref())?;
        stream.write(batch)?;
        stream.finish()?;
    }
    Ok(bytes)
}

pub fn unpack<T: DeserializeOwned>(mut bytes: &[u8]) -> Result<(T, Vec<RecordBatch>)> {
    let (mut head, mut batches) = (String::new(), Vec::new());
    bytes.read_line(&mut head)?;
    while !bytes.is_empty() {
        for batch in StreamReader::try_new(&mut bytes, None)? {
            batches.push(batch?);
        }
    }
    Ok((serde_json::from_str(&head)?, batches))
}

pub fn pack_tables(tables: &[Table]) -> Result<Vec<u8>> {
    let batch = |Table { columns, rows, .. }: &Table| {
        let places: [ArrayRef; 2] = [Arc::new(rows.start_lines.clone()), Arc::new(rows.texts.clone())];
        let cells = columns.iter().flat_map(|column| {
            [Some(column.written.clone()), (!column.kind.is_text()).then(|| column.values.clone())]
        });
        RecordBatch::try_from_iter(places.into_iter().chain(cells.flatten()).map(|array| ("", array)))
    };
    pack(&tables, &tables.iter().map(batch).collect::<Result<Vec<_>, _>>()?)
}

/// The tables of one file, which may have been moved since they were packed.
pub fn unpack_tables(bytes: &[u8], path: &str) -> Result<Vec<Table>> {
    let (mut tables, batches): (Vec<Table>, _) = unpack(bytes)?;
    let mut arrays = batches.iter().flat_map(RecordBatch::columns);
    let mut next = || arrays.next().cloned().context("a column is missing");
    for Table { columns, rows, .. } in &mut tables {
        rows.start_lines = next()?.as_primitive_opt().context("the lines are no numbers")?.clone();
        rows.texts = next()?.as_string_opt().context("the rows are no text")?.clone();
        let paths = rows.files.iter_mut().map(|(path, _)| path);
        paths
            .chain(rows.header.iter_mut().map(|header| &mut header.path))
            .for_each(|own| path.clone_into(own));
        for column in columns {
            column.written = next()?;
            column.values = if column.kind.is_text() { column.written.clone() } else { next()? };
        }
    }
    Ok(tables)
}
