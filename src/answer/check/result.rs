//! Does a claim say what a query gave? No model can tell that from a line of SQL, so this goes by the values: the claim
//! must have some of the result's, each beside those of its own row, and little that is neither there nor in the question.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::literals::{Haystack, Literals};
use crate::answer::computed::extreme_in;
use crate::answer::quantity::{Quantity, numbers};
use crate::remark::{Remark, remark};
use crate::table::Computation;
use crate::text::{Analyzer, is_chatter, is_unspaced, normalize};

/// A sentence needs a verb or two of its own. Chinese has about three overlapping pairs to a word.
const FREE_WORDS: f32 = 2.0;
const MOST_NEW_SHARE: f32 = 0.34;

/// Words that any sentence about a result may have.
const FRAME: &str = "row table sheet result largest smallest highest lowest most least average total altogether overall \
    together combined only both all each no none nobody yes";

static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i)\b(?:not|no|none|never|nobody|nothing|without|except|null|false)\b|n['’]t|<>|!=|[不没未无否]",
    )
    .expect("the pattern is valid")
});

/// Why the result does not bear the claim out. `is_in_table` says whether the table's file has a text.
pub fn fault(
    claim: &str,
    result: &Computation,
    question: &str,
    mut is_in_table: impl FnMut(&str) -> bool,
) -> Option<Remark> {
    let (asked, mut literals) = (format!("{question}\n{}", result.sql), Literals::of_prose(claim));
    let titles: String =
        result.quotes.iter().take(1).flat_map(|rows| [&rows.path, " ", &rows.title]).collect();
    let cells = result.rows_in_words().join("\n");
    let known = format!("{asked}\n{cells}\n{titles}\n{FRAME}");
    let counts = [result.used, result.of, result.rows.len()].map(|count| count as f64);
    let given = numbers(&normalize(&format!("{asked}\n{}\n{titles}", texts_of(result).join("\n"))));

    let figures = std::mem::take(&mut literals.numbers);
    let is_result = |figure: &Quantity| result.rows.iter().flatten().any(|value| is_value(figure, value));
    let is_given =
        |figure: &Quantity| counts.contains(&figure.value) || given.iter().any(|one| figure.is_borne_by(one));
    if let Some(figure) = figures.iter().find(|figure| !is_result(figure) && !is_given(figure)) {
        return Some(remark!("the figure {figure} is not in the result", figure = figure.written));
    }
    let name = literals.retain_names_missing_from(&known).map(|name| remark!("the name {name}", name));
    if let Some(what) = literals.missing_from(&[&Haystack::new(&known)]).or(name) {
        return Some(remark!("{what} is neither in the result nor in the question", what));
    }

    let is_nothing = |value: &Value| value.is_null() || *value == 0 || *value == false;
    let (is_empty, denies) = (result.rows.iter().flatten().all(is_nothing), DENIAL.is_match(claim));
    let is_yes = result.rows.iter().flatten().all(|value| *value == true) && !result.rows.is_empty();
    let ((labels, amounts), is_verdict) = (mentions(claim, result), if denies { is_empty } else { is_yes });
    if denies && !is_empty && !DENIAL.is_match(&format!("{asked}\n{cells}")) {
        return Some(remark!("the result denies nothing"));
    } else if labels.is_empty() && amounts.is_empty() && !is_verdict {
        return Some(remark!("it gives no value of the result"));
    } else if !labels.is_empty() && !amounts.is_empty() && !keeps_rows(&labels, &amounts) {
        return Some(remark!("the result has that figure in another row"));
    } else if let [named] = &labels[..]
        && extreme_in(claim)
            .is_some_and(|is_largest| !named.iter().any(|&row| is_extreme(result, row, is_largest)))
    {
        return Some(remark!("another row of the result goes further"));
    }

    let weight = |word: &String| if word.starts_with(is_unspaced) { 1.0 / 3.0 } else { 1.0 };
    let mut analyzer = Analyzer::default();
    let mut words = analyzer.telling_words(claim);
    words.retain(|word| !is_chatter(word));
    let new = &words - &analyzer.telling_words(&known);
    // No capital tells a name where it opens the sentence, or in Chinese.
    let opener = claim
        .split([' ', ',', '\'', '’'])
        .next()
        .filter(|word| word.starts_with(char::is_uppercase) && numbers(word).is_empty());
    let opener = opener.filter(|word| analyzer.words(word).iter().any(|stem| new.contains(stem)));
    let of_other_rows = new.iter().filter(|pair| pair.starts_with(is_unspaced) && is_in_table(pair)).min();
    if let Some(name) = opener.or(of_other_rows.map(String::as_str)) {
        return Some(remark!("the name {name} is neither in the result nor in the question", name));
    }
    let new: f32 = new.iter().map(weight).sum();
    let is_much = new > FREE_WORDS.max(MOST_NEW_SHARE * words.iter().map(weight).sum::<f32>());
    is_much.then(|| remark!("it says more than the result does"))
}

fn texts_of(result: &Computation) -> Vec<&str> {
    result.rows.iter().flatten().filter_map(Value::as_str).collect()
}

/// A share may be given in per cent, and a debt or a difference without its sign.
fn is_value(figure: &Quantity, value: &Value) -> bool {
    value.as_f64().is_some_and(|value| {
        [value, -value].into_iter().any(|value| figure.value == value || figure.is_rounding_of(value, false))
            || (figure.written.ends_with('%') && figure.is_rounding_of(value * 100.0, false))
    })
}

/// For each text and for each figure of the result that the claim gives, in the claim's order, the rows that have it.
fn mentions(claim: &str, result: &Computation) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
    let rows_with = |has: &dyn Fn(&Value) -> bool| -> Vec<usize> {
        (0..result.rows.len()).filter(|&row| result.rows[row].iter().any(has)).collect()
    };
    let claim = normalize(claim);
    let lower = claim.to_lowercase();
    let place = |text: &str| {
        // "Norway" names the cell "Norway (NOR)".
        let name =
            normalize(text.split(" (").next().unwrap_or(text).trim_matches(['"', '“', '”'])).to_lowercase();
        let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric() || is_unspaced(c));
        let is_whole = |at: &usize| {
            is_edge(lower[..*at].chars().next_back()) && is_edge(lower[at + name.len()..].chars().next())
        };
        let written =
            lower.match_indices(&name).map(|(at, _)| at).find(is_whole).filter(|_| !name.is_empty());
        // A date or a figure that is text in the table may be written in another way.
        let figure = || {
            let [own] = &Quantity::all_in(text)[..] else { return None };
            let is_all = own.written.len() * 2 >= text.len();
            Quantity::all_in(&claim)
                .into_iter()
                .find(|one| is_all && one.is_equal(own))
                .map(|one| one.span.start)
        };
        written.or_else(figure)
    };
    let mut labels: Vec<_> =
        texts_of(result).into_iter().filter_map(|text| Some((place(text)?, text))).collect();
    labels.sort_unstable_by_key(|&(at, text)| (at, std::cmp::Reverse(text.len())));
    labels.dedup_by_key(|(at, _)| *at);
    let labels = labels.into_iter().map(|(_, text)| rows_with(&|value| *value == text));
    let amounts = numbers(&claim).into_iter().map(|figure| rows_with(&|value| is_value(&figure, value)));
    (labels.collect(), amounts.filter(|rows| !rows.is_empty()).collect())
}

/// Whether the figures come in the order of the texts that they belong to. A text may have several, or none.
fn keeps_rows(labels: &[Vec<usize>], amounts: &[Vec<usize>]) -> bool {
    let mut at = 0;
    amounts.iter().all(|rows| {
        let owner = labels[at..].iter().position(|own| own.iter().any(|row| rows.contains(row)));
        owner.inspect(|ahead| at += ahead).is_some()
    })
}

/// A result without numbers is in the order that its query gave it.
fn is_extreme(result: &Computation, row: usize, is_largest: bool) -> bool {
    let mut columns =
        (0..result.columns.len()).filter(|&column| result.rows[row][column].is_number()).peekable();
    let leads = |column: usize| {
        let own = result.rows[row][column].as_f64();
        let mut others = result.rows.iter().map(|other| other[column].as_f64()).filter(Option::is_some);
        others.all(|other| if is_largest { other <= own } else { other >= own })
    };
    if columns.peek().is_none() { row == 0 } else { columns.any(leads) }
}
