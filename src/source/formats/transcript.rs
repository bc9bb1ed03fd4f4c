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
/// In seconds. Captions that roll up keep a line for an instant, in a cue that nobody could read.
const INSTANT: f64 = 0.05;

static TIMING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\s*([0-9]+(?::[0-9]+){1,2})(?:[.,]([0-9]*))?\s*--?>\s*([0-9]+(?::[0-9]+){1,2})(?:[.,]([0-9]*))?",
    )
});
/// WebVTT's and SubRip's tags, and the overrides that come from ASS.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)<rt>[^<]*|</?(?:[vcibu]|font|lang|ruby|rt)(?:[ .][^<>]*)?>|<[0-9:.]+>|\{\\[^{}]*\}")
});
/// The tags that open a line, and a dash that stands right before a word.
static OPENING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:<[ibu]>|<font[^<>]*>|\{\\[^{}]*\})*(?:(-)(\p{L}))?"));
/// Among other words, a name must look like one: `Ada Lovelace: `, `[Ada]: `.
static SPEAKER: LazyLock<Regex> =
    LazyLock::new(|| speaker(r"\p{Lu}[\p{L}.'’-]*(?:[ ,_]+[\p{Lu}0-9(][\p{L}0-9.'’/()-]*){0,3}"));
/// A meeting's program labels each cue with whatever its speaker is called there, such as `bob.ray` or a number.
static ANY_SPEAKER: LazyLock<Regex> = LazyLock::new(|| speaker(r"[^:<>\[\]!?]{1,60}"));

/// A voice tag, or what transcripts and subtitles write in its place: a `name` and a colon, `>> ` or `- `.
fn speaker(name: &str) -> Regex {
    let label = format!(r"\[?(?<name>{name})\]?: |(?<han>\p{{Han}}{{2,4}}(?: ?[0-9]{{1,2}})?)(?:：|: )");
    pattern(&format!(
        r"<v(?:\.[^ >]*)? +(?<voice>[^<>]*)>|^(?:(?:>>|&gt;&gt;|-) +)?(?:{label})|^(?:>>|&gt;&gt;|-) +"
    ))
}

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

struct Conversation {
    /// There is at least one.
    turns: Vec<Turn>,
    /// The turn that the last words went to.
    current: usize,
    speaker: &'static Regex,
    /// Chinese that has no full stops parts its phrases by cues.
    has_full_stops: bool,
}

pub fn sentences_of(source: &str) -> Result<Extraction, Skip> {
    if !source.contains("->") && !source.starts_with("WEBVTT") {
        return Err(broken("a transcript", "it has no times"));
    }
    let mut conversation = Conversation {
        turns: vec![Turn::default()],
        current: 0,
        speaker: if labels_its_cues(source) { &ANY_SPEAKER } else { &SPEAKER },
        has_full_stops: source.contains('。'),
    };
    let (mut timing, mut lines, mut untimed) = (None, source.lines().peekable(), 0);
    let (mut shown, mut shown_until, mut rolls_up, mut opens_cue) = (Default::default(), 0, false, false);
    while let Some(line) = lines.next() {
        if let Some(found) = TIMING.captures(line) {
            let (start, end) = (seconds(&found[1]), seconds(&found[3]));
            let fraction =
                |at| found.get(at).and_then(|digits| format!("0.{}", digits.as_str()).parse().ok());
            let length = end as f64 + fraction(4).unwrap_or(0.0) - start as f64 - fraction(2).unwrap_or(0.0);
            rolls_up |= length > 0.0 && length < INSTANT;
            (timing, opens_cue) = (Some((start, end)), true);
        } else if line.is_empty() || line.contains("-->") {
            untimed += usize::from(!line.is_empty());
            // SubRip's cues may have blank lines in them, and it has nothing but cues.
            timing = timing.filter(|_| !source.starts_with("WEBVTT") || !line.is_empty());
        } else if let Some((start, end)) = timing {
            let is_number =
                line.trim().parse::<u32>().is_ok() && lines.peek().is_some_and(|next| next.contains("->"));
            let said: (Option<&str>, String) = (SPEAKER.find(line).map(|label| label.as_str()), plain(line));
            // Captions that roll up show each line again in the next cue. Elsewhere one word may be said twice.
            let is_repeat =
                said == shown && start <= shown_until && (said.1.contains(' ') || (rolls_up && opens_cue));
            if !is_number && !said.1.is_empty() {
                if !is_repeat {
                    conversation.add_line(line, start, end);
                }
                (shown, shown_until, opens_cue) = (said, end, false);
            }
        }
    }
    let turns = conversation.turns.iter().filter(|turn| !turn.text.is_empty());
    let text = turns.map(Turn::lines).collect::<Vec<_>>().join("\n");
    let losses = Vec::from_iter(
        (untimed > 0).then(|| remark!("the times of {untimed} of its cues, which are malformed", untimed)),
    );
    Ok(Extraction { losses, ..text.into() })
}

/// Whether over three quarters of its cues, and more than one, open with a label and a colon.
fn labels_its_cues(source: &str) -> bool {
    let openings = source.lines().zip(source.lines().skip(1)).filter(|(timing, _)| timing.contains("-->"));
    let is_labelled = |line: &str| ANY_SPEAKER.find(line).is_some_and(|label| label.as_str().ends_with(": "));
    let labelled = openings.clone().filter(|(_, line)| is_labelled(line)).count();
    labelled > 1 && 4 * labelled > 3 * openings.count()
}

impl Conversation {
    fn add_line(&mut self, line: &str, start: u64, end: u64) {
        let line = OPENING.replace(line, "$1 $2");
        let (line, changes) = (line.trim_start(), self.speaker);
        let (mut speaker, mut at) = (None, 0);
        for change in changes.captures_iter(line) {
            self.add_words(speaker, &line[at..change.get_match().start()], start, end);
            let name = ["voice", "name", "han"].iter().find_map(|group| change.name(group));
            (speaker, at) = (Some(plain(name.map_or("", |name| name.as_str()))), change.get_match().end());
        }
        self.add_words(speaker, &line[at..], start, end);
    }

    /// Without a `speaker`, the last one goes on. One without a name is somebody else.
    fn add_words(&mut self, speaker: Option<String>, words: &str, start: u64, end: u64) {
        let words = plain(words);
        if speaker.is_none() && words.is_empty() {
            return;
        }
        let going_on = match &speaker {
            None => Some(self.current),
            Some(name) if name.is_empty() => None,
            Some(name) => self.turn_of(name, &words),
        };
        match going_on.filter(|&at| start <= self.turns[at].end.saturating_add(LONGEST_PAUSE)) {
            Some(at) => self.current = at,
            None => {
                let speaker = speaker.unwrap_or_else(|| self.turns[self.current].speaker.clone());
                self.current = self.turns.len();
                self.turns.push(Turn { speaker, ..Turn::default() });
            }
        }
        let turn = &mut self.turns[self.current];
        turn.end = end;
        if !words.is_empty() {
            let runs_on =
                turn.text.ends_with(['，', '。']) || self.has_full_stops && turn.text.ends_with(is_unspaced);
            let is_spaced = !(turn.text.is_empty() || words.starts_with(is_unspaced) && runs_on);
            turn.text.extend(is_spaced.then_some(' '));
            turn.cues.push((turn.text.len(), start));
            turn.text += &words;
        }
    }

    /// The last turn if it is this speaker's, or the one before if these `words` go on with a sentence that
    /// was only talked over.
    fn turn_of(&self, speaker: &str, words: &str) -> Option<usize> {
        match &self.turns[..] {
            [.., last] if last.speaker == speaker => Some(self.turns.len() - 1),
            [.., own, other] if own.speaker == speaker => {
                let is_open = !own.text.ends_with(['.', '!', '?', '。', '！', '？']);
                let overlaps = other.cues.first().is_some_and(|&(_, start)| start < own.end);
                (is_open && overlaps && !words.starts_with(char::is_uppercase))
                    .then_some(self.turns.len() - 2)
            }
            _ => None,
        }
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
