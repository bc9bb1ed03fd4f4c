//! Putting values into a command line, so that the shell takes each for text and nothing else.

use super::evaluation::{OPTION, VALUE, first_hazard, first_to_take_option};
use crate::text::{shell_quoted, single_spaced};

/// Stands on both sides of each value. No command can hold one.
pub const EDGE: char = '\0';

/// After these the shell reads quotes in other ways, or evaluates what is in them.
const UNSAFE_IN_DOUBLE_QUOTES: [&str; 4] = ["`", "$(", "${", "$["];
const UNSAFE_OUTSIDE_QUOTES: [&str; 4] = ["<<", "$'", "((", "[["];

/// How the shell reads the next character.
#[derive(Clone, Copy, PartialEq)]
enum State {
    Plain,
    Quoted(char),
    Comment,
}

/// Quotes each value, and refuses a command that could run one all the same. `folder` is the workflow's own, which
/// may name a script.
pub fn as_text_only(marked: &str, folder: &str) -> Result<String, String> {
    let stand_in = |(position, piece): (usize, &str)| {
        let is_option =
            piece.starts_with('-') && piece.trim_start_matches('-').starts_with(char::is_alphabetic);
        match position % 2 {
            0 => piece.to_owned(),
            _ if piece == folder => format!("{EDGE}folder{EDGE}"),
            _ => format!("{EDGE}{}{EDGE}", if is_option { OPTION } else { VALUE }),
        }
    };
    let outline = quote_values(&marked.split(EDGE).enumerate().map(stand_in).collect::<String>())?;
    if let Some(hazard) = outline.contains(VALUE).then(|| first_hazard(&outline)).flatten() {
        let hazard = hazard.replace(OPTION, VALUE).replace(&shell_quoted(VALUE), "…");
        return Err(format!(
            "kb cannot keep a value as text in a command that has `{}`, which could run it; calculate in the \
             template, compare with [ ], and give a script its values as arguments",
            single_spaced(&hazard)
        ));
    }
    if let Some(program) = outline.contains(OPTION).then(|| first_to_take_option(&outline)).flatten() {
        return Err(format!(
            "a value starts with `-`, and {program} could take it for an option; write `--` before it"
        ));
    }
    quote_values(marked)
}

/// Quotes each value for the place where it stands, and refuses a place whose quoting kb cannot be sure of.
fn quote_values(marked: &str) -> Result<String, String> {
    let (mut command, mut state, mut hazard) = (String::new(), State::Plain, None);
    for (position, piece) in marked.split(EDGE).enumerate() {
        if position % 2 == 0 {
            scan(piece, command.chars().next_back(), &mut state, &mut hazard);
            command += piece;
            continue;
        }
        if let Some(hazard) = hazard {
            return Err(format!(
                "kb cannot keep a value as text after {hazard} in a command; put the value in a variable first, \
                 as in `name={{{{ value }}}}; … \"$name\"`"
            ));
        }
        let quoted = shell_quoted(piece);
        match state {
            State::Plain => command += &quoted,
            State::Quoted(quote) => command += &format!("{quote}{quoted}{quote}"),
            State::Comment => {}
        }
    }
    Ok(command)
}

fn scan(shell: &str, mut previous: Option<char>, state: &mut State, hazard: &mut Option<&'static str>) {
    let mut characters = shell.char_indices();
    while let Some((at, character)) = characters.next() {
        let (rest, is_plain) = (&shell[at..], *state == State::Plain);
        if is_plain || *state == State::Quoted('"') {
            let outside = UNSAFE_OUTSIDE_QUOTES.into_iter().filter(|_| is_plain);
            let opening =
                UNSAFE_IN_DOUBLE_QUOTES.into_iter().chain(outside).find(|one| rest.starts_with(one));
            // Either would take the value's opening quote for its own.
            let dangling = ["\\", "$"].into_iter().find(|one| rest == *one && (is_plain || *one == "\\"));
            // The shell expands the first a second time, and evaluates the second as an array's index.
            let evaluating = [(">&", rest.trim_end()), ("[", rest)]
                .into_iter()
                .find(|(one, rest)| is_plain && one == rest);
            *hazard = hazard.or(opening).or(dangling).or(evaluating.map(|(one, _)| one));
            if character == '\\' {
                // An escaped line end is as if it were not there.
                if characters.next().is_none_or(|(_, escaped)| escaped != '\n') {
                    previous = Some(character);
                }
                continue;
            }
        }
        let starts_word =
            previous.is_none_or(|previous| previous.is_ascii_whitespace() || ";&|()".contains(previous));
        *state = match (*state, character) {
            (State::Plain, '\'' | '"') => State::Quoted(character),
            (State::Plain, '#') if starts_word => State::Comment,
            (State::Quoted(quote), _) if character == quote => State::Plain,
            (State::Comment, '\n') => State::Plain,
            (state, _) => state,
        };
        previous = Some(character);
    }
}
