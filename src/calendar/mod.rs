//! Which days does this text name, in English or Chinese? Knows nothing of files or the clock.

mod tokens;

use std::fmt;
use std::ops::Range;

use chrono::{Datelike, Days, Months, NaiveDate};

use tokens::Token::{
    self, About, After, Ago, Before, In, Last, Month, Number, Part, Past, Possessive, Quarter, Since, The,
    This, To, Until, Weekday, Year,
};
use tokens::{Unit, tokenize};

/// Some days in a row, both ends included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub first: NaiveDate,
    pub last: NaiveDate,
}

/// A period that a text names.
pub struct Mention {
    pub period: Period,
    /// The words for the period itself.
    pub core: Range<usize>,
    /// The same with their preposition.
    pub span: Range<usize>,
    /// It can only count from now, as "yesterday" does. A manual may well speak of "March 2020" or "the last 7 days".
    pub is_relative: bool,
    /// It fits every year or week, as "March" does.
    pub recurs: bool,
    /// Alone, `may` and the `2019` of "Windows 2019" are no dates.
    pub is_stray: bool,
}

impl Period {
    pub const ALWAYS: Self = Self { first: NaiveDate::MIN, last: NaiveDate::MAX };

    fn day(day: NaiveDate) -> Self {
        Self { first: day, last: day }
    }

    /// The week, month or year that a day is in. Weeks start on Monday.
    fn around(day: NaiveDate, unit: Unit) -> Option<Self> {
        Some(match unit {
            Unit::Day => Self::day(day),
            Unit::Week => {
                let week = day.week(chrono::Weekday::Mon);
                Self { first: week.checked_first_day()?, last: week.checked_last_day()? }
            }
            Unit::Month => {
                Self { first: day.with_day(1)?, last: day.with_day(day.num_days_in_month().into())? }
            }
            Unit::Year => {
                Self { first: day.with_ordinal(1)?, last: NaiveDate::from_ymd_opt(day.year(), 12, 31)? }
            }
        })
    }

    /// Reads a text that is a period and nothing else, such as `2026-03` or `last week`. `7d` is the day a week ago.
    pub fn parse(text: &str, today: NaiveDate) -> Option<Self> {
        let units = [('d', Unit::Day), ('w', Unit::Week), ('m', Unit::Month), ('y', Unit::Year)];
        let age = units
            .into_iter()
            .find_map(|(letter, unit)| Some((text.strip_suffix(letter)?.parse().ok()?, unit)));
        if let Some((count, unit)) = age {
            return back(today, count, unit).map(Self::day);
        }
        let (tokens, _) = tokenize(text);
        let reading = read(&tokens, today).filter(|reading| reading.length == tokens.len())?;
        Some(reading.period)
    }

    pub fn contains(&self, day: NaiveDate) -> bool {
        (self.first..=self.last).contains(&day)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (self.first, self.last) {
            (first, last) if first == last => write!(formatter, "{first}"),
            (NaiveDate::MIN, last) => write!(formatter, "{last} or earlier"),
            (first, NaiveDate::MAX) => write!(formatter, "{first} or later"),
            (first, last) => write!(formatter, "{first} to {last}"),
        }
    }
}

/// The days that a text gives in full, each with where it ends. `01/02/2026` could be two, and is none.
pub fn days_in(text: &str) -> Vec<(NaiveDate, usize)> {
    let (tokens, spans) = tokenize(text);
    let days = tokens.windows(3).zip(spans.iter().skip(2));
    days.filter_map(|(tokens, last)| Some((full_day(tokens)??, last.end))).collect()
}

/// The day that a text starts with, and the text after it.
pub fn leading_day(text: &str) -> Option<(NaiveDate, &str)> {
    let (tokens, spans) = tokenize(text);
    let length = 3 + usize::from(tokens.get(3) == Some(&Token::Unit(Unit::Day)));
    Some((full_day(&tokens)??, &text[spans[length - 1].end..]))
}

/// The period that a question is most likely set in: its first relative one, or else its first.
pub fn mention_in(text: &str, today: NaiveDate) -> Option<Mention> {
    let mentions = mentions_in(text, today).into_iter().filter(|mention| !mention.is_stray);
    mentions.min_by_key(|mention| !mention.is_relative)
}

pub fn mentions_in(text: &str, today: NaiveDate) -> Vec<Mention> {
    let (tokens, spans) = tokenize(text);
    let (mut mentions, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let Some(Reading { mut period, length, is_relative, recurs }) = read(&tokens[at..], today) else {
            at += 1;
            continue;
        };
        let (mut start, mut end) = (at, at + length);
        if let Some((To | Until, rest)) = tokens[end..].split_first()
            && let Some((whole, length_of_end)) = range(&tokens[at..], rest, today)
        {
            (period, end) = (whole, end + 1 + length_of_end);
        }
        let core = spans[start].start..spans[end - 1].end;
        // English puts its preposition before the date, and Chinese mostly after it.
        let is_english = |at: usize| text[spans[at].clone()].is_ascii();
        let is_article = start > 0 && tokens[start - 1] == The;
        let before = start.checked_sub(1 + usize::from(is_article));
        // The 第 of 第二季度 is the date's own.
        start -= usize::from(is_article && !is_english(start - 1));
        let mut preposition = None;
        if let Some(before) =
            before.filter(|&at| tokens[at] == In || (is_bound(tokens[at]) && is_english(at)))
        {
            (preposition, start) = (Some(tokens[before]), before);
        }
        if end < tokens.len()
            && !is_english(end)
            && (is_bound(tokens[end]) || matches!(tokens[end], In | Ago))
        {
            (preposition, end) = (Some(tokens[end]), end + 1);
        }
        end += usize::from(tokens.get(end) == Some(&Possessive));
        let is_stray = length == 1 && is_english(at) && preposition.is_none();
        let is_subject = before.is_some_and(|at| tokens[at] == About);
        if let Some(period) = bounded(period, preposition).filter(|_| !is_subject) {
            mentions.push(Mention {
                period,
                core,
                span: spans[start].start..spans[end - 1].end,
                is_relative,
                recurs: recurs.is_some(),
                is_stray,
            });
        }
        at = end;
    }
    mentions
}

/// From the period that `from` starts with to the one that `to` starts with, and how many tokens that one has.
/// An end that lacks its year or week takes it from the other, as in "March to May 2024".
fn range(from: &[Token], to: &[Token], today: NaiveDate) -> Option<(Period, usize)> {
    let (mut start, mut end) = (read(from, today)?, read(to, today)?);
    if start.recurs.is_some() {
        start = read(from, end.period.last.min(today))?;
    } else if let Some(unit) = end.recurs {
        let next_time = match unit {
            Unit::Week => start.period.first.checked_add_days(Days::new(7))?,
            _ => start.period.first.checked_add_months(Months::new(12))?,
        };
        end = read(to, next_time.pred_opt()?.min(today))?;
    }
    let (first, last) = (start.period.first.min(end.period.first), start.period.last.max(end.period.last));
    Some((Period { first, last }, end.length))
}

fn is_bound(token: Token) -> bool {
    matches!(token, Since | After | Before | Until)
}

fn bounded(period: Period, preposition: Option<Token>) -> Option<Period> {
    Some(match preposition {
        Some(Since) => Period { first: period.first, ..Period::ALWAYS },
        Some(After) => Period { first: period.last.succ_opt()?, ..Period::ALWAYS },
        Some(Until) => Period { last: period.last, ..Period::ALWAYS },
        Some(Before | Ago) => Period { last: period.first.pred_opt()?, ..Period::ALWAYS },
        _ => period,
    })
}

struct Reading {
    period: Period,
    /// In tokens.
    length: usize,
    is_relative: bool,
    /// The words fit a period in every week or year, as "Friday" and "March" do. It is the latest that has begun.
    recurs: Option<Unit>,
}

/// The period that the tokens start with.
fn read(tokens: &[Token], today: NaiveDate) -> Option<Reading> {
    let fixed = |period: Period, length| Some(Reading { period, length, is_relative: false, recurs: None });
    let relative = |period: Period, length| Some(Reading { period, length, is_relative: true, recurs: None });
    let recurring = |unit: Unit, reading: Reading| Some(Reading { recurs: Some(unit), ..reading });
    let year_by = |which: Token| today.year() - i32::from(which == Last);
    let until_today = |count, unit| Some(Period { first: back(today, count, unit)?, last: today });
    let ago = |count, unit| Period::around(back(today, count, unit)?, unit);
    let in_week =
        |weeks_ago, day: u32| ago(weeks_ago, Unit::Week)?.first.checked_add_days(Days::new(day.into()));
    let month = |year, month| Period::around(NaiveDate::from_ymd_opt(year, month, 1)?, Unit::Month);
    let part = |year, first, months| {
        Some(Period { last: month(year, first + months - 1)?.last, ..month(year, first)? })
    };
    let quarter_of = |day: NaiveDate| part(day.year(), day.quarter() * 3 - 2, 3);
    let year_of = |month, day| today.year() - i32::from((month, day) > (today.month(), today.day()));
    let day = |year, month, day, length| {
        let has_unit = tokens.get(length) == Some(&Token::Unit(Unit::Day));
        fixed(Period::day(NaiveDate::from_ymd_opt(year, month, day)?), length + usize::from(has_unit))
    };
    let latest = |weekday, from: NaiveDate| {
        back(from, (from.weekday().num_days_from_monday() + 7 - weekday) % 7, Unit::Day).map(Period::day)
    };
    if let Some(date) = full_day(tokens) {
        return date.and_then(|date| day(date.year(), date.month(), date.day(), 3));
    }
    match *tokens {
        [Year(y), Month(m) | Number(m), ..] | [Month(m), Year(y), ..] => fixed(month(y, m)?, 2),
        [which @ (Last | This), Token::Unit(Unit::Year), Month(m), Number(d), ..] => {
            Some(Reading { is_relative: true, ..day(year_by(which), m, d, 4)? })
        }
        [which @ (Last | This), Token::Unit(Unit::Year), Month(m), ..]
        | [Month(m), which @ (Last | This), Token::Unit(Unit::Year), ..] => {
            relative(month(year_by(which), m)?, 3)
        }
        [Last, Month(m), ..] => relative(month(today.year() - i32::from(m >= today.month()), m)?, 2),
        [Month(m), Number(d), ..] | [Number(d), Month(m), ..] => {
            recurring(Unit::Year, day(year_of(m, d), m, d, 2)?)
        }
        [Month(m), ..] => recurring(Unit::Year, fixed(month(year_of(m, 1), m)?, 1)?),
        [Year(y), Part(m, n), ..] | [Part(m, n), Year(y), ..] => fixed(part(y, m, n)?, 2),
        [Part(m, n), In, Year(y), ..] | [Year(y), Possessive | The, Part(m, n), ..] => {
            fixed(part(y, m, n)?, 3)
        }
        [Part(m, n), In, The, Token::Unit(Unit::Year), ..] => {
            recurring(Unit::Year, fixed(part(year_of(m, 1), m, n)?, 4)?)
        }
        [which @ (Last | This), Token::Unit(Unit::Year), Part(m, n), ..] => {
            relative(part(year_by(which), m, n)?, 3)
        }
        [Part(m, n), In, which @ (Last | This), Token::Unit(Unit::Year), ..]
        | [which @ (Last | This), Token::Unit(Unit::Year), The, Part(m, n), ..] => {
            relative(part(year_by(which), m, n)?, 4)
        }
        [Part(m, n), ..] => recurring(Unit::Year, fixed(part(year_of(m, 1), m, n)?, 1)?),
        [Last, Quarter, ..] => relative(quarter_of(back(today, 3, Unit::Month)?)?, 2),
        [This, Quarter, ..] => relative(quarter_of(today)?, 2),
        [Year(y), ..] => fixed(Period::around(NaiveDate::from_yo_opt(y, 1)?, Unit::Year)?, 1),
        [Last, Token::Unit(Unit::Week), Weekday(d), ..] => relative(Period::day(in_week(1, d)?), 3),
        [This, Token::Unit(Unit::Week), Weekday(d), ..] => relative(Period::day(in_week(0, d)?), 3),
        [Last, Weekday(d), ..] => relative(latest(d, today.pred_opt()?)?, 2),
        [Token::Unit(Unit::Week), Weekday(d), ..] => recurring(Unit::Week, fixed(latest(d, today)?, 2)?),
        [Weekday(d), ..] => recurring(Unit::Week, fixed(latest(d, today)?, 1)?),
        [The, Token::Unit(Unit::Day), Before, Last, Token::Unit(Unit::Day), ..] => {
            relative(ago(2, Unit::Day)?, 5)
        }
        [The, Last, Token::Unit(unit), ..] => fixed(until_today(1, unit)?, 3),
        [Past, Token::Unit(unit), ..] => fixed(until_today(1, unit)?, 2),
        [Last | Past | This | Ago, Number(count), Token::Unit(unit), ..] => {
            fixed(until_today(count, unit)?, 3)
        }
        [Last, Token::Unit(unit), ..] => relative(ago(1, unit)?, 2),
        [This, Token::Unit(unit), ..] => relative(ago(0, unit)?, 2),
        [Number(count), Token::Unit(unit), Ago, ..] => relative(ago(count, unit)?, 3),
        _ => None,
    }
}

/// If the tokens start with a year, a month and a day: that date, if the calendar has it.
fn full_day(tokens: &[Token]) -> Option<Option<NaiveDate>> {
    match *tokens {
        [Year(y), Month(m) | Number(m), Number(d), ..]
        | [Month(m), Number(d), Year(y), ..]
        | [Number(d), Month(m), Year(y), ..] => Some(NaiveDate::from_ymd_opt(y, m, d)),
        _ => None,
    }
}

fn back(day: NaiveDate, count: u32, unit: Unit) -> Option<NaiveDate> {
    match unit {
        Unit::Day => day.checked_sub_days(Days::new(count.into())),
        Unit::Week => day.checked_sub_days(Days::new(u64::from(count) * 7)),
        Unit::Month => day.checked_sub_months(Months::new(count)),
        Unit::Year => day.checked_sub_months(Months::new(count.checked_mul(12)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Wednesday.
    const TODAY: NaiveDate = NaiveDate::from_ymd_opt(2026, 6, 17).unwrap();

    #[test]
    fn a_question_names_a_period() {
        for (text, expected) in [
            ("What did I write last week about Postgres?", "last week: 2026-06-08 to 2026-06-14"),
            ("我上周写了什么", "上周: 2026-06-08 to 2026-06-14"),
            ("上周五的会议", "上周五的: 2026-06-12"),
            ("last Friday's meeting", "last Friday's: 2026-06-12"),
            ("what I did on Wednesday", "on Wednesday: 2026-06-17"),
            ("notes from yesterday", "from yesterday: 2026-06-16"),
            ("前天的日记", "前天的: 2026-06-15"),
            ("in the last 7 days", "in the last 7 days: 2026-06-10 to 2026-06-17"),
            ("最近三个月内", "最近三个月内: 2026-03-17 to 2026-06-17"),
            ("上个月", "上个月: 2026-05-01 to 2026-05-31"),
            ("上一个月", "上一个月: 2026-05-01 to 2026-05-31"),
            ("这一周", "这一周: 2026-06-15 to 2026-06-21"),
            ("我上半年写了什么", "上半年: 2026-01-01 to 2026-06-30"),
            ("2024年下半年", "2024年下半年: 2024-07-01 to 2024-12-31"),
            ("costs in the first quarter", "in the first quarter: 2026-01-01 to 2026-03-31"),
            ("Q3 2025 sales", "Q3 2025: 2025-07-01 to 2025-09-30"),
            ("in the second half of 2024", "in the second half of 2024: 2024-07-01 to 2024-12-31"),
            ("第二季度的销售额", "第二季度的: 2026-04-01 to 2026-06-30"),
            ("last quarter", "last quarter: 2026-01-01 to 2026-03-31"),
            ("最近半年", "最近半年: 2025-12-17 to 2026-06-17"),
            ("two weeks ago", "two weeks ago: 2026-06-01 to 2026-06-07"),
            ("ideas in November", "in November: 2025-11-01 to 2025-11-30"),
            ("去年十二月", "去年十二月: 2025-12-01 to 2025-12-31"),
            ("since March 3rd, 2026", "since March 3rd, 2026: 2026-03-03 or later"),
            ("2026年3月1日之前", "2026年3月1日之前: 2026-02-28 or earlier"),
            ("between 2026-01-05 and 2026-02", "between 2026-01-05 and 2026-02: 2026-01-05 to 2026-02-28"),
            ("the March 2020 outage, as I wrote today", "today: 2026-06-17"),
            ("from Monday to Friday", "from Monday to Friday: 2026-06-08 to 2026-06-12"),
            ("from March to May 2024", "from March to May 2024: 2024-03-01 to 2024-05-31"),
            ("2024年3月到5月", "2024年3月到5月: 2024-03-01 to 2024-05-31"),
            ("上周一到周三", "上周一到周三: 2026-06-08 to 2026-06-10"),
            ("notes until March", "until March: 2026-03-31 or earlier"),
            ("the day before yesterday", "the day before yesterday: 2026-06-15"),
            ("what I wrote last June", "last June: 2025-06-01 to 2025-06-30"),
            ("in March last year", "in March last year: 2025-03-01 to 2025-03-31"),
            ("去年3月5日记录了什么", "去年3月5日: 2025-03-05"),
            ("上周日记", "上周: 2026-06-08 to 2026-06-14"),
            ("线上日志和下周五的计划", ""),
            ("what I wrote about March 2020", ""),
            ("may I run Windows 2019", ""),
            ("以上周期和目前天气", ""),
            ("4294967295 years ago, or 2026-02-30", ""),
        ] {
            let found =
                mention_in(text, TODAY).map(|found| format!("{}: {}", &text[found.span], found.period));
            assert_eq!(found.unwrap_or_default(), expected, "{text}");
        }
    }

    #[test]
    fn a_flag_is_a_period_and_nothing_else() {
        let parse = |text| Period::parse(text, TODAY).map(|period| period.to_string());
        assert_eq!(parse("7d").unwrap(), "2026-06-10");
        assert_eq!(parse("2024-02").unwrap(), "2024-02-01 to 2024-02-29");
        for bad in ["", "7", "-7d", "2026-13-01", "01/02/2026", "last week please"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
