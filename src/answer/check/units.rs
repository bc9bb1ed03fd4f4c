//! What a number measures, so that 3 weeks is 21 days and no number of bytes.

const DAY: f64 = 86_400.0;
/// The mean of the calendar's, so that twelve of them are exactly a year.
const MONTH: f64 = 30.4375 * DAY;
/// A month is 30 or 31 days, and a kilobyte 1,000 or 1,024 bytes.
const CUSTOMARY_SLACK: f64 = 0.025;
/// These may stand between a number and its unit without changing either.
const QUALIFIERS: [&str; 8] =
    ["business", "working", "calendar", "consecutive", "contiguous", "full", "paid", "more"];

/// Each unit's spellings, with its size in seconds, bytes or wholes.
const UNITS: [(&str, Dimension, f64); 18] = [
    ("millisecond ms 毫秒", Dimension::Duration, 0.001),
    ("second sec s 秒", Dimension::Duration, 1.0),
    ("minute min 分钟", Dimension::Duration, 60.0),
    ("hour hr h 小时 个小时", Dimension::Duration, 3600.0),
    ("day 天 日 个工作日 个自然日", Dimension::Duration, DAY),
    ("week 周 星期 个星期", Dimension::Duration, 7.0 * DAY),
    ("month 个月", Dimension::Duration, MONTH),
    ("year 年", Dimension::Duration, 12.0 * MONTH),
    ("% percent", Dimension::Share, 0.01),
    ("dollar usd 美元", Dimension::Money('$'), 1.0),
    ("euro eur 欧元", Dimension::Money('€'), 1.0),
    ("gbp 英镑", Dimension::Money('£'), 1.0),
    ("yuan rmb cny 元", Dimension::Money('¥'), 1.0),
    ("byte octet 字节", Dimension::Bytes, 1.0),
    ("kilobyte kb kib", Dimension::Bytes, 1024.0),
    ("megabyte mb mib", Dimension::Bytes, (1u64 << 20) as f64),
    ("gigabyte gb gib", Dimension::Bytes, (1u64 << 30) as f64),
    ("terabyte tb tib", Dimension::Bytes, (1u64 << 40) as f64),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Duration,
    Bytes,
    Share,
    /// With the currency's sign.
    Money(char),
    Version,
    /// The parts of a date.
    Year,
    Month,
    Day,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub dimension: Dimension,
    pub size: f64,
}

impl Unit {
    pub const PERCENT: Self = Self { dimension: Dimension::Share, size: 0.01 };

    pub fn one(dimension: Dimension) -> Self {
        Self { dimension, size: 1.0 }
    }

    /// The unit that the text starts with, and the offset at which it ends.
    pub fn at_start_of(text: &str) -> Option<(Self, usize)> {
        // Contracts write "twelve (12) months".
        let mut rest = text.trim_start_matches([' ', '-', ')']);
        if QUALIFIERS.contains(&first_word(rest)) {
            rest = rest[first_word(rest).len()..].trim_start_matches(' ');
        }
        let (start, word) = (text.len() - rest.len(), first_word(rest).to_ascii_lowercase());
        let length = |spelling: &str| match spelling.len() {
            _ if !spelling.starts_with(|c: char| c.is_ascii_alphabetic()) => {
                rest.starts_with(spelling).then_some(spelling.len())
            }
            // A single letter is a unit only right after its number: 5s.
            1 => (start == 0 && word == spelling).then_some(1),
            _ => (word == spelling || word.strip_suffix('s') == Some(spelling)).then_some(word.len()),
        };
        UNITS.iter().find_map(|&(spellings, dimension, size)| {
            Some((Self { dimension, size }, start + spellings.split(' ').find_map(length)?))
        })
    }

    /// By what share two amounts in these units may differ, and still be the same to a reader.
    pub fn slack(self, other: Self) -> f64 {
        let is_customary = match self.dimension {
            Dimension::Duration => (self.size >= MONTH) != (other.size >= MONTH),
            Dimension::Bytes => self.size != other.size,
            _ => false,
        };
        if is_customary { CUSTOMARY_SLACK } else { 0.0 }
    }
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default()
}
