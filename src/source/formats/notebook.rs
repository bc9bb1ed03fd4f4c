//! Jupyter notebooks, each cell as Markdown.

use nbformat::Notebook;
use nbformat::v4::{Cell, Output};
use serde_json::{Value, json};

use super::{Parts, broken};
use crate::source::Skip;

/// A long output is a log, which starts with its settings and ends with its result.
const LINES_FROM_EACH_END: usize = 20;
const NEWEST_MINOR: u64 = 5;

pub fn cells(json: &str) -> Result<Parts, Skip> {
    let mut json: Value = serde_json::from_str(json).map_err(|error| broken("a notebook", error))?;
    let language = json["metadata"]["language_info"]["name"].as_str().unwrap_or_default().to_owned();
    drop_metadata(&mut json);
    let notebook =
        match nbformat::parse_notebook(&json.to_string()).map_err(|error| broken("a notebook", error))? {
            Notebook::V4(notebook) => Ok(notebook),
            Notebook::V4QuirksMode(notebook) => Ok(notebook.repair()),
            Notebook::Legacy(notebook) => nbformat::upgrade_legacy_notebook(notebook),
            Notebook::V3(notebook) => nbformat::upgrade_v3_notebook(notebook),
            _ => Err(anyhow::anyhow!("its format is unknown")),
        };
    let notebook = notebook.map_err(|error| broken("a notebook", error))?;
    let markdown = |cell: &Cell| match cell {
        Cell::Markdown { source, .. } | Cell::Raw { source, .. } => source.concat(),
        Cell::Code { source, outputs, .. } => {
            let printed: Vec<_> = outputs.iter().filter_map(output_text).collect();
            let mut lines: Vec<_> = printed.iter().flat_map(|text| text.lines()).collect();
            if lines.len() > 2 * LINES_FROM_EACH_END {
                lines.splice(LINES_FROM_EACH_END..lines.len() - LINES_FROM_EACH_END, ["…"]);
            }
            fenced(&language, &source.concat())
                + &fenced("output", &console::strip_ansi_codes(&lines.join("\n")))
        }
    };
    Ok(notebook.cells.iter().map(markdown).map(Some).collect())
}

/// Editors fill metadata as they please, and the parser would refuse a notebook for it.
fn drop_metadata(notebook: &mut Value) {
    let clear = |owner: &mut Value| owner.get_mut("metadata").map(|metadata| *metadata = json!({}));
    clear(notebook);
    for cell in notebook.get_mut("cells").and_then(Value::as_array_mut).into_iter().flatten() {
        clear(cell);
    }
    // A later minor version only adds to the format.
    if let Some(minor) =
        notebook.get_mut("nbformat_minor").filter(|minor| minor.as_u64() > Some(NEWEST_MINOR))
    {
        *minor = NEWEST_MINOR.into();
    }
}

fn output_text(output: &Output) -> Option<String> {
    let data = match output {
        Output::Stream { text, .. } => return Some(text.0.clone()),
        Output::Error(error) => return Some(format!("{}: {}", error.ename, error.evalue)),
        Output::ExecuteResult(result) => json!(result.data),
        Output::DisplayData(shown) => json!(shown.data),
    };
    // Beside Markdown, the plain text is only the name of an object.
    data["text/markdown"].as_str().or(data["text/plain"].as_str()).map(str::to_owned)
}

fn fenced(language: &str, code: &str) -> String {
    if code.trim().is_empty() {
        return String::new();
    }
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", code.trim_end())
}
