//! Parts a reply, as it streams, into its thought, its actions and its words for the user.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use crate::llm::Delta;

/// A line that has shown no label within this many bytes has none.
const LONGEST_LABEL: usize = 24;
/// A model that asks for more at once is going round in circles.
const MOST_ACTIONS: usize = 8;
/// What stands for the tool in a step that names none. Providers refuse a history with an empty name.
const NO_TOOL: &str = "none";
const NO_ACTION: &str = "write `Action:` with a tool's name and `Action Input:` with one JSON object, or else \
    `Final Answer:`; an Observation of your own is dropped";

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Thought,
    Action,
    Input,
    Observation,
    Answer,
}

impl Label {
    /// The label that a line starts with, and the rest of the line. Models like to set labels in bold.
    pub fn of(line: &str) -> Option<(Self, &str)> {
        static LABEL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
                r"(?i)^[ \t*#]*(thought|action|action[ _]input|observation|final answer)\**[:：]\**[ \t]*",
            )
            .expect("the pattern is valid")
        });
        let found = LABEL.captures(line)?;
        let label = match &*found[1].to_lowercase() {
            "thought" => Self::Thought,
            "action" => Self::Action,
            "observation" => Self::Observation,
            "final answer" => Self::Answer,
            _ => Self::Input,
        };
        Some((label, &line[found[0].len()..]))
    }
}

pub struct Action {
    pub name: String,
    pub arguments: String,
    pub fault: Option<&'static str>,
}

#[derive(Default)]
pub struct ReplyParser {
    pub text: String,
    pub thought: String,
    /// The thought, and whatever reasoning the server sent apart from the text.
    pub reasoning: String,
    /// The model has gone on to imagine a result, and nothing more of its reply counts.
    pub is_over: bool,
    /// What follows each `Action:`, its input included.
    actions: Vec<String>,
    /// The last label that counted.
    section: Option<Label>,
    /// The start of the current line, until it is known whether it has a label.
    held: String,
    is_inside_line: bool,
    /// A fence that opens the reply may hold a step, or code for the user.
    opening_fence: String,
}

impl ReplyParser {
    pub fn push(&mut self, delta: Delta, emit: &mut dyn FnMut(Delta)) {
        let Delta::Text(piece) = delta else {
            if let Delta::Reasoning(piece) = delta {
                self.reasoning += piece;
            }
            return emit(delta);
        };
        for character in piece.split_inclusive(|_| true) {
            if self.is_inside_line {
                self.add(character, emit);
            } else {
                self.held += character;
                if character == "\n" || self.held.trim_start().len() > LONGEST_LABEL {
                    self.start_line(emit);
                }
            }
            self.is_inside_line &= character != "\n";
        }
    }

    /// Ends the reply. One that neither answers nor acts gives an action that says so.
    pub fn finish(&mut self, emit: &mut dyn FnMut(Delta)) -> Vec<Action> {
        self.start_line(emit);
        let is_stuck = self.is_over || (self.section == Some(Label::Thought) && self.text.is_empty());
        if self.actions.is_empty() && is_stuck {
            self.actions.push(String::new());
        }
        self.actions.iter().map(|action| Action::parse(action)).collect()
    }

    fn start_line(&mut self, emit: &mut dyn FnMut(Delta)) {
        let line = std::mem::take(&mut self.held);
        self.is_inside_line = true;
        // An answer, or a block of code in it, may quote a file that has such labels.
        let is_quoting = self.section == Some(Label::Answer) || self.text.matches("```").count() % 2 == 1;
        let Some((label, rest)) = Label::of(&line).filter(|_| !is_quoting) else {
            let is_first = self.section.is_none() && self.text.is_empty() && self.opening_fence.is_empty();
            if is_first && line.trim_start().starts_with("```") {
                self.opening_fence = line;
            } else {
                let line = std::mem::take(&mut self.opening_fence) + &line;
                self.add(&line, emit);
            }
            return;
        };
        self.opening_fence.clear();
        self.is_over |= match label {
            Label::Observation => true,
            Label::Thought | Label::Answer => !self.actions.is_empty(),
            Label::Action => self.actions.len() == MOST_ACTIONS,
            Label::Input => false,
        };
        let opens_action = label == Label::Action || (label == Label::Input && self.actions.is_empty());
        if opens_action && !self.is_over {
            self.actions.push(String::new());
        }
        self.section = Some(label);
        self.add(rest, emit);
    }

    fn add(&mut self, piece: &str, emit: &mut dyn FnMut(Delta)) {
        match (self.section, self.actions.last_mut()) {
            _ if self.is_over => {}
            (_, Some(action)) => *action += piece,
            (Some(Label::Thought), _) => {
                self.thought += piece;
                self.reasoning += piece;
                emit(Delta::Reasoning(piece));
            }
            _ => {
                let piece = if self.text.is_empty() { piece.trim_start() } else { piece };
                if !piece.is_empty() {
                    self.text += piece;
                    emit(Delta::Text(piece));
                }
            }
        }
    }
}

impl Action {
    /// Arguments that are no JSON are kept as they are, for the loop to refuse as it does any such.
    fn parse(text: &str) -> Self {
        let text = text.trim_start().trim_start_matches(['`', '"', '\'', '[', '*']);
        let end = text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).unwrap_or(text.len());
        let (name, input) = text.split_at(end);
        let from_brace = input.find('{').map_or(input, |start| &input[start..]);
        let mut values = serde_json::Deserializer::from_str(from_brace).into_iter::<IgnoredAny>();
        let length = if let Some(Ok(_)) = values.next() { values.byte_offset() } else { from_brace.len() };
        let arguments = from_brace[..length].trim();
        Self {
            name: if name.is_empty() { NO_TOOL } else { name }.to_owned(),
            arguments: if arguments.is_empty() { "{}" } else { arguments }.to_owned(),
            fault: name.is_empty().then_some(NO_ACTION),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_parted_alike_wherever_the_stream_is_cut() {
        let mut random = fastrand::Rng::with_seed(1);
        let read = r#"read {"path": "字.md"}"#;
        for (reply, expected_text, expected_actions) in [
            ("Thought: look\nAction: read\nAction Input: {\"path\": \"字.md\"}", "", &[read][..]),
            ("**Action:** `read`\r\n**Action Input**: ```json\n{\"path\": \"字.md\"}\n```", "", &[read]),
            ("```text\nAction: read({\"path\": \"字.md\"})\n```", "", &[read]),
            (
                "I will look.\nAction： read\nAction Input: {\"path\": \"字.md\"} now",
                "I will look.\n",
                &[read],
            ),
            ("Action: a\nAction: b\nObservation: 1\nAction: c\nFinal Answer: 1", "", &["a {}", "b {}"]),
            ("Action: read\nAction Input: 字.md\nFinal Answer: read it", "", &["read 字.md"]),
            ("Thought: I know it.", "", &["none {}"]),
            ("Observation: 30 days\nFinal Answer: 30 days", "", &["none {}"]),
            ("Thought: done\nFinal Answer:\nIt says:\nAction: bash", "It says:\nAction: bash", &[]),
            ("It says:\n```\nAction: bash\n```", "It says:\n```\nAction: bash\n```", &[]),
            ("```sh\nls\n```", "```sh\nls\n```", &[]),
            ("Actions speak louder than words, 他说。", "Actions speak louder than words, 他说。", &[]),
        ] {
            for _ in 0..20 {
                let (mut parser, mut text) = (ReplyParser::default(), String::new());
                let mut collect = |delta: Delta| {
                    text.extend(if let Delta::Text(piece) = delta { Some(piece) } else { None })
                };
                for piece in reply.split_inclusive(|_| random.u8(..4) == 0) {
                    parser.push(Delta::Text(piece), &mut collect);
                }
                let actions = parser.finish(&mut collect);
                let actions: Vec<_> =
                    actions.iter().map(|one| format!("{} {}", one.name, one.arguments)).collect();
                assert_eq!(text, expected_text, "{reply}");
                assert_eq!(actions, expected_actions, "{reply}");
            }
        }
    }
}
