//! A question's words and cues, before it is put to any table.

use std::ops::Range;

use chrono::NaiveDate;

use super::lexicon::{self, Cue, Word};
use crate::text::{Analyzer, is_stop_word};

pub struct Asked {
    pub text: String,
    pub words: Vec<Word>,
    pub cues: Vec<(Range<usize>, Cue)>,
    pub today: NaiveDate,
}

impl Asked {
    pub fn new(question: &str, today: NaiveDate, analyzer: &mut Analyzer) -> Self {
        let text = lexicon::reworded(question);
        let words = lexicon::words(&text, analyzer);
        let mut cues = lexicon::cues(&words);
        // In "over 5 and under 9", "and under" starts a comparison, and ends none.
        let is_figure = |at: usize| {
            words.get(at).is_some_and(|word| word.lower.starts_with(|c: char| c.is_ascii_digit()))
        };
        cues.retain(|(place, cue)| !(matches!(cue, Cue::OrBeyond(_)) && is_figure(place.end)));
        Self { cues, words, text, today }
    }

    pub fn has(&self, is_wanted: impl Fn(Cue) -> bool) -> bool {
        self.cues.iter().any(|(_, cue)| is_wanted(*cue))
    }

    /// Whether it asks for something that no one row can tell.
    pub fn spans_rows(&self) -> bool {
        self.has(|cue| cue.calculates() || matches!(cue, Cue::First | Cue::Last))
            || self.words.iter().any(|word| {
                ["after", "before", "than", "next", "previous", "same", "difference"].contains(&&*word.lower)
            })
    }

    pub fn cue_at(&self, place: &Range<usize>) -> Option<Cue> {
        self.cues.iter().find(|(own, _)| own == place).map(|(_, cue)| *cue)
    }

    pub fn text_of(&self, place: &Range<usize>) -> &str {
        &self.text[self.words[place.start].span.start..self.words[place.end - 1].span.end]
    }

    pub fn words_within(&self, span: &Range<usize>) -> Range<usize> {
        let start = self.words.partition_point(|word| word.span.end <= span.start);
        start..self.words.partition_point(|word| word.span.start < span.end)
    }

    /// Whether a word can be a part of a name or a value by itself.
    pub fn is_telling(&self, at: usize) -> bool {
        self.cue_at(&(at..at + 1)).is_none() && !is_stop_word(&self.words[at].lower)
    }

    /// The longest runs of its words that a text has too, each with its place there.
    pub fn shared_runs(
        &self,
        text: &[Word],
        is_same: fn(&Word, &Word) -> bool,
    ) -> Vec<(Range<usize>, Range<usize>)> {
        let mut runs = Vec::new();
        for (start, other) in
            (0..self.words.len()).flat_map(|start| (0..text.len()).map(move |other| (start, other)))
        {
            let pairs = self.words[start..].iter().zip(&text[other..]);
            let shared = pairs.take_while(|(own, theirs)| is_same(own, theirs)).count();
            let length = (1..=shared).rfind(|length| self.is_telling(start + length - 1)).unwrap_or(0);
            // One Chinese character, or one letter, is in too many words to tell anything.
            if length > 0
                && self.is_telling(start)
                && self.text_of(&(start..start + length)).chars().nth(1).is_some()
            {
                runs.push((start..start + length, other..other + length));
            }
        }
        runs
    }
}
