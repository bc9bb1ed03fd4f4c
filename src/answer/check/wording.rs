//! The one changed word that the multilingual model overlooks: the direction of a bound, and "must" for "may".

use super::{Quantity, Verdict};
use crate::remark::{Remark, remark};
use crate::text::normalize;

/// The words after a figure that make it an upper bound, and those that make it a lower one.
const BOUNDS: [[&str; 4]; 2] = [["内", "以内", "之内", "以下"], ["后", "以后", "之后", "以上"]];
const DENIALS: [char; 4] = ['不', '没', '无', '未'];
const OBLIGATIONS: [char; 5] = ['须', '需', '应', '才', '只'];

/// A figure with its direction, and what it is a bound for.
struct Bound {
    figure: Quantity,
    direction: usize,
    written: String,
    action: String,
}

/// What is wrong, if the claim says the same action as its source with the opposite word before it.
pub fn changed_word(claim: &str, source: &str) -> Option<(Verdict, Remark)> {
    // "Not after 30 days" is "within 30 days".
    if claim.contains(DENIALS) != source.contains(DENIALS) {
        return None;
    }
    let given = bounds(source);
    for own in bounds(claim) {
        let mut same =
            given.iter().filter(|one| one.action == own.action && own.figure.is_equal(&one.figure));
        if let Some(other) = same.clone().next()
            && same.all(|one| one.direction != own.direction)
        {
            let reason = remark!(
                "the cited text says {source}, not {claimed}",
                source = other.written,
                claimed = own.written
            );
            return Some((Verdict::Contradicted, reason));
        }
    }
    let allowed = format!("可以{}", first_word(claim.split_once("必须")?.1));
    (source.contains(&allowed) && !source.contains(OBLIGATIONS)).then(|| {
        (
            Verdict::Unsupported,
            remark!("the cited text says {source}, not {claimed}", source = "可以", claimed = "必须"),
        )
    })
}

fn bounds(text: &str) -> Vec<Bound> {
    let text = normalize(text);
    let bound = |figure: Quantity| {
        let rest = &text[figure.span.end..];
        let (direction, word) = (0..BOUNDS.len())
            .find_map(|at| Some((at, BOUNDS[at].into_iter().find(|word| rest.starts_with(word))?)))?;
        let written = format!("{}{word}", figure.written);
        Some(Bound { figure, direction, written, action: first_word(&rest[word.len()..]) })
    };
    Quantity::all_in(&text).into_iter().filter_map(bound).collect()
}

/// Most Chinese words have two characters.
fn first_word(text: &str) -> String {
    text.chars().take(2).collect()
}
