//! The numbers in a text, however they are written: 14, fourteen and 十四 are one number.

use std::sync::LazyLock;

use regex::Regex;

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen \
    fifteen sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth \
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth";
const MONTHS: &str = "January February March April May June July August September October November December";
const CHINESE_DIGITS: &str = "零一二三四五六七八九";
/// After one of these, a Chinese numeral counts something. Elsewhere it is often part of a word: 四川, 十分.
const MEASURE_WORDS: &str = "个天日年月周次秒倍条项位名人台份页行种件元岁米点号层步张家轮";

/// Each unit's spellings. A longer one comes before any that it starts with.
const UNITS: [&str; 13] = [
    "millisecond ms 毫秒",
    "second sec 秒",
    "minute min 分钟",
    "hour 小时 个小时",
    "day 天",
    "week 周 星期 个星期",
    "month 个月",
    "year 年",
    "% percent",
    "kilobyte kb kib",
    "megabyte mb mib",
    "gigabyte gb gib",
    "terabyte tb tib",
];

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let digits = r"[0-9]{1,3}(?:[,_][0-9]{3})+(?-u:\b)(?:\.[0-9]+)?|[0-9]+(?:\.[0-9]+)*";
    Regex::new(&format!("{digits}|[A-Za-z]+|百分之|[{CHINESE_DIGITS}〇两十百千万亿]"))
        .expect("the pattern is valid")
});

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    pub written: String,
    value: f64,
    unit: Option<usize>,
    /// Not so for "one", "second" or the 三 of 第三方, which may be no number at all.
    pub is_certain: bool,
}

impl Number {
    /// "14 days" is not borne by "14 weeks", but is by a bare 14.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_equal = (self.value - other.value).abs() <= self.value.abs() * 1e-12;
        is_equal && self.unit.zip(other.unit).is_none_or(|(own, other)| own == other)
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
    let mut numbers = Vec::new();
    let mut at = 0;
    while let Some(first) = tokens.get(at) {
        let mut parts: Vec<Part> = Vec::new();
        let mut end = first.start();
        while let Some(token) = tokens.get(at)
            && matches!(&text[end..token.start()], "" | " " | "-")
        {
            let is_and = token.as_str() == "and" && parts.last() == Some(&Part::Scale(100.0));
            let next = tokens.get(at + usize::from(is_and));
            let Some((next, part)) = next.and_then(|next| Some((next, part(next.as_str())?))) else { break };
            if !parts.last().is_none_or(|&last| continues(last, part, next.as_str())) {
                break;
            }
            parts.push(part);
            (at, end) = (at + 1 + usize::from(is_and), next.end());
        }
        if parts.is_empty() {
            let written = first.as_str().to_owned();
            // "A week" is 1 week, but "a key" is no number.
            let unit =
                unit_at(&text[first.end()..]).filter(|_| matches!(&*written, "a" | "an" | "each" | "every"));
            let value = unit.map(|_| (1.0, false)).or_else(|| implied(&written));
            numbers.extend(value.map(|(value, is_certain)| Number { written, value, unit, is_certain }));
            at += 1;
            continue;
        }
        let (written, rest) = (&text[first.start()..end], &text[end..]);
        let (value, unit) = (value_of(&parts), unit_at(rest));
        let is_certain = match written.chars().next() {
            Some('0'..='9') => true,
            Some('A'..='z') => value != 1.0 && value != 0.0,
            _ if matches!(parts[0], Part::Scale(scale) if scale > 10.0)
                || text[..first.start()].ends_with(['第', '周', '期']) =>
            {
                false
            }
            _ => {
                parts.len() > 1
                    || (value > 1.0 && (unit.is_some() || rest.starts_with(|c| MEASURE_WORDS.contains(c))))
            }
        };
        numbers.push(Number { written: written.to_owned(), value, unit, is_certain });
    }
    numbers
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

/// The number that another language may give as a numeral, as 3月 does March, and whether it is certain.
fn implied(word: &str) -> Option<(f64, bool)> {
    let month = MONTHS.split(' ').position(|month| month == word || month[..3] == *word);
    let ordinal = ORDINALS.split(' ').position(|ordinal| ordinal.eq_ignore_ascii_case(word));
    let value = match word.to_ascii_lowercase().as_str() {
        "once" | "single" => 1,
        "twice" | "both" | "double" | "doubles" | "pair" => 2,
        "dozen" => 12,
        _ => month.or(ordinal)? + 1,
    };
    Some((value as f64, month.is_some() && word.len() > 3))
}

fn unit_at(text: &str) -> Option<usize> {
    let text = text.trim_start_matches([' ', '-']);
    let word = text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default().to_ascii_lowercase();
    let is_spelt = |spelling: &str| match spelling.starts_with(|c: char| c.is_ascii_alphabetic()) {
        true => word == spelling || word.strip_suffix('s') == Some(spelling),
        false => text.starts_with(spelling),
    };
    UNITS.iter().position(|spellings| spellings.split(' ').any(is_spelt))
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
    }

    #[test]
    fn words_that_only_look_like_numbers_are_not_certain() {
        check("one may wait a second; 一般十分钟后，第三方在四川十分统一，万一", &[10.0]);
    }

    #[test]
    fn units_must_agree_where_both_have_one() {
        let agree = |one, other| numbers(one)[0].agrees_with(&numbers(other)[0]);
        assert!(agree("十四天", "14-day") && agree("14 days", "14") && !agree("14 weeks", "14 days"));
    }
}
