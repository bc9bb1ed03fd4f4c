//! Subtitles and transcripts in WebVTT or SubRip. Their cues break anywhere, so kb joins them into each speaker's
//! sentences, and writes those one a line: `[00:01:23] Ada: We launch in May.`

use std::sync::LazyLock;

use regex::Regex;

use super::{Extraction, broken};
use crate::remark::remark;
use crate::source::Skip;
use crate::text::{estimate_tokens, is_unspaced, sentences, single_spaced};

/// Automatic captions have no full stops. A sentence that is this long ends with a cue.
const LONGEST_SENTENCE_TOKENS: usize = 80;
/// In seconds. No sentence runs over a longer silence.
const LONGEST_PAUSE: u64 = 5;

static TIMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^\s*([0-9]+(?::[0-9]+){1,2})(?:[.,][0-9]*)?\s*--?>\s*([0-9]+(?::[0-9]+){1,2})")
});
/// WebVTT's and SubRip's tags, and the overrides that come from ASS.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)<rt>[^<]*|</?(?:[vcibu]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[0-9:.]+>|\{\\[^{}]*\}")
});
/// A voice tag, or what transcripts and subtitles write in its place: `Ada Lovelace: `, `[Ada]: `, `>> `, `- `.
static SPEAKER: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"\p{Lu}[\p{L}.'’-]*(?:[ ,_]+[\p{Lu}0-9(][\p{L}0-9.'’/()-]*){0,3}";
    let label = format!(r"\[?(?<name>{name})\]?: |(?<han>\p{{Han}}{{2,4}})(?:：|: )");
    pattern(&format!(
        r"<v(?:\.[^ >]*)? +(?<voice>[^<>]*)>|^(?:(?:>>|&gt;&gt;|-) +)?(?:{label})|^(?:>>|&gt;&gt;|-) +"
    ))
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// What one speaker says without a break.
#[derive(Default)]
struct Turn {
    speaker: String,
    text: String,
    /// Where each cue's words start in the text, and at which second.
    cues: Vec<(usize, u64)>,
    end: u64,
}

pub fn sentences_of(source: &str) -> Result<Extraction, Skip> {
    let (mut turns, mut shown) = (vec![Turn::default()], (String::new(), 0));
    let (mut timing, mut lines, mut untimed) = (None, source.lines().peekable(), 0);
    while let Some(line) = lines.next() {
        if let Some(found) = TIMING.captures(line) {
            timing = Some((seconds(&found[1]), seconds(&found[2])));
        } else if line.is_empty() || line.contains("-->") {
            untimed += usize::from(!line.is_empty());
            // SubRip's cues may have blank lines in them, and it has nothing but cues.
            timing = timing.filter(|_| !source.starts_with("WEBVTT") || !line.is_empty());
        } else if let Some((start, end)) = timing {
            let is_number =
                line.trim().parse::<u32>().is_ok() && lines.peek().is_some_and(|next| next.contains("->"));
            let words = plain(line);
            // Captions that roll up show each line again in the next cue.
            let is_repeat = words == shown.0 && start <= shown.1 && words.contains(' ');
            if !is_number && !words.is_empty() {
                if !is_repeat {
                    add_line(&mut turns, line, start, end);
                }
                shown = (words, end);
            }
        }
    }
    if !source.contains("->") && !source.starts_with("WEBVTT") {
        return Err(broken("a transcript", "it has no times"));
    }
    let text =
        turns.iter().filter(|turn| !turn.text.is_empty()).map(Turn::lines).collect::<Vec<_>>().join("\n");
    let losses = Vec::from_iter(
        (untimed > 0).then(|| remark!("the times of {untimed} of its cues, which are malformed", untimed)),
    );
    Ok(Extraction { losses, ..text.into() })
}

fn add_line(turns: &mut Vec<Turn>, line: &str, start: u64, end: u64) {
    let (mut speaker, mut at) = (None, 0);
    for change in SPEAKER.captures_iter(line) {
        add_words(turns, speaker, &line[at..change.get_match().start()], start, end);
        let name = ["voice", "name", "han"].iter().find_map(|group| change.name(group));
        (speaker, at) = (Some(plain(name.map_or("", |name| name.as_str()))), change.get_match().end());
    }
    add_words(turns, speaker, &line[at..], start, end);
}

/// Without a `speaker`, the last one goes on. One without a name is somebody else.
fn add_words(turns: &mut Vec<Turn>, speaker: Option<String>, words: &str, start: u64, end: u64) {
    let Some(last) = turns.last() else { return };
    let is_other = speaker.as_ref().is_some_and(|name| name.is_empty() || *name != last.speaker);
    if is_other || start > last.end.saturating_add(LONGEST_PAUSE) {
        turns.push(Turn { speaker: speaker.unwrap_or_else(|| last.speaker.clone()), ..Turn::default() });
    }
    let (Some(turn), words) = (turns.last_mut(), plain(words)) else { return };
    turn.end = end;
    if !words.is_empty() {
        let is_spaced =
            !(turn.text.is_empty() || words.starts_with(is_unspaced) && turn.text.ends_with(['，', '。']));
        turn.text.extend(is_spaced.then_some(' '));
        turn.cues.push((turn.text.len(), start));
        turn.text += &words;
    }
}

impl Turn {
    fn lines(&self) -> String {
        let speaker = if self.speaker.is_empty() { String::new() } else { format!("{}: ", self.speaker) };
        let mut lines = String::new();
        for sentence in sentences(&self.text) {
            let cue_at = |offset| self.cues.partition_point(|&(start, _)| start <= offset).saturating_sub(1);
            let cuts = self.cues[cue_at(sentence.start) + 1..].iter().map(|&(start, _)| start);
            let mut start = sentence.start;
            for end in cuts.take_while(|&cut| cut < sentence.end).chain([sentence.end]) {
                let words = self.text[start..end].trim();
                if end == sentence.end || estimate_tokens(words) >= LONGEST_SENTENCE_TOKENS {
                    let time = self.cues[cue_at(start)].1;
                    let (hours, minutes, seconds) = (time / 3600, time / 60 % 60, time % 60);
                    lines += &format!("[{hours:02}:{minutes:02}:{seconds:02}] {speaker}{words}\n");
                    start = end;
                }
            }
        }
        lines
    }
}

/// The time that a line of a transcript's text opens with.
pub fn time_of(line: &str) -> Option<&str> {
    let rest = line.strip_prefix('[')?;
    let time = &rest[..rest.find(|c: char| !c.is_ascii_digit() && c != ':')?];
    (time.contains(':') && rest[time.len()..].starts_with("] ")).then_some(time)
}

fn seconds(time: &str) -> u64 {
    time.split(':')
        .fold(0, |total: u64, part| total.saturating_mul(60).saturating_add(part.parse().unwrap_or(0)))
}

fn plain(words: &str) -> String {
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&nbsp;", " "), ("&lrm;", ""), ("&rlm;", "")];
    let entities =
        entities.iter().chain(&[("&quot;", "\""), ("&#39;", "'"), ("&apos;", "'"), ("&amp;", "&")]);
    let text = TAG.replace_all(words, "").into_owned();
    single_spaced(&entities.fold(text, |text, (entity, character)| text.replace(entity, character)))
}
