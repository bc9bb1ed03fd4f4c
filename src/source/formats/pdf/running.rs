//! Running headers and footers, which would otherwise match a search on every page.

use std::collections::HashMap;

use super::lines::Line;

/// Fewer could be chance.
const FEWEST_REPEATS: usize = 3;
/// At the top, and again at the bottom.
const MOST_LINES: usize = 3;
/// How far a printed page number may be from the page's place in the file. Other numbers are content.
const LARGEST_PAGE_OFFSET: i64 = 30;
/// In ems. Space parts a header from the text, which a table's repeated header row lacks.
const LEAST_GAP: f32 = 2.0;

/// Leaves the first of each, so that its words can still be found.
pub fn remove_repeats(mut pages: Vec<Option<&mut Vec<Line>>>) {
    let mut places: HashMap<_, Vec<(usize, usize)>> = HashMap::new();
    for (page, lines) in pages.iter().enumerate() {
        let Some(lines) = lines else { continue };
        for index in in_margins(lines) {
            for pattern in patterns(&lines[index], page) {
                places.entry((lines[index].y.round() as i32, pattern)).or_default().push((page, index));
            }
        }
    }
    let repeats = places.values().filter(|places| places.len() >= FEWEST_REPEATS);
    for &(page, index) in repeats.flat_map(|places| &places[1..]) {
        pages[page].iter_mut().for_each(|lines| lines[index].phrases.clear());
    }
    pages.into_iter().flatten().for_each(|lines| lines.retain(|line| !line.phrases.is_empty()));
}

/// The first and last lines, if they stand apart and are no larger than the text, as a slide's title is.
fn in_margins(lines: &[Line]) -> Vec<usize> {
    let is_gap =
        |&at: &usize| lines[at - 1].y - lines[at].y > LEAST_GAP * lines[at].size.min(lines[at - 1].size);
    let gaps = || (1..lines.len()).filter(is_gap);
    let top = gaps().next().filter(|&at| at <= MOST_LINES).unwrap_or(0);
    let bottom =
        gaps().next_back().filter(|&at| at > top && lines.len() - at <= MOST_LINES).unwrap_or(lines.len());
    let text_size = lines.get((top + bottom) / 2).map_or(0.0, |line| line.size);
    (0..top).chain(bottom..lines.len()).filter(|&index| lines[index].size <= 1.15 * text_size).collect()
}

/// What stays the same from page to page: the line, or all of it but the page's number.
fn patterns(line: &Line, page: usize) -> Vec<String> {
    let text = line.markdown();
    let words: Vec<_> = text.split(|c: char| c.is_whitespace() || c == '/').collect();
    let without_number = |(at, word): (usize, &&str)| {
        let offset = word.trim_matches(|c: char| !c.is_ascii_digit()).parse::<i64>().ok()? - page as i64;
        (offset.abs() <= LARGEST_PAGE_OFFSET)
            .then(|| format!("{:?} {offset} {:?}", &words[..at], &words[at + 1..]))
    };
    // A page's number is near one end.
    let ends = words.iter().enumerate().filter(|(at, _)| *at < 4 || at + 4 >= words.len());
    ends.filter_map(without_number).chain([text.clone()]).collect()
}
