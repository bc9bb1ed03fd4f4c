//! What Obsidian and GitHub add to Markdown: callouts, highlights, and the size of a picture.

use std::collections::VecDeque;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Tag, TagEnd};
use regex::Regex;

use super::markdown::Placed;

static CALLOUT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\[!([\w-]+)\]([+-]?)\s*(.*)$").expect("the pattern is valid"));
static EQUALS: LazyLock<Regex> = LazyLock::new(|| Regex::new("=+").expect("the pattern is valid"));
static SIZE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(^|\|)\s*([0-9]{1,4})(?:x([0-9]{1,4}))?$").expect("the pattern is valid"));

/// A quote that opens with `[!tip] Title` is a box. With `-` or `+` after the bracket it folds, and starts shut or open.
pub fn with_callouts(events: Vec<Placed>) -> Vec<Placed> {
    let (mut ahead, mut done, mut closings) = (VecDeque::from(events), Vec::new(), Vec::new());
    while let Some((event, range)) = ahead.pop_front() {
        let markup = |html: String| (Event::InlineHtml(html.into()), range.clone());
        let opening = match (&event, ahead.front(), ahead.get(1)) {
            (
                Event::Start(Tag::BlockQuote(_)),
                Some((Event::Start(Tag::Paragraph), _)),
                Some((Event::Text(text), _)),
            ) => CALLOUT.captures(text).map(|found| found.extract::<3>().1.map(str::to_owned)),
            _ => None,
        };
        let Some([kind, fold, words]) = opening else {
            let closing = match event {
                Event::Start(Tag::BlockQuote(_)) => {
                    closings.push(None);
                    None
                }
                Event::End(TagEnd::BlockQuote(_)) => closings.pop().flatten(),
                _ => None,
            };
            done.push(closing.map(markup).unwrap_or((event, range.clone())));
            continue;
        };
        ahead.drain(..2);
        let (outer, head) = if fold.is_empty() { ("div", "p") } else { ("details", "summary") };
        let (kind, open) = (kind.to_lowercase(), if fold == "+" { " open" } else { "" });
        let rest = take_line(&mut ahead);
        let title = if words.is_empty() && rest.is_empty() { capitalised(&kind) } else { words };
        done.push(markup(format!("<{outer} data-callout=\"{kind}\"{open}><{head}>")));
        done.push((Event::Text(title.into()), range.clone()));
        done.extend(rest);
        done.push(markup(format!("</{head}>")));
        if ahead.pop_front().is_some_and(|(ending, _)| ending != Event::End(TagEnd::Paragraph)) {
            done.push((Event::Start(Tag::Paragraph), range.clone()));
        }
        closings.push(Some(format!("</{outer}>")));
    }
    done
}

/// Up to the line break or the paragraph's end, which it leaves.
fn take_line<'a>(ahead: &mut VecDeque<Placed<'a>>) -> Vec<Placed<'a>> {
    let mut depth = 0;
    let length = ahead.iter().take_while(|(event, _)| {
        depth += nesting(event);
        depth > 0 || (depth == 0 && !matches!(event, Event::SoftBreak | Event::HardBreak))
    });
    let length = length.count();
    ahead.drain(..length).collect()
}

fn nesting(event: &Event) -> isize {
    isize::from(matches!(event, Event::Start(_))) - isize::from(matches!(event, Event::End(_)))
}

fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// `==these words==` are marked, if both signs are in the same block or span and each touches the words.
pub fn with_highlights(events: Vec<Placed>) -> Vec<Placed> {
    let mut done: Vec<Placed> = Vec::new();
    // For each element that is open, the position of its sign that waits for a second.
    let mut waiting = vec![None::<usize>];
    let mut is_in_code = false;
    for (event, range) in events {
        match &event {
            Event::Start(tag) => {
                is_in_code = matches!(tag, Tag::CodeBlock(_) | Tag::HtmlBlock);
                waiting.push(None);
            }
            Event::End(_) => {
                is_in_code = false;
                waiting.pop();
            }
            _ => {}
        }
        let (Event::Text(text), Some(opener), false) = (&event, waiting.last_mut(), is_in_code) else {
            done.push((event, range));
            continue;
        };
        let words = |text: &str| (Event::Text(text.to_owned().into()), range.clone());
        let mut taken = 0;
        for sign in EQUALS.find_iter(text).filter(|sign| sign.len() == 2) {
            done.push(words(&text[taken..sign.start()]));
            taken = sign.end();
            match opener.take_if(|_| !text[..sign.start()].ends_with(char::is_whitespace)) {
                Some(at) => {
                    done[at].0 = Event::InlineHtml("<mark>".into());
                    done.push((Event::InlineHtml("</mark>".into()), range.clone()));
                }
                None => {
                    if !text[taken..].starts_with(char::is_whitespace) {
                        *opener = Some(done.len());
                    }
                    done.push(words("=="));
                }
            }
        }
        done.push(words(&text[taken..]));
    }
    done.retain(|(event, _)| !matches!(event, Event::Text(text) if text.is_empty()));
    done
}

/// A picture's label without its size, and that as attributes: `chart|300x200`, or in a wikilink just `300`.
pub fn split_size(label: &str, is_wikilink: bool) -> (&str, String) {
    let Some(size) = SIZE.captures(label).filter(|size| is_wikilink || !size[1].is_empty()) else {
        return (label, String::new());
    };
    let height = size.get(3).map(|height| format!(" height=\"{}\"", height.as_str())).unwrap_or_default();
    (&label[..size.get_match().start()], format!(" width=\"{}\"{height}", &size[2]))
}
