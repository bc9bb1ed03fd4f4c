//! Reading the numbers in a text, however they are written: 14, fourteen and 十四 are one number.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Match, Regex};

use super::Quantity;
use super::units::{Dimension, Unit};

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";
const MONTHS: &str = "January February March April May June July August September October November December";
const CHINESE_DIGITS: &str = "零一二三四五六七八九";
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

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Value(f64),
    /// A word that multiplies what stands before it: hundred, 万.
    Scale(f64),
}

/// With those that may be none, and with each part of a date by itself.
pub fn numbers(text: &str) -> Vec<Quantity> {
    let tokens: Vec<_> = TOKEN.find_iter(text).collect();
    let mut numbers: Vec<Quantity> = Vec::new();
    let mut at = 0;
    while let Some(&first) = tokens.get(at) {
        let (parts, taken) = numeral(text, &tokens[at..]);
        let (before, is_digits) =
            (&text[..first.start()], first.as_str().starts_with(|c: char| c.is_ascii_digit()));
        let last_end = numbers.last().map(|last| last.span.end);
        if last_end > Some(before.len()) || (is_digits && is_in_a_name(&before[last_end.unwrap_or(0)..])) {
            at += 1;
        } else if parts.is_empty() {
            numbers.extend(
                date(text, first).into_iter().chain(version(text, first)).chain(implied(text, first)),
            );
            at += 1;
        } else {
            let number = measured(text, first.start()..tokens[at + taken - 1].end(), &parts);
            let number = signed(text, number, last_end);
            // The 零 of 零下 was no number.
            numbers.pop_if(|last| last.span.end > number.span.start);
            numbers.push(number);
            at += taken;
        }
    }
    numbers
}

/// Whether digits after this text belong to a name, as in latin1, UTF-8, `HEAD@{2}` and `argv[1]`. Those of v1.2 do not.
fn is_in_a_name(before: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:[A-Za-z][_/~^\[]|[A-Z]{2}-|@\{|[A-Za-uw-z]|[A-Za-z]v)$")
            .expect("the pattern is valid")
    });
    NAME.is_match(&before[before.floor_char_boundary(before.len().saturating_sub(3))..])
}

/// A hyphen after a word or another number is no minus.
fn signed(text: &str, number: Quantity, last_end: Option<usize>) -> Quantity {
    let signs = ["-", "−", "negative ", "零下", "负"];
    let before = signs.iter().find_map(|sign| text[..number.span.start].strip_suffix(sign));
    let is_hyphen = |before: &str| {
        before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '-')
            || last_end == Some(before.trim_end().len())
    };
    match before.filter(|before| !is_hyphen(before)) {
        Some(before) => {
            Quantity::new(text, before.len()..number.span.end, -number.value, number.unit, number.is_certain)
        }
        None => number,
    }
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
fn measured(text: &str, numeral: Range<usize>, parts: &[Part]) -> Quantity {
    let (before, mut value) = (&text[..numeral.start], value_of(parts));
    // Speech leaves out the last scale: 两万五 is 25,000, unlike 两万零五.
    if let [.., Part::Scale(scale), Part::Value(digit)] = *parts
        && !text[numeral.clone()].ends_with(|c: char| c.is_ascii())
    {
        value += digit * (scale / 10.0 - 1.0);
    }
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
    Quantity::new(text, span, value, unit, is_certain)
}

/// The three numbers of 2024-08-27.
fn date(text: &str, token: Match) -> Vec<Quantity> {
    let fields = [(0..4, Dimension::Year), (5..7, Dimension::Month), (8..10, Dimension::Day)];
    let field = |(digits, dimension): (Range<usize>, Dimension)| {
        let span = token.start() + digits.start..token.start() + digits.end;
        Some(Quantity::new(text, span.clone(), text[span].parse().ok()?, Some(Unit::one(dimension)), true))
    };
    fields.into_iter().filter(|_| token.as_str().contains('-')).filter_map(field).collect()
}

/// 1.4.2, as one value that no other version shares.
fn version(text: &str, token: Match) -> Option<Quantity> {
    let value = token
        .as_str()
        .split('.')
        .try_fold(0.0, |sum, part| Some(sum * 1e3 + part.parse::<u16>().ok()? as f64))?;
    Some(Quantity::new(text, token.range(), value, Some(Unit::one(Dimension::Version)), true))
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
fn implied(text: &str, token: Match) -> Option<Quantity> {
    let (word, rest) = (token.as_str().to_ascii_lowercase(), &text[token.end()..]);
    let number = |value, unit, is_certain| Some(Quantity::new(text, token.range(), value, unit, is_certain));
    let of_unit = |rest: &str, value, is_certain| {
        let (unit, length) =
            Unit::at_start_of(rest).filter(|(unit, _)| unit.dimension == Dimension::Duration)?;
        Some(Quantity::new(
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
