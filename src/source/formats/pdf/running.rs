//! Running headers and footers, which would otherwise match a search on every page, and the numbers of lines.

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
/// A head may be set a point larger than the text. A title is larger still.
const LARGEST_SIZE_RATIO: f32 = 1.15;
/// In points, from page to page, since a scanner takes no two sheets in alike.
const LARGEST_SHIFT: f32 = 6.0;
/// A page's number is this near to one end of its line, as in "Page 3 of 12".
const WORDS_AT_END: usize = 4;
/// In bytes. A longer line that ends with a number is the text's own.
const LONGEST_NUMBERED_LINE: usize = 50;
/// A transcript or a bill numbers some 25 lines to the page.
const FEWEST_NUMBERED_LINES: usize = 15;
/// One in this many lines of numbered text is empty or goes on with a sentence. The items of a list do not.
const LINES_PER_RUN_ON: usize = 5;
/// In words. An item of a list may start with a small letter too, but is short.
const LONGEST_ITEM: usize = 4;

/// They would stand in the middle of sentences, and make a table of the page.
pub fn remove_line_numbers(lines: &mut Vec<Line>) {
    let number = |line: &Line| line.phrases[0].markdown.parse::<u16>().ok().map(u32::from);
    let goes_on = |line: &&Line| match &line.phrases[..] {
        [_, text] => text.is_run_on() && text.markdown.split(' ').count() > LONGEST_ITEM,
        phrases => phrases.len() == 1,
    };
    for run in lines.chunk_by_mut(|a, b| number(a).is_some_and(|above| number(b) == Some(above + 1))) {
        let has_text = run.iter().any(|line| line.phrases.len() > 1);
        if has_text
            && run.len() >= FEWEST_NUMBERED_LINES
            && LINES_PER_RUN_ON * run.iter().filter(goes_on).count() >= run.len()
        {
            run.iter_mut().for_each(|line| drop(line.phrases.remove(0)));
        }
    }
    lines.retain(|line| !line.phrases.is_empty());
}

/// Leaves the first of each, so that its words can still be found, and marks what it leaves in the margins.
pub fn remove_repeats(mut pages: Vec<Option<&mut Vec<Line>>>) {
    let mut places: HashMap<String, Vec<Place>> = HashMap::new();
    for (page, lines) in pages.iter_mut().enumerate() {
        let Some(lines) = lines else { continue };
        for margin in margins(lines) {
            for &index in &margin {
                let line = &mut lines[index];
                for pattern in patterns(line, page) {
                    places.entry(pattern).or_default().push(Place { page, index, y: line.y });
                }
                if margin.len() == 1 && is_furniture(line) {
                    mark(line);
                }
            }
        }
    }
    for places in places.values_mut() {
        places.sort_by(|a, b| a.y.total_cmp(&b.y));
        for repeats in places.chunk_by(|a, b| b.y - a.y < LARGEST_SHIFT).filter(|repeats| repeats.len() > 1) {
            let first_page = repeats.iter().map(|place| place.page).min();
            for &Place { page, index, .. } in repeats {
                let Some(line) = pages[page].as_mut().map(|lines| &mut lines[index]) else { continue };
                match repeats.len() >= FEWEST_REPEATS && Some(page) != first_page {
                    true => line.phrases.clear(),
                    false => mark(line),
                }
            }
        }
    }
    pages.into_iter().flatten().for_each(|lines| lines.retain(|line| !line.phrases.is_empty()));
}

struct Place {
    page: usize,
    index: usize,
    y: f32,
}

fn mark(line: &mut Line) {
    line.phrases.iter_mut().for_each(|phrase| phrase.is_marginal = true);
}

/// Whether a lone line in a margin is a head or a foot even if no other page has it: it has a page's number at one
/// end, or parts that stand far apart. A heading, or a line of a paragraph that has strayed there, has neither.
fn is_furniture(line: &Line) -> bool {
    let (text, is_number) = (line.markdown(), |word: &str| word.parse::<u32>().is_ok());
    let mut words = text.split(' ').filter(|word| word.contains(char::is_alphanumeric));
    let is_numbered = words.clone().next_back().is_some_and(is_number) || words.next().is_some_and(is_number);
    let is_prose = text.starts_with(char::is_lowercase) || text.len() > LONGEST_NUMBERED_LINE;
    line.has_cells() || (is_numbered && !is_prose && !line.is_bold())
}

/// The first and last lines, if they stand apart and are no larger than the text, as a slide's title is.
fn margins(lines: &[Line]) -> [Vec<usize>; 2] {
    let is_gap =
        |&at: &usize| lines[at - 1].y - lines[at].y > LEAST_GAP * lines[at].size.min(lines[at - 1].size);
    let gaps = || (1..lines.len()).filter(is_gap);
    let (first, last) = (gaps().next().unwrap_or(0), gaps().next_back().unwrap_or(lines.len()));
    let (head, foot) = (first, lines.len() - last);
    // With only one gap, the longer side of it is the text.
    let top = if head <= MOST_LINES && (first < last || head <= foot) { first } else { 0 };
    let bottom = if foot <= MOST_LINES && (first < last || foot < head) { last } else { lines.len() };
    let mut sizes: Vec<_> = lines.iter().map(|line| line.size).collect();
    sizes.sort_by(f32::total_cmp);
    let text_size = sizes.get(sizes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
    let is_small = |&index: &usize| lines[index].size <= LARGEST_SIZE_RATIO * text_size;
    [0..top, bottom..lines.len()].map(|margin| margin.filter(is_small).collect())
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
    let ends =
        words.iter().enumerate().filter(|(at, _)| *at < WORDS_AT_END || at + WORDS_AT_END >= words.len());
    ends.filter_map(without_number).chain([text.clone()]).collect()
}
