//! Markdown divides at its headings, and within a section between its blocks.

use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Parser, Tag, TagEnd};

use super::front_matter::front_matter;
use super::pack::{Cut, pack, tidy};
use super::visible::{OPTIONS, Visible, without_markup};
use super::{Chunk, PROSE_TOKENS, Piece, TITLE_SEPARATOR, paragraphs, title_part};

/// Where a document's parts lie.
#[derive(Default)]
struct Outline {
    headings: Vec<(HeadingLevel, Range<usize>)>,
    cuts: Vec<Cut>,
    code_blocks: Vec<Range<usize>>,
}

pub fn pieces(text: &str, division_starts: &[usize]) -> Vec<Piece> {
    let front = front_matter(text);
    let body_start = front.end;
    // A note that is all front matter is searched as it stands.
    if body_start > 0 && text[body_start..].trim().is_empty() {
        let title = title(front.title.as_deref(), &[]);
        let titled = |(range, chunk)| (range, Chunk { title: title.clone(), ..chunk });
        return paragraphs(text, division_starts).into_iter().map(titled).collect();
    }
    let (outline, visible) = read(text, body_start);

    let mut starts: Vec<_> = outline.headings.iter().map(|(_, heading)| heading.start).collect();
    starts.extend(division_starts.iter().chain([&body_start, &text.len()]));
    starts.sort_unstable();
    starts.dedup();

    let mut pieces = Vec::new();
    let mut headings = outline.headings.iter().peekable();
    let mut trail: Vec<(HeadingLevel, String)> = Vec::new();
    let mut start = body_start;
    for &end in starts.iter().filter(|&&end| end > body_start) {
        if let Some((level, heading)) = headings.next_if(|(_, heading)| heading.start < end) {
            trail.retain(|(outer, _)| outer < level);
            trail.push((*level, title_part(&without_markup(&visible, heading.clone()))));
            // A heading with nothing under it but a subheading opens that subheading's chunk.
            let leads_on =
                headings.peek().is_some_and(|(next, _)| next > level) && !division_starts.contains(&end);
            if leads_on && text[heading.end.min(end)..end].trim().is_empty() {
                continue;
            }
        }
        let title = title(front.title.as_deref(), &trail);
        let section = visible.floor_char_boundary(start)..visible.floor_char_boundary(end);
        let cuts = &outline.cuts[outline.cuts.partition_point(|cut| cut.offset < start)..];
        let cuts = &cuts[..cuts.partition_point(|cut| cut.offset < end)];
        for range in
            pack(&visible, section, cuts, PROSE_TOKENS).into_iter().filter_map(|range| tidy(text, range))
        {
            let plain = without_markup(&visible, range.clone());
            if !plain.is_empty() {
                let is_code = outline.is_inside_code_block(&range);
                let (title, tags) = (title.clone(), front.tags.clone());
                pieces.push((range, Chunk { title, tags, plain: Some(plain), is_code, ..Chunk::default() }));
            }
        }
        start = end;
    }
    if let Some((_, first)) = pieces.first_mut() {
        first.tags += &front.rest;
    }
    pieces
}

fn read(text: &str, body_start: usize) -> (Outline, String) {
    let mut outline = Outline::default();
    let mut visible = Visible::new(text);
    let mut depth = 0;
    // Some keyboards slip a no-break space in after `#`. Two plain ones have its length.
    let body = text[body_start..].replace("#\u{A0}", "#  ");
    for (event, range) in Parser::new_ext(&body, OPTIONS).into_offset_iter() {
        let range = body_start + range.start..body_start + range.end;
        visible.add(&event, range.clone());
        match event {
            Event::Start(Tag::Heading { level, .. }) if depth == 0 => outline.headings.push((level, range)),
            Event::Start(Tag::BlockQuote(_) | Tag::List(_)) => depth += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::List(_)) => depth -= 1,
            Event::Start(
                tag @ (Tag::Paragraph
                | Tag::Item
                | Tag::Table(_)
                | Tag::TableRow
                | Tag::CodeBlock(_)
                | Tag::HtmlBlock),
            ) => {
                let before = text[..range.start].trim_end_matches([' ', '\t', '>']);
                let is_new = outline.cuts.last().is_none_or(|cut| cut.offset < before.len());
                if before.ends_with('\n') && is_new {
                    outline.cuts.push(Cut { offset: before.len(), is_firm: false });
                }
                if matches!(tag, Tag::CodeBlock(_)) {
                    outline.code_blocks.push(before.len()..range.end);
                }
            }
            _ => {}
        }
    }
    (outline, visible.finish())
}

impl Outline {
    fn is_inside_code_block(&self, range: &Range<usize>) -> bool {
        let before =
            &self.code_blocks[..self.code_blocks.partition_point(|block| block.start <= range.start)];
        before.last().is_some_and(|block| range.end <= block.end)
    }
}

fn title(document_title: Option<&str>, trail: &[(HeadingLevel, String)]) -> String {
    let mut parts: Vec<_> = document_title.map(title_part).into_iter().collect();
    parts.extend(trail.iter().map(|(_, heading)| heading.clone()).filter(|heading| !heading.is_empty()));
    parts.dedup();
    parts.join(TITLE_SEPARATOR)
}
