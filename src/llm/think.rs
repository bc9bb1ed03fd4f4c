//! Separates reasoning that a model writes as `<think>…</think>` at the start of its text.

use super::Delta;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkSplitter {
    state: State,
    /// Text that may turn out to be part of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    /// The blank lines after the closing tag belong to neither part.
    Closed,
    /// From here on a tag is only text, as in an answer about such tags.
    Answering,
}

impl ThinkSplitter {
    pub fn push(&mut self, piece: &str, emit: &mut dyn FnMut(Delta)) {
        self.held.push_str(piece);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some(rest) = start.strip_prefix(OPEN) {
                self.held = rest.to_owned();
                self.state = State::Thinking;
            } else if !OPEN.starts_with(start) {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            let closing = self.held.find(CLOSE);
            let maybe_closing = || self.held.rfind('<').filter(|&at| CLOSE.starts_with(&self.held[at..]));
            let end = closing.or_else(maybe_closing).unwrap_or(self.held.len());
            if end > 0 {
                emit(Delta::Reasoning(&self.held[..end]));
            }
            self.held.drain(..end + closing.map_or(0, |_| CLOSE.len()));
            if closing.is_some() {
                self.state = State::Closed;
            }
        }
        if self.state == State::Closed {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.state = State::Answering;
            }
        }
        if self.state == State::Answering {
            self.flush(emit);
        }
    }

    pub fn flush(&mut self, emit: &mut dyn FnMut(Delta)) {
        match std::mem::take(&mut self.held).as_str() {
            "" => {}
            held if self.state == State::Thinking => emit(Delta::Reasoning(held)),
            held => emit(Delta::Text(held)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_does_not_depend_on_where_the_stream_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        for (whole, expected_reasoning, expected_text) in [
            ("\n<think>a < b 想</think>\n\n答案 <think>", "a < b 想", "答案 <think>"),
            ("<thing> is a tag", "", "<thing> is a tag"),
            ("<think>cut </thi", "cut </thi", ""),
            ("<thi", "", "<thi"),
        ] {
            for _ in 0..50 {
                let (mut reasoning, mut text) = (String::new(), String::new());
                let mut collect = |delta: Delta| match delta {
                    Delta::Reasoning(piece) => reasoning.push_str(piece),
                    Delta::Text(piece) => text.push_str(piece),
                    _ => unreachable!(),
                };
                let mut splitter = ThinkSplitter::default();
                for piece in whole.split_inclusive(|_| random.u8(..3) == 0) {
                    splitter.push(piece, &mut collect);
                }
                splitter.flush(&mut collect);
                assert_eq!((reasoning.as_str(), text.as_str()), (expected_reasoning, expected_text));
            }
        }
    }
}
