//! Markdown divides at its headings, and within a section between its blocks.

use std::ops::Range;

use pulldown_cmark::HeadingLevel;

use super::block::Structure;
use super::front_matter::FrontMatter;
use super::markup::Outline;
use super::pack::{Cut, pack, tidy};
use super::visible::without_markup;
use super::{Names, PROSE_TOKENS, Piece, TITLE_SEPARATOR, title_part};

pub fn pieces(
    text: &str,
    division_starts: &[usize],
    front: &FrontMatter,
    structure: &Structure,
    outline: &Outline,
) -> Vec<Piece> {
    let visible = structure.visible.as_deref().unwrap_or(text);
    let plain = |range: Range<usize>| without_markup(visible.get(range).unwrap_or_default(), ' ');
    let (mut pieces, labels) = (Vec::new(), front.labels());
    let mut add_section = |section: Range<usize>, cuts: &[Cut], title: String| {
        let section = visible.floor_char_boundary(section.start)..visible.floor_char_boundary(section.end);
        let ranges =
            pack(visible, section, cuts, PROSE_TOKENS).into_iter().filter_map(|range| tidy(text, range));
        let names = || Names { title: title.clone(), tags: labels.clone(), ..Names::default() };
        pieces.extend(
            ranges.filter(|range| !plain(range.clone()).trim().is_empty()).map(|range| (range, names())),
        );
    };
    let cuts: Vec<_> = front.fields.iter().map(|field| Cut { offset: field.start, is_firm: false }).collect();
    if let Some((first, last)) = front.fields.first().zip(front.fields.last()) {
        // Front matter without a title is about what the first heading names.
        let heading = outline.headings.first().map(|(_, heading)| plain(heading.clone()));
        add_section(first.start..last.end, &cuts, title(front.title().or(heading.as_deref()), &[]));
    }

    let body_start = front.end;
    let mut starts: Vec<_> = outline.headings.iter().map(|(_, heading)| heading.start).collect();
    starts.extend(division_starts.iter().chain([&body_start, &text.len()]));
    starts.sort_unstable();
    starts.dedup();

    let mut headings = outline.headings.iter().peekable();
    let mut trail: Vec<(HeadingLevel, String)> = Vec::new();
    let mut start = body_start;
    for &end in starts.iter().filter(|&&end| end > body_start) {
        if let Some((level, heading)) = headings.next_if(|(_, heading)| heading.start < end) {
            trail.retain(|(outer, _)| outer < level);
            trail.push((*level, title_part(&plain(heading.clone()))));
            // A heading with nothing under it but a subheading opens that subheading's chunk.
            let leads_on =
                headings.peek().is_some_and(|(next, _)| next > level) && !division_starts.contains(&end);
            if leads_on && text[heading.end.min(end)..end].trim().is_empty() {
                continue;
            }
        }
        let cuts = &outline.cuts[outline.cuts.partition_point(|cut| cut.offset < start)..];
        let cuts = &cuts[..cuts.partition_point(|cut| cut.offset < end)];
        add_section(start..end, cuts, title(front.title(), &trail));
        start = end;
    }
    pieces
}

fn title(document_title: Option<&str>, trail: &[(HeadingLevel, String)]) -> String {
    let mut parts: Vec<_> = document_title.map(title_part).into_iter().collect();
    parts.extend(trail.iter().map(|(_, heading)| heading.clone()).filter(|heading| !heading.is_empty()));
    parts.dedup();
    parts.join(TITLE_SEPARATOR)
}
