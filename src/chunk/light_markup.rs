//! The headings, code, comments, lists and tables of reStructuredText, AsciiDoc and Org. They then divide as
//! Markdown does. Markup within a line stays as it is written, but for Org's struck text.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::HeadingLevel;
use regex::Regex;

use super::annotation::Annotation;
use super::block::{Block, BlockKind, Structure, bullet};
use super::light_table::{self, Table};
use super::markup::Outline;
use super::pack::Cut;
use super::visible::Visible;
use crate::source::MarkupSyntax;
use crate::text::{lines_with_ranges, trimmed};

/// What starts on a line. Each `length` is in lines, and each range of lines counts from that one.
enum Element<'a> {
    Heading {
        level: usize,
        title: &'a str,
        length: usize,
    },
    /// Code or a comment, in which nothing is markup.
    Verbatim {
        kind: BlockKind,
        body: Range<usize>,
        length: usize,
    },
    Table(Table<'a>),
    /// A line that a reader does not see.
    Markup,
    /// A line of prose, from where a reader sees it.
    Text(&'a str),
}

pub fn parse(text: &str, syntax: MarkupSyntax) -> (Structure, Outline) {
    let lines: Vec<_> = lines_with_ranges(text).map(|(_, line)| line.trim_end()).collect();
    let place = |part: &str| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    };
    let (mut structure, mut outline, mut visible) =
        (Structure::default(), Outline::default(), Visible::new(text));
    let (mut at, mut adornments) = (0, Vec::new());
    // The kind of the block that the next line may continue.
    let mut open = None;
    while let Some(&line) = lines.get(at) {
        let span =
            |part: Range<usize>| place(lines[at + part.start]).start..place(lines[at + part.end - 1]).end;
        let element = match syntax {
            _ if line.is_empty() => Element::Markup,
            MarkupSyntax::ReStructuredText => restructured_text(&lines, at, &mut adornments),
            MarkupSyntax::AsciiDoc => ascii_doc(&lines, at),
            MarkupSyntax::Org => org(&lines[at..]),
        };
        let mut add = |kind, range: Range<usize>| {
            let depth = u8::from(kind == BlockKind::Item);
            // Code is cut before its fence, and a row before its own line.
            let above = text[..range.start].trim_end_matches([' ', '*', '-']);
            let offset = if kind == BlockKind::Row { above.len() } else { place(line).start };
            let is_new = outline.cuts.last().is_none_or(|last| last.offset < offset);
            if is_new && (kind != BlockKind::Row || above.ends_with('\n')) {
                outline.cuts.push(Cut { offset, is_firm: false });
            }
            structure.blocks.push(Block { kind, depth, range });
        };
        let before = open.take();
        at += match element {
            Element::Heading { level, title, length } => {
                match syntax == MarkupSyntax::Org && is_org_statement(&lines[at..]) {
                    true => add(BlockKind::Paragraph, place(title)),
                    false => add(BlockKind::Heading, span(0..length)),
                }
                visible.show(place(title));
                outline
                    .headings
                    .push((HeadingLevel::try_from(level).unwrap_or(HeadingLevel::H6), span(0..length)));
                length
            }
            Element::Verbatim { kind, body, length } => {
                if lines[at..][body.clone()].iter().any(|line| !line.is_empty()) {
                    let body = span(body);
                    add(kind, body.start..trimmed(text, body.clone()).end);
                    visible.show(body);
                }
                length
            }
            Element::Table(Table { rows, has_header, length }) => {
                // A directive may give its table a caption.
                if let Some((_, caption)) =
                    line.split_once(".. list-table:: ").filter(|(before, _)| before.trim().is_empty())
                {
                    add(BlockKind::Paragraph, place(caption));
                    visible.show(place(caption));
                }
                for (index, row) in rows.iter().enumerate() {
                    let range = place(row.first).start..place(row.last).end;
                    let kind = if index == 0 && has_header { BlockKind::Header } else { BlockKind::Row };
                    add(kind, range.clone());
                    visible.show(range);
                    row.borders.iter().chain(&row.closing).for_each(|border| visible.hide(place(border)));
                    row.borders.iter().for_each(|border| visible.start_cell(place(border).start));
                }
                let ends = rows.first().zip(rows.last());
                structure
                    .tables
                    .extend(ends.map(|(top, bottom)| place(top.first).start..place(bottom.last).end));
                length
            }
            Element::Markup => 1,
            Element::Text(seen) => {
                let marker =
                    bullet(seen).or_else(|| nested_bullet(seen).filter(|_| syntax == MarkupSyntax::AsciiDoc));
                visible.show(marker.map_or(place(seen).start, |marker| place(marker).end)..place(seen).end);
                let kind = if marker.is_some() { BlockKind::Item } else { BlockKind::Paragraph };
                if marker.is_some() || before.is_none() {
                    add(kind, place(line.trim_start()));
                } else if let Some(block) = structure.blocks.last_mut() {
                    block.range.end = place(line).end;
                }
                if syntax == MarkupSyntax::Org {
                    for struck in org_strikes(seen).map(place) {
                        [struck.start, struck.end - 1].into_iter().for_each(|at| visible.hide(at..at + 1));
                        structure.struck.push(struck);
                    }
                }
                open = Some(kind);
                1
            }
        };
    }
    if syntax == MarkupSyntax::Org {
        let tags = lines.iter().flat_map(|line| org_tags(line));
        structure.annotations = tags.map(|tag| (place(tag).start, Annotation::Tag(tag.to_owned()))).collect();
    }
    (Structure { visible: Some(visible.finish()), ..structure }, outline)
}

/// A heading's level is that at which its style of `adornments` first appeared.
fn restructured_text<'a>(all: &[&'a str], at: usize, adornments: &mut Vec<(char, usize)>) -> Element<'a> {
    let (before, lines) = all.split_at(at);
    let adorns = |rule: &str, title: &str| {
        ruled_with(rule)
            .filter(|_| rule.len() >= title.trim().chars().count().clamp(2, 4) && !title.is_empty())
    };
    let heading = match *lines {
        [over, title, under, ..] if over == under && ruled_with(over).is_some() => {
            adorns(under, title).map(|mark| (mark, title, 3))
        }
        [title, under, ..] if indentation(title) == 0 => adorns(under, title).map(|mark| (mark, title, 2)),
        _ => None,
    };
    let is_in_paragraph = before.last().is_some_and(|line| !line.is_empty() && ruled_with(line).is_none());
    if let Some((mark, title, length)) = heading.filter(|_| !is_in_paragraph) {
        let level = adornments.iter().position(|&style| style == (mark, length)).unwrap_or_else(|| {
            adornments.push((mark, length));
            adornments.len() - 1
        });
        return Element::Heading { level: level + 1, title, length };
    }

    let indented_beyond = |outer: &str, lines: &[&str]| {
        let outer = indentation(outer);
        lines.iter().take_while(|line| line.is_empty() || indentation(line) > outer).count()
    };
    let line = lines[0].trim_start();
    if let Some(lead_in) = before.iter().rfind(|line| !line.is_empty())
        && lead_in.ends_with("::")
        && !lead_in.trim_start().starts_with(".. ")
        && let length @ 1.. = indented_beyond(lead_in, lines)
    {
        return Element::Verbatim { kind: BlockKind::Code, body: 0..length, length };
    }
    // A grid that was no table is not scanned again from each of its rules.
    let is_of_grid = |line: &str| line.trim_start().starts_with(['+', '|']);
    let is_in_grid = matches!(*before, [.., above, last] if is_of_grid(above) && is_of_grid(last));
    if !is_in_paragraph
        && !is_in_grid
        && let Some(table) = light_table::restructured_text(lines)
    {
        return Element::Table(table);
    }
    let Some(explicit) = line.strip_prefix(".. ").or((line == "..").then_some(line)) else {
        return if ruled_with(line).is_some() { Element::Markup } else { Element::Text(line) };
    };
    let length = || 1 + indented_beyond(lines[0], &lines[1..]);
    match explicit.split_once("::") {
        Some(("code" | "code-block" | "sourcecode", _)) => {
            let length = length();
            let is_option = |line: &&&str| line.trim_start().starts_with(':');
            let options = lines[1..length].iter().take_while(is_option).count();
            let blank = lines[1 + options..length].iter().take_while(|line| line.is_empty()).count();
            Element::Verbatim { kind: BlockKind::Code, body: 1 + options + blank..length, length }
        }
        _ if explicit.starts_with('_') => Element::Markup,
        Some(_) => Element::Text(explicit),
        None if explicit.starts_with('[') => Element::Text(explicit),
        None => Element::Verbatim { kind: BlockKind::Comment, body: 0..length(), length: length() },
    }
}

fn ascii_doc<'a>(all: &[&'a str], at: usize) -> Element<'a> {
    let (before, lines) = all.split_at(at);
    let line = lines[0];
    // A title and a block's attributes may stand above it in either order.
    let above = before.iter().rev().take(2).take_while(|line| !line.is_empty());
    let attributes = above.copied().find(|line| line.starts_with('['));
    if let Some(table) = light_table::ascii_doc(attributes.unwrap_or_default(), lines) {
        return Element::Table(table);
    }
    if before.last().is_none_or(|line| line.is_empty() || is_attribute_list(line))
        && let Some(heading) = underlined_heading(lines)
    {
        return heading;
    }
    let closes = |other: &str| other == line;
    match ruled_with(line).filter(|_| line.len() >= 4) {
        Some('-' | '.') => delimited(BlockKind::Code, lines, closes),
        Some('/') => delimited(BlockKind::Comment, lines, closes),
        Some(_) => Element::Markup,
        None if line.starts_with("```") => delimited(BlockKind::Code, lines, |line| line == "```"),
        None if line.starts_with("//") => {
            Element::Verbatim { kind: BlockKind::Comment, body: 0..1, length: 1 }
        }
        None if is_attribute_list(line) || matches!(line, "|===" | "+" | "--") => Element::Markup,
        None => prefixed_heading(line, '=').unwrap_or(Element::Text(line)),
    }
}

/// The older form, which git's manuals use. Its rule is as long as its title, and opens no block.
fn underlined_heading<'a>(lines: &[&'a str]) -> Option<Element<'a>> {
    let &[title, rule, ..] = lines else { return None };
    let level = 1 + "=-~^+".find(ruled_with(rule)?)?;
    let fits = title.starts_with(char::is_alphanumeric) && title.chars().count().abs_diff(rule.len()) <= 1;
    (fits && rule.len() > 2).then_some(Element::Heading { level, title, length: 2 })
}

/// `[source,rust]` or `[[anchor]]`. `[WARNING]` says something.
fn is_attribute_list(line: &str) -> bool {
    line.starts_with('[') && line.ends_with(']') && line.contains(char::is_lowercase) && !line.contains("] ")
}

/// AsciiDoc's `**` and `.`.
fn nested_bullet(line: &str) -> Option<&str> {
    line.split_once(' ')
        .map(|(marker, _)| marker)
        .filter(|marker| matches!(ruled_with(marker), Some('*' | '.')))
}

fn org<'a>(lines: &[&'a str]) -> Element<'a> {
    let line = lines[0].trim_start();
    let after = |line: &'a str, keyword: &str| {
        let (start, rest) = line.trim_start().split_at_checked(keyword.len())?;
        start.eq_ignore_ascii_case(keyword).then_some(rest)
    };
    let has = |keyword| after(line, keyword).is_some();
    let closes = |line| after(line, "#+end_").is_some();
    match prefixed_heading(lines[0], '*') {
        Some(Element::Heading { level, title, .. }) if title.split(' ').next() == Some("COMMENT") => {
            let ends_it = |line: &str| matches!(prefixed_heading(line, '*'), Some(Element::Heading { level: next, .. }) if next <= level);
            let length = 1 + lines[1..].iter().take_while(|line| !ends_it(line)).count();
            Element::Verbatim { kind: BlockKind::Comment, body: 0..length, length }
        }
        // The document's title is the level above the first.
        Some(Element::Heading { level, title, length }) => {
            Element::Heading { level: level + 1, title, length }
        }
        _ if let Some(title) = after(line, "#+title:") => Element::Heading { level: 1, title, length: 1 },
        _ if has("#+begin_src") || has("#+begin_example") => delimited(BlockKind::Code, lines, closes),
        _ if let Some(table) = light_table::org(lines) => Element::Table(table),
        _ if has("#+begin_comment") => delimited(BlockKind::Comment, lines, closes),
        _ if has("#+begin_") || has("#+end_") || has(":properties:") || has(":end:") => Element::Markup,
        _ if has("# ") => Element::Verbatim { kind: BlockKind::Comment, body: 0..1, length: 1 },
        _ => Element::Text(line.strip_prefix("#+").unwrap_or(line)),
    }
}

/// `+Struck text+`, with its signs.
fn org_strikes(line: &str) -> impl Iterator<Item = &str> {
    static STRUCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|[\s(])(\+[^\s+](?:[^+]*[^\s+])?\+)(?:$|[\s.,;:!?)])").expect("the pattern is valid")
    });
    STRUCK.captures_iter(line).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// In an outline, a heading may be all that an entry says: it is a task, or has nothing but dates and drawers under it.
fn is_org_statement(lines: &[&str]) -> bool {
    let Some(Element::Heading { level, title, .. }) = prefixed_heading(lines[0], '*') else { return false };
    let is_task = |word| matches!(word, "TODO" | "NEXT" | "WAITING" | "DONE" | "CANCELLED" | "CANCELED");
    let is_metadata = |line: &str| {
        line.is_empty()
            || [":", "DEADLINE:", "SCHEDULED:", "CLOSED:", "CLOCK:", "<"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let next = lines[1..].iter().find(|line| !is_metadata(line.trim_start()));
    let ends_it = |line: &&str| matches!(prefixed_heading(line, '*'), Some(Element::Heading { level: next, .. }) if next <= level);
    title.split(' ').next().is_some_and(is_task) || next.is_none_or(ends_it)
}

/// The `:home:urgent:` that ends a heading, or that `#+FILETAGS:` gives.
fn org_tags(line: &str) -> impl Iterator<Item = &str> {
    let is_for_file = line.get(..11).is_some_and(|start| start.eq_ignore_ascii_case("#+filetags:"));
    let tags = match line.rsplit_once([' ', '\t']) {
        _ if is_for_file => &line[11..],
        Some((_, last))
            if prefixed_heading(line, '*').is_some() && last.starts_with(':') && last.ends_with(':') =>
        {
            last
        }
        _ => "",
    };
    tags.split([':', ' ']).filter(|tag| !tag.is_empty())
}

/// `== Title` or `** Title`.
fn prefixed_heading(line: &str, mark: char) -> Option<Element<'_>> {
    let (marks, title) = line.split_once(' ')?;
    (ruled_with(marks) == Some(mark)).then_some(Element::Heading { level: marks.len(), title, length: 1 })
}

/// A block that is never closed runs to the end, as in Markdown.
fn delimited<'a>(kind: BlockKind, lines: &[&'a str], closes: impl Fn(&'a str) -> bool) -> Element<'a> {
    let end = 1 + lines[1..].iter().take_while(|line| !closes(line)).count();
    Element::Verbatim { kind, body: 1..end, length: lines.len().min(end + 1) }
}

/// The one mark of punctuation that the line repeats.
fn ruled_with(line: &str) -> Option<char> {
    line.chars().next().filter(|&mark| mark.is_ascii_punctuation() && line.chars().all(|c| c == mark))
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}
