//! Setting quotes out as an answer: each passage's together, in the order that the file has them.

use super::piece::Piece;
use super::quote::Quote;
use crate::answer::{Citation, Segment, SegmentKind, Shape};
use crate::chunk::BlockKind;
use crate::symbol::dedented;

#[derive(Default)]
pub struct Layout {
    pub segments: Vec<Segment>,
    pub citations: Vec<Citation>,
    /// kb's own notes are in the language of the question.
    is_chinese: bool,
}

impl Layout {
    /// The section of the first quote comes first.
    pub fn of(quotes: &[Quote], is_chinese: bool) -> Self {
        let mut layout = Self { is_chinese, ..Self::default() };
        layout.add(quotes);
        layout
    }

    /// In characters.
    pub fn length(&self) -> usize {
        self.segments.iter().map(|segment| segment.written().chars().count()).sum()
    }

    pub fn note(&mut self, english: &str, chinese: &str) {
        self.segments.push(Segment::note(self.gap(), if self.is_chinese { chinese } else { english }));
    }

    /// A long table is several passages, and its rows still belong together. So do the sections of one file.
    pub fn add(&mut self, quotes: &[Quote]) {
        let mut sections: Vec<Vec<&Quote>> = Vec::new();
        for quote in quotes {
            let is_on_page = |section: &Vec<&Quote>| section[0].core.path == quote.core.path;
            match sections.iter().position(|section| is_in_section_of(quote, section[0])) {
                Some(own) => sections[own].push(quote),
                None => sections.insert(
                    sections.iter().rposition(is_on_page).map_or(sections.len(), |last| last + 1),
                    vec![quote],
                ),
            }
        }
        let mut before: Option<&Quote> = None;
        for section in sections {
            let Quote { core, heading, date, .. } = section[0];
            let has_label = before.is_some_and(|last| {
                (&last.core.path, &last.heading, &last.date) == (&core.path, heading, date)
            });
            self.add_section(&section, has_label && heading.as_deref() == Some(core.page_name()));
            before = Some(section[0]);
        }
    }

    /// A page's name stands once above all of its sections.
    fn add_section(&mut self, quotes: &[&Quote], is_under_label: bool) {
        let (mut gap, date) = (self.gap(), quotes[0].date.map(|date| date.to_string()));
        let label: Vec<_> =
            date.iter().chain(quotes.iter().find_map(|quote| quote.heading.as_ref())).cloned().collect();
        if !label.is_empty() && !is_under_label {
            self.segments.push(Segment::new(SegmentKind::Note, Shape::Heading, gap, label.join(", ")));
            gap = "\n";
        }
        let mut pieces: Vec<_> = quotes.iter().flat_map(|quote| &quote.pieces).collect();
        pieces.sort_by_cached_key(|piece| (piece.location().start_line, piece.range.start));
        pieces.dedup_by_key(|piece| (piece.location().start_line, piece.excerpt().source()));
        let has_items =
            pieces.iter().any(|piece| matches!(piece.excerpt().kind(), BlockKind::Item | BlockKind::Row));
        for run in pieces.chunk_by(|one, next| runs_on(one, next)) {
            let mut whole = run[0].clone();
            whole.range.end = run[run.len() - 1].range.end;
            let id = self.citations.len() + 1;
            self.segments.push(
                segment(&whole, gap, pieces.len() > run.len() || !label.is_empty(), has_items).citing([id]),
            );
            self.citations.push(Citation { date: date.clone(), ..whole.cite(id) });
            gap = "\n";
        }
        if let count @ 1.. = quotes[0].left_out {
            let path = &quotes[0].core.path;
            self.note(&format!("{count} more in {path}."), &format!("{path} 中另有 {count} 项。"));
        }
    }

    fn gap(&self) -> &'static str {
        if self.segments.is_empty() { "" } else { "\n\n" }
    }
}

/// Two lists under their own lines in bold are two sections, though one heading is above both.
fn is_in_section_of(quote: &Quote, other: &Quote) -> bool {
    quote.core.path == other.core.path
        && quote.core.chunk.title == other.core.chunk.title
        && quote.heading == other.heading
}

/// Whether two pieces read as one: neighbours in a block, unless a line's end parts them. Only
/// code, and sentences with a space between them, are wrapped by chance.
fn runs_on(one: &Piece, next: &Piece) -> bool {
    let excerpt = one.excerpt();
    let has_stop = excerpt.kind() == BlockKind::Code || excerpt.text().ends_with(['.', '!', '?']);
    one.gap_to(next).is_some_and(|gap| gap.trim().is_empty() && (has_stop || !gap.contains('\n')))
}

/// Where there are no items, headings are the list.
fn segment(piece: &Piece, gap: &str, has_company: bool, has_items: bool) -> Segment {
    let excerpt = piece.excerpt();
    let lead = match excerpt.bullet() {
        Some(number) if number.starts_with(|c: char| c.is_ascii_digit()) => format!("{gap}{number} "),
        Some(_) if has_company => format!("{gap}- "),
        _ if excerpt.kind() == BlockKind::Heading && !has_items => format!("{gap}- "),
        _ => gap.to_owned(),
    };
    let cells = || {
        let is_shown = |column: &usize| piece.columns.as_ref().is_none_or(|shown| shown.contains(column));
        excerpt
            .shown_cells()
            .into_iter()
            .enumerate()
            .filter(|(column, _)| is_shown(column))
            .map(|(_, cell)| cell)
            .collect()
    };
    match excerpt.kind() {
        BlockKind::Code => Segment::new(
            SegmentKind::Quote,
            Shape::Code,
            &lead,
            Vec::from_iter(dedented(&excerpt.text())).join("\n"),
        ),
        BlockKind::Header => Segment::of_cells(Shape::Header, &lead, cells()),
        BlockKind::Row => Segment::of_cells(Shape::Row, &lead, cells()),
        _ => Segment::new(SegmentKind::Quote, Shape::Text, &lead, excerpt.text()),
    }
}
