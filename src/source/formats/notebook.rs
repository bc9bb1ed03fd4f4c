//! Jupyter notebooks, each cell as Markdown.

use nbformat::Notebook;
use nbformat::v4::{Cell, Output};

use super::broken;
use crate::source::Skip;

/// A long output is a log, which starts with its settings and ends with its result.
const LINES_FROM_EACH_END: usize = 20;

pub fn cells(json: &str) -> Result<Vec<String>, Skip> {
    let notebook = match nbformat::parse_notebook(json).map_err(|error| broken("a notebook", error))? {
        Notebook::V4(notebook) => Ok(notebook),
        Notebook::V4QuirksMode(notebook) => Ok(notebook.repair()),
        Notebook::Legacy(notebook) => nbformat::upgrade_legacy_notebook(notebook),
        Notebook::V3(notebook) => nbformat::upgrade_v3_notebook(notebook),
        _ => Err(anyhow::anyhow!("its format is unknown")),
    };
    let notebook = notebook.map_err(|error| broken("a notebook", error))?;
    let language = notebook.metadata.language_info.map(|language| language.name).unwrap_or_default();
    let markdown = |cell: &Cell| match cell {
        Cell::Markdown { source, .. } | Cell::Raw { source, .. } => source.concat(),
        Cell::Code { source, outputs, .. } => {
            let printed: Vec<_> = outputs.iter().filter_map(output_text).collect();
            let mut lines: Vec<_> = printed.iter().flat_map(|text| text.lines()).collect();
            if lines.len() > 2 * LINES_FROM_EACH_END {
                lines.splice(LINES_FROM_EACH_END..lines.len() - LINES_FROM_EACH_END, ["…"]);
            }
            fenced(&language, &source.concat()) + &fenced("output", &lines.join("\n"))
        }
    };
    Ok(notebook.cells.iter().map(markdown).collect())
}

fn output_text(output: &Output) -> Option<String> {
    match output {
        Output::Stream { text, .. } => Some(text.0.clone()),
        Output::ExecuteResult(result) => {
            Some(serde_json::json!(result.data)["text/plain"].as_str()?.to_owned())
        }
        Output::Error(error) => Some(format!("{}: {}", error.ename, error.evalue)),
        Output::DisplayData(shown) => Some(serde_json::json!(shown.data)["text/plain"].as_str()?.to_owned()),
    }
}

fn fenced(language: &str, code: &str) -> String {
    if code.trim().is_empty() {
        return String::new();
    }
    let longest_run = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n", code.trim_end())
}
