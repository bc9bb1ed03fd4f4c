//! The sums that a text writes out, such as "15 days × 7 = 105 days", and what they really come to.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate};
use regex::Regex;

use super::units::DAY;
use super::{Dimension, Quantity, Unit};
use crate::text::{normalize, single_spaced};

/// Figures with more words than this between them are no terms of one sum.
const MOST_WORDS: usize = 5;
/// No sum in a sentence has more, and brackets cannot nest deeper.
const MOST_TOKENS: usize = 64;
const OPERATORS: [char; 6] = ['+', '−', '×', '*', '÷', '/'];

/// An equation whose right side is one figure.
pub struct Equation {
    /// Its left side.
    pub written: String,
    pub operands: Vec<Quantity>,
    pub result: Quantity,
    /// What the left side comes to, in the unit of `result`.
    pub value: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'q> {
    /// With the unit that it is counted in after a rate: months, after "$5 a month ×".
    Figure(&'q Quantity, Option<Unit>),
    Sign(char),
}

impl Equation {
    pub fn all_in(text: &str) -> Vec<Self> {
        let text = normalize(text);
        text.lines().filter(|line| line.contains(['=', '≈'])).flat_map(Self::on_line).collect()
    }

    pub fn holds(&self) -> bool {
        self.result.is_rounding_of(self.value, false)
    }

    /// The months that it runs through, if it counts the days from one of the dates to another, month by month.
    pub fn months_counted(&self, dates: &[NaiveDate]) -> Option<Vec<u32>> {
        let is_in_days = |one: &Quantity| one.unit.is_none_or(|unit| unit.size == DAY);
        if !self.operands.iter().chain([&self.result]).all(is_in_days) {
            return None;
        }
        dates.iter().find_map(|start| {
            let end = dates.iter().find(|end| (**end - *start).num_days() as f64 == self.result.value)?;
            let months: Vec<_> =
                start.iter_days().skip(1).take_while(|day| day <= end).map(|day| day.month()).collect();
            let lengths = months.chunk_by(u32::eq).map(|days| days.len() as f64);
            lengths.eq(self.operands.iter().map(|term| term.value)).then_some(months)
        })
    }

    fn on_line(line: &str) -> Vec<Self> {
        let (line, explanations) = without_asides(line);
        explanations.iter().chain([&line]).flat_map(|line| Self::on_bare_line(line)).collect()
    }

    fn on_bare_line(line: &str) -> Vec<Self> {
        let (figures, mut tokens, mut end) = (Quantity::all_in(line), Vec::new(), 0);
        for figure in &figures {
            let (signs, rate) = read_gap(&line[end..figure.span.start], end == 0);
            tokens.extend(signs.into_iter().map(Token::Sign));
            tokens.push(Token::Figure(figure, rate));
            end = figure.span.end;
        }
        tokens.extend(read_gap(&line[end..], false).0.into_iter().take(1).map(Token::Sign));
        let sides: Vec<_> = tokens.split(|token| *token == Token::Sign('=')).collect();
        let equation = |sides: &[&[Token]]| {
            let left = sides[0].rsplit(|token| *token == Token::Sign(';')).next()?;
            match sides[1] {
                [Token::Figure(result, _)] | [Token::Figure(result, _), Token::Sign(';' | ')'), ..] => {
                    Self::new(line, left, result)
                }
                _ => None,
            }
        };
        sides.windows(2).filter_map(equation).collect()
    }

    fn new(line: &str, mut left: &[Token], result: &Quantity) -> Option<Self> {
        let count = |left: &[Token], sign| left.iter().filter(|token| **token == Token::Sign(sign)).count();
        // The whole equation may stand in brackets.
        if count(left, '(') > count(left, ')') {
            left = left.strip_prefix(&[Token::Sign('(')])?;
        }
        let figure =
            |token: &Token| if let Token::Figure(figure, _) = token { Some((*figure).clone()) } else { None };
        let operands: Vec<_> = left.iter().filter_map(figure).collect();
        let is_number =
            |one: &Quantity| !matches!(one.dimension(), Some(Dimension::Date | Dimension::Version));
        if operands.len() < 2 || left.len() > MOST_TOKENS || !operands.iter().chain([result]).all(is_number) {
            return None;
        }
        // Writers convert as they go, "2 weeks + 3 days = 17 days", or let the units ride: "3 days × 2 weeks".
        let size = result.unit.map_or(1.0, |unit| unit.size);
        let readings = [(true, size), (false, if result.unit == Some(Unit::PERCENT) { size } else { 1.0 })];
        let mut values = Vec::new();
        for (converts, size) in readings {
            let mut evaluator = Evaluator { rest: left, converts };
            values
                .push(evaluator.sum().filter(|value| evaluator.rest.is_empty() && value.is_finite())? / size);
        }
        // Only where the terms of a sum have different units must they be converted.
        let is_mixed = count(left, '+') + count(left, '-') > 0
            && operands.iter().any(|one| one.dimension() == result.dimension() && one.unit != result.unit);
        let value = if is_mixed || result.is_rounding_of(values[0], false) { values[0] } else { values[1] };
        let written = line[operands[0].span.start..result.span.start].trim_end_matches(['=', '≈', ' ']);
        let written = "(".repeat(left.iter().take_while(|token| **token == Token::Sign('(')).count())
            + &single_spaced(written);
        Some(Self { written, operands, result: result.clone(), value })
    }
}

/// Blanks the brackets that only explain a term: "30 (November) + …". One with a sum of its own, as in
/// "… + 13 (12 + 1) = …", is given back as an equation for that term.
fn without_asides(line: &str) -> (String, Vec<String>) {
    static BRACKETS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\([^()=≈]*\)) ?[-+−–×*÷/=≈]").expect("the pattern is valid"));
    let (figures, mut bare, mut explanations) = (Quantity::all_in(line), line.to_owned(), Vec::new());
    for aside in BRACKETS.captures_iter(line).filter_map(|found| found.get(1)) {
        let Some(term) = figures.iter().rfind(|term| term.span.end <= aside.start()) else { continue };
        let (gap, inner) = (&line[term.span.end..aside.start()], aside.as_str().trim_matches(['(', ')']));
        let is_label = gap.chars().all(|c| c.is_alphabetic() || c == ' ') && read_gap(gap, false).0 == [';'];
        let is_sum = inner.contains(OPERATORS) || inner.contains(" - ");
        // Before the first term, brackets with a sum are that term: "in 2024 you pay (3 + 2) × $10".
        if is_label && (!is_sum || line[..term.span.start].trim_end().ends_with(OPERATORS)) {
            bare.replace_range(aside.range(), &" ".repeat(aside.len()));
            explanations.extend(is_sum.then(|| format!("{inner} = {}", term.written)));
        }
    }
    (bare, explanations)
}

/// The signs between two figures, and the unit of any rate there. `;` stands for whatever parts two sums.
fn read_gap(gap: &str, is_first: bool) -> (Vec<char>, Option<Unit>) {
    static PIECE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?:/ ?|\b(?:per|an?|each) )(?<rate>\p{L}+)|divided by|\p{Han}+|\p{L}+(?:['-]\p{L}+)*|[^\s`]",
        )
        .expect("the pattern is valid")
    });
    let (mut signs, mut rate, mut words) = (Vec::new(), None, 0);
    for piece in PIECE.captures_iter(gap) {
        if let Some(per) = piece.name("rate") {
            rate = Unit::at_start_of(per.as_str()).map(|(unit, _)| unit).or(rate);
            continue;
        }
        signs.extend(match &piece[0] {
            "+" | "plus" => Some('+'),
            // Without spaces, it may be a range, or a time of day.
            "-" | "–" | ":" if gap.len() == piece[0].len() => Some('?'),
            "-" | "−" | "–" | "minus" => Some('-'),
            "×" | "x" | "*" | "times" => Some('*'),
            "of" if gap == " of " => Some('*'),
            "÷" | "/" | "divided by" => Some('/'),
            "=" | "≈" => Some('='),
            "(" => Some('('),
            ")" => Some(')'),
            "," | ";" | ":" | "." | "。" | "|" | "#" => Some(';'),
            word if word.starts_with(char::is_alphabetic) => {
                words += 1;
                None
            }
            _ => Some('?'),
        });
    }
    let brackets = signs.iter().rev().take_while(|sign| **sign == '(').count();
    let is_bullet = is_first && signs == ['-'] && words == 0;
    if signs.len() == brackets || words > MOST_WORDS || is_bullet || (is_first && signs.last() == Some(&'='))
    {
        signs = [vec![';'], vec!['('; brackets]].concat();
    }
    (signs, rate)
}

struct Evaluator<'t, 'q> {
    rest: &'t [Token<'q>],
    /// Whether figures count in seconds, bytes and so on, or as they are written.
    converts: bool,
}

impl Evaluator<'_, '_> {
    fn sum(&mut self) -> Option<f64> {
        let mut sum = self.product()?;
        while let [Token::Sign(sign @ ('+' | '-')), rest @ ..] = self.rest {
            self.rest = rest;
            let term = self.product()?;
            // "$200 + 10%" adds a share of the $200.
            let is_bare_share = matches!(&rest[..rest.len() - self.rest.len()], [Token::Figure(one, _)] if one.unit == Some(Unit::PERCENT));
            let term = if is_bare_share && sum.abs() > 1.0 { term * sum } else { term };
            sum += if *sign == '+' { term } else { -term };
        }
        Some(sum)
    }

    fn product(&mut self) -> Option<f64> {
        let mut product = self.factor()?;
        while let [Token::Sign(sign @ ('*' | '/')), rest @ ..] = self.rest {
            self.rest = rest;
            let factor = self.factor()?;
            product = if *sign == '*' { product * factor } else { product / factor };
        }
        Some(product)
    }

    fn factor(&mut self) -> Option<f64> {
        let (first, rest) = self.rest.split_first()?;
        self.rest = rest;
        match *first {
            Token::Figure(figure, Some(rate)) if figure.dimension() == Some(rate.dimension) => {
                Some(figure.amount() / rate.size)
            }
            Token::Figure(figure, _) if self.converts || figure.unit == Some(Unit::PERCENT) => {
                Some(figure.amount())
            }
            Token::Figure(figure, _) => Some(figure.value),
            Token::Sign('(') => {
                let sum = self.sum()?;
                self.rest = self.rest.strip_prefix(&[Token::Sign(')')])?;
                Some(sum)
            }
            Token::Sign(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_sum_is_worked_out_again() {
        for (text, expected) in [
            ("That is 15 days × 7 years = 105 days.", Some((105.0, true))),
            ("15 days/year x 7 = 115 days", Some((105.0, false))),
            ("In 2024 you pay (3 + 2) * $10 = $50, at most", Some((50.0, true))),
            ("It is $2,400 ($100 per month × 2 years = $2,400).", Some((2400.0, true))),
            ("2 weeks + 3 days = 17 days", Some((17.0, true))),
            ("2 weeks + 3 days = 5 days", Some((17.0, false))),
            ("- 85% of $400 = $340", Some((340.0, true))),
            ("$200 + 10% = $220", Some((220.0, true))),
            ("100% − 85% = 15%", Some((15.0, true))),
            ("30 / 120 = 25%", Some((25.0, true))),
            ("total = 10 / 4 = 2.5", Some((2.5, true))),
            ("每年15天 × 7年 = 106天", Some((105.0, false))),
            ("3-5 days × 2 = 6-10 days", None),
            ("n + 3 × 2 = 10", None),
            ("10:30 + 2 hours = 12:30", None),
            ("2 ** 3 * 2 = 16", None),
            ("retries = 3", None),
            ("1 + 1 == 3", None),
        ] {
            let found =
                Equation::all_in(text).pop().map(|one| ((one.value * 1e6).round() / 1e6, one.holds()));
            assert_eq!(found, expected, "{text}");
        }
    }
}
