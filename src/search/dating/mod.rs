//! When was this written? Documents, their names and git can tell. A modification time cannot, since any copy
//! or checkout changes it.

mod commit;
mod dateline;

use chrono::NaiveDate;

use crate::chunk::dating::{date_in_folders, date_in_name, date_in_properties};
use crate::chunk::{Chunk, front_matter};
use crate::collection::Corpus;
use crate::location::split_address;
use crate::source::{Document, FileType};
use crate::text::normalize;
use dateline::Datelines;

/// The date of a passage, which is the one in force at its last line. It parses the file and may run git, so it is
/// for a few files at a time.
pub fn stated_date(corpus: &Corpus, path: &str, chunk: &Chunk) -> Option<NaiveDate> {
    if FileType::of(path).is_mail() || chunk.sent.is_some() {
        return chunk.sent_on();
    }
    let document = corpus.read_document(path).ok()?;
    written_date(split_address(path).1, &document, chunk.end_line)
        .or_else(|| commit::last_commit_date(&corpus.file_on_disk(path)?))
}

/// The nearer that a date is to the line, and the more plainly it dates the text, the sooner it counts.
fn written_date(path: &str, document: &Document, line: usize) -> Option<NaiveDate> {
    let datelines = Datelines::of(path, document);
    let path = normalize(path);
    let in_front_matter = || {
        let front = document.file_type.reads_as_markdown().then(|| front_matter(&document.text))?;
        date_in_properties(front.properties.iter().map(|property| (&*property.key, &*property.value)))
    };
    (datelines.of_section_at(line))
        .or_else(in_front_matter)
        .or_else(|| datelines.of_document(line))
        .or_else(|| date_in_name(&path))
        .or_else(|| datelines.in_opening_sentences())
        .or_else(|| date_in_folders(&path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_has_the_date_that_its_document_gives_it() {
        const LOG: &str = "# Log\n\n## Kickoff\n\nDate: 2026-01-05\n\nFirst.\n\n## Review\n\n";
        for (path, text, expected) in [
            ("a.md", "# Log\n\n## 2026-01-05\n\nOld.\n\n## 2026-03-01\n\n### CRM\n\nHERE", "2026-03-01"),
            ("a.md", "# Log\n\n## 2026-01-05\n\nOld.\n\n## Ideas\n\nHERE", ""),
            ("a.md", "---\ndate: 2025-01-01\n---\n## 1.2.0 (March 1, 2026)\n\nHERE", "2026-03-01"),
            ("2024-01-01.md", "---\ndate: 2026-03-01\n---\n# Plan\n\nHERE", "2026-03-01"),
            ("a.md", "---\neffective_date: 2026-03-01\n---\n# Plan\n\nHERE", "2026-03-01"),
            ("a.md", "# Plan\n\n**Date:** Sunday, 1 March 2026\n\n## Fees\n\nHERE", "2026-03-01"),
            ("a.md", "# Plan\n\n- Updated: 2026-03-01\n- Created: 2024-01-01\n\nHERE", "2026-03-01"),
            ("a.md", "# Plan\n\n| Owner | Ada |\n|---|---|\n| Date | 2026-03-01 |\n\nHERE", "2026-03-01"),
            ("a.md", "# Plan\n\n## Status\n\nDate: 2026-03-01\n\n## Decision\n\nHERE", "2026-03-01"),
            ("a.md", "# Plan\n\nHERE\n\n_Last updated March 1, 2026_", "2026-03-01"),
            ("a.md", "# 制度\n\n生效日期：2026年3月1日\n\n## 年假\n\nHERE", "2026-03-01"),
            ("a.md", "# 制度\n\n本制度自2026年3月1日起施行。\n\n## 年假\n\nHERE", "2026-03-01"),
            ("a.md", &*format!("{LOG}Date: 2026-03-01\n\nHERE"), "2026-03-01"),
            ("a.md", &*format!("{LOG}Date: 2026-03-01\n\n## Ideas\n\nHERE"), ""),
            ("a.txt", "2026-01-05\nOld.\n\n2026-03-01\nHERE\n\n2026-04-01\nLater.", "2026-03-01"),
            ("a.txt", "From: Ada\nDate: Sun, 1 Mar 2026 09:30:00 +0000\n\nHERE", "2026-03-01"),
            (
                "a.md",
                "This amends the Agreement dated January 5, 2025, and is effective as of March 1, 2026.\n\nHERE",
                "2026-03-01",
            ),
            ("2026-03-01.md", "The new price is effective 1 June 2026.\n\nHERE", "2026-03-01"),
            ("2026-03-01 offsite/a.md", "HERE", "2026-03-01"),
            ("a.md", "# HTTP\n\n```\nDate: Sun, 1 Mar 2026 09:30:00 GMT\n```\n\nHERE", ""),
            ("a.md", "# Holidays\n\n- 1 January 2026\n\nDue date: 2026-03-01\n\nHERE", ""),
            ("a.md", "Updated the certificate on 2026-03-01.\n\nHERE", ""),
            ("a.yaml", "date: 2026-03-01\nHERE: 1", ""),
        ] {
            let document = Document::of_text(FileType::of(path), text.to_owned());
            let line = 1 + text.lines().position(|line| line.contains("HERE")).unwrap();
            let found = written_date(path, &document, line).map(|day| day.to_string());
            assert_eq!(found.unwrap_or_default(), expected, "{path}: {text}");
        }
    }
}
