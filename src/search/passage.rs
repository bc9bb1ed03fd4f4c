//! The lines of an indexed file that a user names, as hits and citations name them.

use anyhow::{Result, anyhow, bail, ensure};

use super::Hit;
use crate::chunk::{TITLE_SEPARATOR, outline};
use crate::collection::{Corpus, View};
use crate::location::Location;
use crate::source::Division;
use crate::text::{counted, lines_with_ranges};

pub struct Passage {
    /// Its title is the headings or definitions that hold all of it.
    pub hit: Hit,
    /// The later pages, cells, slides or sheets that it runs on to, each with its first line.
    pub divisions: Vec<(usize, Division)>,
}

/// The path of the one indexed file that this names, as kb shows it. Nothing if it names no file or folder.
pub fn indexed_file(corpus: &Corpus, view: &View, path: &str) -> Result<Option<String>> {
    let files = view.files_at(&corpus.workspace, path);
    let own = files.iter().filter(|(_, is_own)| *is_own);
    match own.map(|(position, _)| &*view.snapshot.catalog.files[*position].path).collect::<Vec<_>>()[..] {
        [] if files.is_empty() => Ok(None),
        [] => bail!("{path} is a folder; `kb outline` lists the files in one"),
        [only] => Ok(Some(only.to_owned())),
        ref several => bail!("several collections have {path}; name one: {}", several.join(", ")),
    }
}

/// Reads an [`indexed_file`] as it is now. Lines past its end are left out, as long as the first is not.
pub fn read(corpus: &Corpus, view: &View, wanted: &Location) -> Result<Passage> {
    let Location { path, start_line, .. } = wanted;
    ensure!(
        (1..=wanted.end_line).contains(start_line),
        "{wanted} names no lines; they count from 1, and the first comes first, as in {path}:12-19"
    );
    let document = corpus.read_document(path).map_err(|skip| anyhow!("{path} {skip}"))?;
    let total = document.text.lines().count();
    ensure!(*start_line <= total, "line {start_line} is past the end: {path} has {}", counted(total, "line"));
    let end_line = wanted.end_line.min(total);

    let lines = lines_with_ranges(&document.text).zip(1..).take(end_line).skip(start_line - 1);
    let mut divisions: Vec<_> =
        lines.map(|((range, _), line)| (line, document.division_at(range.start))).collect();
    divisions.dedup_by(|(_, later), (_, first)| first.runs_on_to(later));
    let location = Location { end_line, division: divisions.remove(0).1, ..wanted.clone() };

    let mut around = outline(&document);
    around.retain(|one| one.start_line <= *start_line && end_line <= one.end_line);
    let title = Vec::from_iter(around.into_iter().map(|one| one.title)).join(TITLE_SEPARATOR);
    let hit = Hit::at(&location, &title, location.lines_in(&document.text));
    Ok(Passage { hit: Hit { snapshot: view.editions().of(path), ..hit }, divisions })
}
