//! The numbers in a text, however they are written: 14, fourteen and 十四 are one number.

use std::mem::discriminant;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::units::{Dimension, Unit};

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";
const MONTHS: &str = "January February March April May June July August September October November December";
const CHINESE_DIGITS: &str = "零一二三四五六七八九";
/// A bare number among these is nearly always a year.
const YEARS: Range<f64> = 1800.0..2100.0;
const CURRENCIES: [char; 4] = ['$', '€', '£', '¥'];
/// After one of these, a Chinese numeral counts something. Elsewhere it is often part of a word: 四川, 十分.
const MEASURE_WORDS: &str = "个天日年月周次秒倍条项位名人台份页行种件元岁米点号层步张家轮";
/// After one of these, 一天 names a day and counts none: 第一天, 同一天, 下一年.
const DETERMINERS: [char; 12] = ['第', '周', '期', '同', '这', '那', '哪', '某', '每', '上', '下', '前'];
/// After one of these, "a week" is a length of time. Elsewhere it is mostly a rate: $10 a week.
const BEFORE_A_DURATION: &str =
    "within in for after than to least most about take takes last lasts have has is of wait allow get only";
const RATES: [(&str, &str); 7] = [
    ("hourly", "hour"),
    ("daily", "day"),
    ("weekly", "week"),
    ("monthly", "month"),
    ("yearly", "year"),
    ("annual", "year"),
    ("annually", "year"),
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let date = "[0-9]{4}-[01][0-9]-[0-3][0-9]";
    let digits = r"[0-9]{1,3}(?:[,_][0-9]{3})+(?-u:\b)(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)*";
    Regex::new(&format!("{date}|{digits}|[A-Za-z]+|百分之|[{CHINESE_DIGITS}〇两十百千万亿半每]"))
        .expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// With its unit.
    pub span: Range<usize>,
    pub written: String,
    pub value: f64,
    pub unit: Option<Unit>,
    /// Not so for "one", "second" or the 三 of 第三方, which may be no number at all.
    pub is_certain: bool,
}

impl Number {
    /// Whether `source` bears this number. "14 days" is borne by "2 weeks" and by a bare 14, and not by "14 weeks".
    pub fn agrees_with(&self, source: &Self) -> bool {
        let is_within = |one: f64, other: f64, slack: f64| (one - other).abs() <= one * (slack + 1e-13);
        match (self.unit, source.unit) {
            // "Monthly" bears "once a month", and no count of 30 days.
            (Some(own), Some(other)) if !source.is_certain => own == other && self.value == source.value,
            (Some(own), Some(other)) => {
                own.dimension == other.dimension
                    && is_within(self.amount(), source.amount(), own.slack(other))
            }
            // Code and settings give bare numbers, mostly of seconds, milliseconds or bytes.
            (Some(own), None) if source.is_certain => {
                let milliseconds = (own.dimension == Dimension::Duration).then(|| self.amount() * 1e3);
                let mut readings = [self.value, self.amount()].into_iter().chain(milliseconds);
                readings.any(|reading| is_within(reading, source.value, 0.0))
            }
            // Python 3.1 is not 3.10.
            (None, None)
                if self.value >= 1.0 && [self, source].iter().all(|bare| bare.written.contains('.')) =>
            {
                self.value == source.value
                    && self.written.rsplit('.').next() == source.written.rsplit('.').next()
            }
            _ => is_within(self.value, source.value, 0.0),
        }
    }

    /// The value in seconds, bytes or wholes.
    pub fn amount(&self) -> f64 {
        self.value * self.unit.map_or(1.0, |unit| unit.size)
    }

    /// Whether one could be written by mistake for the other.
    pub fn measures_the_same_as(&self, other: &Self) -> bool {
        let shape = |bare: &Self| (bare.written.contains('.'), YEARS.contains(&bare.value));
        match (self.unit, other.unit) {
            (None, None) => shape(self) == shape(other),
            (own, other) => {
                own.map(|unit| discriminant(&unit.dimension))
                    == other.map(|unit| discriminant(&unit.dimension))
            }
        }
    }

    /// "Two ways" often counts what a source only lists.
    pub fn is_small_count(&self) -> bool {
        self.unit.is_none() && self.value <= 10.0 && !self.written.starts_with(|c: char| c.is_ascii_digit())
    }

    fn new(text: &str, span: Range<usize>, value: f64, unit: Option<Unit>, is_certain: bool) -> Self {
        Self { written: text[span.clone()].to_owned(), span, value, unit, is_certain }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Value(f64),
    /// A word that multiplies what stands before it: hundred, 万.
    Scale(f64),
}

pub fn numbers(text: &str) -> Vec<Number> {
    let tokens: Vec<_> = TOKEN.find_iter(text).collect();
    let mut numbers: Vec<Number> = Vec::new();
    let mut at = 0;
    while let Some(&first) = tokens.get(at) {
        let (parts, taken) = numeral(text, &tokens[at..]);
        if numbers.last().is_some_and(|last| first.start() < last.span.end) {
            at += 1;
        } else if parts.is_empty() {
            numbers.extend(
                date(text, first).into_iter().chain(version(text, first)).chain(implied(text, first)),
            );
            at += 1;
        } else {
            numbers.push(measured(text, first.start()..tokens[at + taken - 1].end(), &parts));
            at += taken;
        }
    }
    numbers
}

/// The parts of the numeral that the tokens start with, and how many tokens it takes.
fn numeral(text: &str, tokens: &[Match]) -> (Vec<Part>, usize) {
    let (mut parts, mut taken, mut end) = (Vec::new(), 0, tokens[0].start());
    while let Some(token) = tokens.get(taken)
        && matches!(&text[end..token.start()], "" | " " | "-")
    {
        let is_and = token.as_str() == "and" && parts.last() == Some(&Part::Scale(100.0));
        let Some(next) = tokens.get(taken + usize::from(is_and)) else { break };
        let is_suffix = taken > 0 && end == next.start();
        let part = match next.as_str() {
            "k" | "K" if is_suffix => Some(Part::Scale(1e3)),
            "m" | "M" if is_suffix && text[..tokens[0].start()].ends_with(CURRENCIES) => {
                Some(Part::Scale(1e6))
            }
            word => part(word),
        };
        let follows = |&part: &Part| parts.last().is_none_or(|&last| continues(last, part, next.as_str()));
        let Some(part) = part.filter(follows) else { break };
        parts.push(part);
        (taken, end) = (taken + 1 + usize::from(is_and), next.end());
    }
    (parts, taken)
}

/// A numeral with what the text on either side says that it measures.
fn measured(text: &str, numeral: Range<usize>, parts: &[Part]) -> Number {
    let (before, mut value) = (&text[..numeral.start], value_of(parts));
    let half = [" and a half", "个半"].into_iter().find(|half| text[numeral.end..].starts_with(half));
    value += half.map_or(0.0, |_| 0.5);
    let Range { start, end } = numeral.start..numeral.end + half.map_or(0, str::len);
    let (rest, follows_month) = (text[end..].trim_start(), before.trim_end().ends_with('月'));
    let in_date = |dimension| (Some(Unit::one(dimension)), start..text.len() - rest.len() + '月'.len_utf8());
    let (unit, span) = match Unit::at_start_of(&text[end..]) {
        _ if before.ends_with("百分之") => (Some(Unit::PERCENT), start - "百分之".len()..end),
        _ if let Some(sign) = before.chars().next_back().filter(|sign| CURRENCIES.contains(sign)) => {
            (Some(Unit::one(Dimension::Money(sign))), start - sign.len_utf8()..end)
        }
        _ if rest.starts_with('年') && value > 1000.0 => in_date(Dimension::Year),
        _ if rest.starts_with('月') => in_date(Dimension::Month),
        _ if rest.starts_with(['日', '号']) && follows_month => in_date(Dimension::Day),
        Some((unit, length)) => (Some(unit), start..end + length),
        None => (None, start..end),
    };
    let is_certain = match text[start..].chars().next() {
        Some('0'..='9') => true,
        Some('A'..='z') => value > 1.0 || unit.is_some(),
        _ if matches!(parts[0], Part::Scale(scale) if scale > 10.0) || before.ends_with(DETERMINERS) => false,
        _ => {
            parts.len() > 1
                || unit.is_some()
                || (value > 1.0 && rest.starts_with(|c| MEASURE_WORDS.contains(c)))
        }
    };
    Number::new(text, span, value, unit, is_certain)
}

/// The three numbers of 2024-08-27.
fn date(text: &str, token: Match) -> Vec<Number> {
    let fields = [(0..4, Dimension::Year), (5..7, Dimension::Month), (8..10, Dimension::Day)];
    let field = |(digits, dimension): (Range<usize>, Dimension)| {
        let span = token.start() + digits.start..token.start() + digits.end;
        Some(Number::new(text, span.clone(), text[span].parse().ok()?, Some(Unit::one(dimension)), true))
    };
    fields.into_iter().filter(|_| token.as_str().contains('-')).filter_map(field).collect()
}

/// 1.4.2, as one value that no other version shares.
fn version(text: &str, token: Match) -> Option<Number> {
    let value = token
        .as_str()
        .split('.')
        .try_fold(0.0, |sum, part| Some(sum * 1e3 + part.parse::<u16>().ok()? as f64))?;
    Some(Number::new(text, token.range(), value, Some(Unit::one(Dimension::Version)), true))
}

fn part(token: &str) -> Option<Part> {
    let position = |words: &str| words.split(' ').position(|word| word.eq_ignore_ascii_case(token));
    Some(match token.to_ascii_lowercase().as_str() {
        "十" => Part::Scale(10.0),
        "百" | "hundred" => Part::Scale(100.0),
        "千" | "thousand" => Part::Scale(1e3),
        "万" => Part::Scale(1e4),
        "million" => Part::Scale(1e6),
        "亿" => Part::Scale(1e8),
        "billion" => Part::Scale(1e9),
        "两" => Part::Value(2.0),
        "〇" => Part::Value(0.0),
        _ if token.starts_with(|c: char| c.is_ascii_digit()) => {
            Part::Value(token.replace([',', '_'], "").parse().ok()?)
        }
        _ => {
            let chinese = CHINESE_DIGITS.chars().position(|digit| token.starts_with(digit));
            Part::Value(position(SMALL).or(position(TENS).map(|at| 20 + 10 * at)).or(chinese)? as f64)
        }
    })
}

fn continues(last: Part, next: Part, written: &str) -> bool {
    match (last, next) {
        (_, Part::Scale(_)) => true,
        _ if written.starts_with(|c: char| c.is_ascii_digit()) => false,
        (Part::Scale(scale), Part::Value(value)) => value < scale,
        (Part::Value(tens), Part::Value(ones)) if written.is_ascii() => {
            (20.0..100.0).contains(&tens) && tens % 10.0 == 0.0 && ones < 10.0
        }
        (Part::Value(digit), Part::Value(_)) => digit < 10.0,
    }
}

fn value_of(parts: &[Part]) -> f64 {
    // The amounts so far, each with the largest scale in it.
    let mut amounts: Vec<(f64, f64)> = Vec::new();
    for &part in parts {
        match (part, amounts.last_mut()) {
            // A year is read digit by digit: 二〇二四.
            (Part::Value(digit), Some((digits, 1.0))) if *digits < 10.0 || is_digit_by_digit(parts) => {
                *digits = *digits * 10.0 + digit;
            }
            (Part::Value(value), _) => amounts.push((value, 1.0)),
            (Part::Scale(scale), _) => {
                let smaller =
                    amounts.iter().rposition(|&(_, largest)| largest >= scale).map_or(0, |at| at + 1);
                let sum: f64 = amounts.drain(smaller..).map(|(amount, _)| amount).sum();
                amounts.push((if sum == 0.0 { scale } else { sum * scale }, scale));
            }
        }
    }
    amounts.iter().map(|(amount, _)| amount).sum()
}

fn is_digit_by_digit(parts: &[Part]) -> bool {
    parts.iter().all(|part| matches!(part, Part::Value(digit) if *digit < 10.0))
}

/// The number that a word stands for: March is 3, "a week" 1 week, and "half an hour" 30 minutes.
fn implied(text: &str, token: Match) -> Option<Number> {
    let (word, rest) = (token.as_str().to_ascii_lowercase(), &text[token.end()..]);
    let number = |value, unit, is_certain| Some(Number::new(text, token.range(), value, unit, is_certain));
    let of_unit = |rest: &str, value, is_certain| {
        let (unit, length) =
            Unit::at_start_of(rest).filter(|(unit, _)| unit.dimension == Dimension::Duration)?;
        Some(Number::new(
            text,
            token.start()..text.len() - rest.len() + length,
            value,
            Some(unit),
            is_certain,
        ))
    };
    let is_month = |month: &str| month == token.as_str() || month[..3] == *token.as_str();
    match &*word {
        "a" | "an" => {
            let previous = text[..token.start()].split_whitespace().next_back().unwrap_or_default();
            let is_duration = BEFORE_A_DURATION.split(' ').any(|word| word.eq_ignore_ascii_case(previous));
            of_unit(rest, 1.0, is_duration && !rest.starts_with(" second"))
        }
        "each" | "every" | "per" | "每" => of_unit(rest, 1.0, false),
        "half" | "半" => {
            let rest = rest.strip_prefix(" an ").or(rest.strip_prefix(" a ")).unwrap_or(rest);
            of_unit(rest, 0.5, true).or_else(|| number(50.0, Some(Unit::PERCENT), false))
        }
        "once" | "single" => number(1.0, None, false),
        "twice" | "both" | "double" | "doubles" | "pair" => number(2.0, None, false),
        "dozen" => number(12.0, None, false),
        _ if let Some((_, unit)) = RATES.iter().find(|(rate, _)| *rate == word) => {
            number(1.0, Unit::at_start_of(unit).map(|(unit, _)| unit), false)
        }
        _ if let Some(at) = MONTHS.split(' ').position(is_month) => {
            number((at + 1) as f64, Some(Unit::one(Dimension::Month)), word.len() > 3)
        }
        _ => number((ORDINALS.split(' ').position(|ordinal| ordinal == word)? + 1) as f64, None, false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &[f64]) {
        let certain = numbers(text).into_iter().filter(|number| number.is_certain);
        assert_eq!(certain.map(|number| number.value).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn every_spelling_gives_the_value() {
        check("14, fourteen, 十四天", &[14.0; 3]);
        check("1,500,000 or 1.5 million or 150万 or 一百五十万", &[1.5e6; 4]);
        check("two hundred and five; 二百零五; twenty-one; 二〇二四年", &[205.0, 205.0, 21.0, 2024.0]);
        check("3-5 days from 9 March, 百分之二十", &[3.0, 5.0, 9.0, 3.0, 20.0]);
        check("$120k, $5m, 2024-08-27, two and a half hours", &[1.2e5, 5e6, 2024.0, 8.0, 27.0, 2.5]);
    }

    #[test]
    fn words_that_only_look_like_numbers_are_not_certain() {
        check(
            "one may wait a second, for $0 a week; 下一年一般十分钟后，第三方在四川十分统一，万一",
            &[0.0, 10.0],
        );
    }

    #[test]
    fn amounts_agree_across_units() {
        let agree = |(one, other)| numbers(one)[0].agrees_with(&numbers(other)[0]);
        let same = [
            ("十四天", "14-day"),
            ("14 days", "14"),
            ("21 days", "3 weeks"),
            ("72 months", "six years"),
            ("a month", "30 business days"),
            ("half an hour", "30 minutes"),
            ("两小时", "7200"),
            ("5s", "5000 ms"),
            ("百分之二", "2%"),
            ("1 GB", "1000 MB"),
            ("$1,200", "1200 dollars"),
        ];
        same.into_iter().for_each(|pair| assert!(agree(pair), "{pair:?}"));
        let different = [
            ("14 weeks", "14 days"),
            ("61 months", "5 years"),
            ("$5", "5 days"),
            ("€50", "$50"),
            ("50 美元", "50 元"),
            ("3.1", "3.10"),
            ("1.4.2", "1.4.3"),
            ("3月", "3个月"),
            ("30 days", "monthly"),
        ];
        different.into_iter().for_each(|pair| assert!(!agree(pair), "{pair:?}"));
    }

    #[test]
    fn spans_are_in_order_and_on_character_boundaries() {
        let pieces = [
            "1",
            "2024-08-27",
            ".",
            " ",
            "半",
            "个",
            "月",
            "年",
            "百分之",
            "二",
            "€",
            "k",
            "a",
            "half",
            "-",
            "s",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let found = numbers(&text);
            assert!(
                found.iter().all(|number| text.get(number.span.clone()) == Some(&number.written)),
                "{text}"
            );
            assert!(found.is_sorted_by(|one, next| one.span.end <= next.span.start), "{text}");
        }
    }
}
