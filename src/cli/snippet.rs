//! The few lines of a hit that show why it matched.

use std::ops::Range;

use console::style;

use super::output::one_line;
use crate::Hit;
use crate::search::Query;

const MOST_LINES: usize = 3;
const GUTTER: usize = 8;
const WIDTH_WITHOUT_TERMINAL: usize = 120;
/// How much of a long line is kept before its first match, in characters.
const LEAD_IN: usize = 20;

struct Line<'a> {
    number: usize,
    text: &'a str,
    matches: Vec<Range<usize>>,
}

pub fn lines(query: &Query, hit: &Hit) -> Vec<String> {
    let numbered = hit.body_lines.iter();
    let mut lines: Vec<_> =
        numbered.map(|(number, text)| Line { number: *number, text, matches: query.matches(text) }).collect();
    lines.sort_by_key(|line| std::cmp::Reverse(distinct(line.text, &line.matches)));
    lines.truncate(MOST_LINES);
    lines.sort_by_key(|line| line.number);
    let width =
        console::Term::stdout().size_checked().map_or(WIDTH_WITHOUT_TERMINAL, |(_, columns)| columns.into());
    lines
        .iter()
        .map(|line| {
            format!(
                "{}  {}",
                style(format!("{:>6}", line.number)).dim(),
                render(line, width.max(40) - GUTTER)
            )
        })
        .collect()
}

fn distinct(text: &str, matches: &[Range<usize>]) -> usize {
    matches
        .iter()
        .map(|span| text[span.clone()].to_lowercase())
        .collect::<std::collections::HashSet<_>>()
        .len()
}

/// The part of the line that fits and holds the most matches, with those marked.
fn render(line: &Line, width: usize) -> String {
    let text = line.text;
    let from_here = |first: usize| {
        line.matches[first..].partition_point(|span| span.end <= line.matches[first].start + width)
    };
    let densest = (0..line.matches.len())
        .rev()
        .max_by_key(|&first| distinct(text, &line.matches[first..][..from_here(first)]));
    let anchor = densest
        .filter(|_| console::measure_text_width(text) > width)
        .map_or(0, |first| line.matches[first].start);
    let start = text[..anchor].char_indices().nth_back(LEAD_IN).map_or(0, |(at, _)| at);

    let mut marked = if start > 0 { "…".to_owned() } else { String::new() };
    let mut at = start;
    for span in line.matches.iter().filter(|span| span.start >= start) {
        marked += &one_line(&text[at..span.start]);
        marked += &style(one_line(&text[span.clone()])).yellow().bold().to_string();
        at = span.end;
    }
    marked += &one_line(&text[at..]);
    console::truncate_str(&marked, width, "…").into_owned()
}
