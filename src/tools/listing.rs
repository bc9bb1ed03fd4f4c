//! The files that a tool may go through.

use anyhow::Result;

use super::bounds::{collections, roots};
use super::{Output, narrowed_by};
use crate::collection::{Corpus, View};
use crate::search::Filter;
use crate::source::scan_under;

pub fn indexed_paths(view: &View) -> impl Iterator<Item = &str> {
    view.current_files().filter(|file| file.skip.is_none()).map(|file| file.path.as_str())
}

/// The files of the workspace and its sources that the index would take by their names, or those of the
/// collections searched. With them comes the start of a result.
pub fn files_matching(corpus: &Corpus, glob: Option<&str>) -> Result<(Vec<String>, Output)> {
    let workspace = &corpus.workspace;
    let filter = Filter::of(workspace, &narrowed_by(corpus, glob)?)?;
    let (mut paths, output): (Vec<String>, Output) = match collections(corpus)? {
        Some(view) => (indexed_paths(&view).map(str::to_owned).collect(), Output::for_view(corpus, &view)),
        None => {
            let files = scan_under(workspace, roots(workspace)?).files;
            (files.into_iter().map(|file| file.path).collect(), Output::default())
        }
    };
    paths.retain(|path| filter.matches(path));
    Ok((paths, output))
}
