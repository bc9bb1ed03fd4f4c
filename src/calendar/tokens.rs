//! The words for time in English and Chinese, as tokens that one grammar reads.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token {
    Number(u32),
    Year(i32),
    /// From 1, for January.
    Month(u32),
    /// From 0, for Monday.
    Weekday(u32),
    /// A half or a quarter of a year: its first month, and how many it has.
    Part(u32, u32),
    Quarter,
    /// "First", which counts only with the word after it.
    Ordinal(u32),
    Unit(Unit),
    Last,
    This,
    Past,
    Ago,
    The,
    In,
    Since,
    After,
    Before,
    Until,
    To,
    About,
    Possessive,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Day,
    Week,
    Month,
    Year,
}

use Token::{
    About, After, Ago, Before, In, Last, Number, Other, Past, Possessive, Since, The, This, To, Until,
};

const DAY: Token = Token::Unit(Unit::Day);
const WEEK: Token = Token::Unit(Unit::Week);
const MONTH: Token = Token::Unit(Unit::Month);
const YEAR: Token = Token::Unit(Unit::Year);
/// "A few days" errs wide, since a filter should not lose what was meant.
const FEW: Token = Number(5);

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve";
const ORDINALS: &str = "first second third fourth";
const CHINESE_DIGITS: &str = "一二三四五六七八九";

const WORDS: &[(&str, &[Token])] = &[
    ("day days night morning afternoon evening 天 日 号", &[DAY]),
    ("week weeks weekend 周 周末 星期 礼拜 个星期 个礼拜", &[WEEK]),
    ("month months 月 月份 个月", &[MONTH]),
    ("year years 年", &[YEAR]),
    ("today tonight 今天 今日 今早 今晚", &[This, DAY]),
    ("yesterday 昨天 昨日 昨晚", &[Last, DAY]),
    ("前天", &[Number(2), DAY, Ago]),
    ("大前天", &[Number(3), DAY, Ago]),
    ("今年", &[This, YEAR]),
    ("去年", &[Last, YEAR]),
    ("前年", &[Number(2), YEAR, Ago]),
    ("上上周", &[Number(2), WEEK, Ago]),
    ("上上个月", &[Number(2), MONTH, Ago]),
    ("半年", &[Number(6), MONTH]),
    ("上半年", &[Token::Part(1, 6)]),
    ("下半年", &[Token::Part(7, 6)]),
    ("quarter 季度 个季度", &[Token::Quarter]),
    ("第", &[The]),
    ("last previous 上 上一", &[Last]),
    ("this 本 这 这一", &[This]),
    ("past 最近 近 过去 过去的", &[Past]),
    ("ago 前", &[Ago]),
    ("a", &[Number(1)]),
    ("两", &[Number(2)]),
    ("few 几", &[FEW]),
    ("the", &[The]),
    ("in on during from of over within between 在 从 内", &[In]),
    ("since 以来 至今", &[Since]),
    ("after 之后 以后", &[After]),
    ("before 之前 以前", &[Before]),
    ("until till", &[Until]),
    ("to and through 到 至 和", &[To]),
    ("about 关于 有关", &[About]),
    ("'s ’s 的", &[Possessive]),
    // Words that hold or overlap one of the above, as 以上周期 holds 上周.
    (
        "周期 周围 周边 周年 每周 以上 所以 可以 加上 目前 当前 提前 如今 成本 版本 基本 内容 一共 一些 一起 一直 一下",
        &[Other],
    ),
    ("日记 日志 日报 日程 日期 日本 天气 线上 网上 早上 晚上 马上 文本 脚本", &[Other]),
    // No note is from next week, and 下周五 must not pass for 周五.
    ("下周 下星期 下个星期 下礼拜", &[Other]),
];

/// The tokens with their places. Spaces, and the marks between the parts of a date, give none.
pub fn tokenize(text: &str) -> (Vec<Token>, Vec<Range<usize>>) {
    let (mut tokens, mut spans) = (Vec::<Token>::new(), Vec::<Range<usize>>::new());
    let mut at = 0;
    while at < text.len() {
        // The 日 of 5日记录 ends a date, and starts no 日记.
        let is_counted_day = matches!(tokens.last(), Some(Number(_))) && text[at..].starts_with(['日', '天']);
        let (length, read) = if is_counted_day { ('日'.len_utf8(), vec![DAY]) } else { read(&text[at..]) };
        let (word, span) = (&text[at..at + length], at..at + length);
        at = span.end;
        let before = tokens.last_mut().zip(spans.last_mut());
        if let Some((before, start)) = before
            && let Some(joined) = join(*before, word)
        {
            (*before, start.end) = (joined, span.end);
            continue;
        }
        for token in read {
            // 周五 is Friday.
            let weekday = "一二三四五六日天".chars().position(|day| word == day.to_string());
            tokens.push(match weekday.filter(|_| tokens.last() == Some(&WEEK)) {
                Some(day) => Token::Weekday(day.min(6) as u32),
                None => token,
            });
            spans.push(span.clone());
        }
    }
    (tokens, spans)
}

/// A number with its ending: 2026年, 3月, 1st.
fn join(before: Token, word: &str) -> Option<Token> {
    match (before, word) {
        (Token::Year(_), "年") | (Number(_), "st" | "nd" | "rd" | "th") => Some(before),
        (Number(month), "月" | "月份") => Some(Token::Month(month)),
        (Number(quarter @ 1..=4) | Token::Ordinal(quarter), "quarter" | "季度") => {
            Some(Token::Part(quarter * 3 - 2, 3))
        }
        (Token::Ordinal(half @ 1..=2), "half") => Some(Token::Part(half * 6 - 5, 6)),
        _ => None,
    }
}

/// The length of the first word, and its tokens.
fn read(text: &str) -> (usize, Vec<Token>) {
    let run = |belongs: fn(char) -> bool| &text[..text.find(|c| !belongs(c)).unwrap_or(text.len())];
    let first = text.chars().next().unwrap_or_default();
    if first.is_ascii_digit() {
        let digits = run(|c| c.is_ascii_digit());
        return (digits.len(), number(digits).unwrap_or(vec![Other]));
    }
    if first.is_ascii_alphabetic() {
        if let [b'Q' | b'q', quarter @ b'1'..=b'4'] = run(|c| c.is_ascii_alphanumeric()).as_bytes() {
            return (2, vec![Token::Part(u32::from(quarter - b'1') * 3 + 1, 3)]);
        }
        let word = run(|c| c.is_ascii_alphabetic());
        return (word.len(), english(&word.to_ascii_lowercase()));
    }
    if first.is_whitespace() || "-/._,".contains(first) {
        return (first.len_utf8(), Vec::new());
    }
    let longest = words().filter(|(word, _)| text.starts_with(word)).max_by_key(|(word, _)| word.len());
    match (longest, run(|c| c == '十' || CHINESE_DIGITS.contains(c))) {
        (Some((word, tokens)), _) => (word.len(), tokens.to_vec()),
        (None, "") => (first.len_utf8(), vec![Other]),
        (None, numeral) => (numeral.len(), vec![chinese_number(numeral).map_or(Other, Number)]),
    }
}

fn words() -> impl Iterator<Item = (&'static str, &'static [Token])> {
    WORDS.iter().flat_map(|&(words, tokens)| words.split(' ').map(move |word| (word, tokens)))
}

fn english(word: &str) -> Vec<Token> {
    let among = |names: &str, is_short_for: fn(&str, &str) -> bool| {
        names
            .split(' ')
            .zip(0..)
            .find(|(name, _)| *name == word || is_short_for(name, word))
            .map(|found| found.1)
    };
    let named = among(MONTHS, |name, word| name[..3] == *word)
        .map(|month: u32| Token::Month(month + 1))
        .or_else(|| among(WEEKDAYS, |_, _| false).map(Token::Weekday))
        .or_else(|| among(ORDINALS, |_, _| false).map(|place| Token::Ordinal(place + 1)))
        .or_else(|| among(NUMBERS, |_, _| false).map(|number| Number(number + 1)));
    let listed = words().find(|(listed, _)| *listed == word);
    listed.map_or(vec![named.unwrap_or(Other)], |(_, tokens)| tokens.to_vec())
}

/// Eight digits are a date, and twelve or fourteen a date and a time.
fn number(digits: &str) -> Option<Vec<Token>> {
    let year = digits.get(..4).and_then(|year| year.parse().ok()).filter(|year| (1900..2200).contains(year));
    Some(match (year, digits.len()) {
        (Some(year), 4) => vec![Token::Year(year)],
        (Some(year), 8 | 12 | 14) => {
            vec![Token::Year(year), Number(digits[4..6].parse().ok()?), Number(digits[6..8].parse().ok()?)]
        }
        _ => vec![Number(digits.parse().ok()?)],
    })
}

/// From 一 to 九十九.
fn chinese_number(numeral: &str) -> Option<u32> {
    let digit = |text: &str| {
        CHINESE_DIGITS.chars().zip(1..).find(|(c, _)| text == c.to_string()).map(|found| found.1)
    };
    let digit_or = |text: &str, absent: u32| if text.is_empty() { Some(absent) } else { digit(text) };
    match numeral.split_once('十') {
        Some((tens, ones)) => Some(digit_or(tens, 1)? * 10 + digit_or(ones, 0)?),
        None => digit(numeral),
    }
}
