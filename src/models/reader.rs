//! Which words of a passage answer a question, by an extractive reader.

use std::ops::Range;

use anyhow::{Result, ensure};
use ort::environment::Environment;

use super::cache::Prepared;
use super::transformer::{PairOutput, Transformer};

/// The reader learned from answers of a few words, and longer spans are its noise.
const MOST_ANSWER_TOKENS: usize = 30;

pub struct SpanReader(Transformer);

/// The reader's view of one passage.
pub struct Spans {
    tokens: Vec<Token>,
    /// The logit that the passage holds no answer.
    no_answer: f32,
}

struct Token {
    /// Within the passage.
    bytes: Range<usize>,
    starts_answer: f32,
    ends_answer: f32,
}

impl SpanReader {
    pub(super) fn new(model: Prepared, environment: Environment) -> Result<Self> {
        ensure!(model.card.is_reader, "{} is not a reader", model.card.name);
        Transformer::load(model, environment).map(Self)
    }

    pub fn read(&self, question: &str, passages: &[String]) -> Result<Vec<Spans>> {
        let pairs: Vec<_> = passages.iter().map(|passage| (question, passage.as_str())).collect();
        Ok(self.0.read_pairs(&pairs)?.into_iter().map(Spans::of).collect())
    }
}

impl Spans {
    fn of(PairOutput { encoding, logits }: PairOutput) -> Self {
        let (ends, _) = logits.as_chunks();
        let all = encoding.get_sequence_ids().into_iter().zip(encoding.get_offsets()).zip(ends);
        let tokens = all.filter(|((sequence, _), _)| *sequence == Some(1)).map(
            |((_, &(start, end)), &[starts_answer, ends_answer])| Token {
                bytes: start..end,
                starts_answer,
                ends_answer,
            },
        );
        Self { tokens: tokens.collect(), no_answer: ends.first().map_or(0.0, |[start, end]| start + end) }
    }

    /// By how many logits the best answer within these bytes beats "no answer". None if they were not read.
    pub fn margin(&self, bytes: Range<usize>) -> Option<f32> {
        let first = self.tokens.partition_point(|token| token.bytes.end <= bytes.start);
        let within = &self.tokens[first..];
        let within = &within[..within.partition_point(|token| token.bytes.start < bytes.end)];
        let spans = within.iter().enumerate().flat_map(|(at, start)| {
            within[at..].iter().take(MOST_ANSWER_TOKENS).map(|end| start.starts_answer + end.ends_answer)
        });
        spans.reduce(f32::max).map(|best| best - self.no_answer)
    }
}
