//! What a figure measures, so that 3 weeks is 21 days, and neither 21 business days nor any number of bytes.

use Dimension::{Bytes, Duration, Length, Mass, Money, Share, WorkingDays, WorkingHours};

pub const DAY: f64 = 86_400.0;
/// The mean of the calendar's, so that twelve of them are exactly a year.
pub const MONTH: f64 = 30.4375 * DAY;
const KILO: f64 = 1024.0;
/// A month is 30 or 31 days, a kilobyte 1,000 or 1,024 bytes, and a mile about 1.6 km.
const CUSTOMARY_SLACK: f64 = 0.025;
/// These may stand between a number and its unit without changing either.
const QUALIFIERS: [&str; 6] = ["calendar ", "consecutive ", "contiguous ", "full ", "paid ", "more "];

/// Each unit's spellings, with its size. The first that fits wins, and one with a capital must match in case.
const UNITS: [(&str, Dimension, f64); 29] = [
    ("business day,business-day,working day,work day,workday,weekday,个工作日,工作日", WorkingDays, 1.0),
    ("business hour,working hour", WorkingHours, 1.0),
    ("millisecond,ms,毫秒", Duration, 0.001),
    ("second,sec,s,秒", Duration, 1.0),
    ("minute,min,分钟", Duration, 60.0),
    ("hour,hr,h,小时,个小时", Duration, 3600.0),
    ("day,天,日,个自然日", Duration, DAY),
    ("week,周,星期,个星期", Duration, 7.0 * DAY),
    ("month,个月", Duration, MONTH),
    ("year,年", Duration, 12.0 * MONTH),
    ("%,percent,per cent", Share, 0.01),
    ("dollar,usd,美元", Money('$'), 1.0),
    ("euro,eur,欧元", Money('€'), 1.0),
    ("gbp,英镑", Money('£'), 1.0),
    ("yuan,rmb,cny,元", Money('¥'), 1.0),
    ("Kb,kbit,kbps,kilobit", Bytes, KILO / 8.0),
    ("Mb,mbit,mbps,megabit", Bytes, KILO * KILO / 8.0),
    ("Gb,gbit,gbps,gigabit", Bytes, KILO * KILO * KILO / 8.0),
    ("byte,octet,字节", Bytes, 1.0),
    ("kilobyte,kb,kib", Bytes, KILO),
    ("megabyte,mb,mib", Bytes, KILO * KILO),
    ("gigabyte,gb,gib", Bytes, KILO * KILO * KILO),
    ("terabyte,tb,tib", Bytes, KILO * KILO * KILO * KILO),
    ("centimetre,centimeter,cm,厘米", Length, 0.01),
    ("metre,meter,米", Length, 1.0),
    ("kilometre,kilometer,km,公里", Length, 1e3),
    ("mile,英里", Length, 1609.344),
    ("gram,克", Mass, 1.0),
    ("kilogram,kg,公斤", Mass, 1e3),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Duration,
    WorkingDays,
    WorkingHours,
    Bytes,
    Length,
    Mass,
    Share,
    /// With the currency's sign.
    Money(char),
    Version,
    /// In days since the year 1. Without a year, it is in that year.
    Date,
    /// The parts of a date.
    Year,
    Month,
    Day,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub dimension: Dimension,
    /// In seconds, bytes, metres, grams or wholes.
    pub size: f64,
}

impl Unit {
    pub const PERCENT: Self = Self { dimension: Share, size: 0.01 };

    pub fn one(dimension: Dimension) -> Self {
        Self { dimension, size: 1.0 }
    }

    /// The unit that the text starts with, and the offset at which it ends.
    pub fn at_start_of(text: &str) -> Option<(Self, usize)> {
        // Contracts write "twelve (12) months".
        let rest = text.trim_start_matches([' ', '-', ')']);
        let rest = QUALIFIERS.iter().find_map(|word| rest.strip_prefix(word)).unwrap_or(rest);
        let start = text.len() - rest.len();
        let end_of = |spelling: &str| {
            let (written, after) = rest.split_at_checked(spelling.len())?;
            let is_word = spelling.starts_with(|c: char| c.is_ascii_alphabetic());
            let after = after.strip_prefix('s').filter(|_| is_word && spelling.len() > 1).unwrap_or(after);
            // A single letter is a unit only right after its number: 5s.
            let is_whole =
                !after.starts_with(|c: char| c.is_ascii_alphabetic()) && (spelling.len() > 1 || start == 0);
            let is_spelled = written == spelling || written.to_ascii_lowercase() == spelling;
            (is_spelled && (is_whole || !is_word)).then_some(text.len() - after.len())
        };
        UNITS.iter().find_map(|&(spellings, dimension, size)| {
            Some((Self { dimension, size }, spellings.split(',').find_map(end_of)?))
        })
    }

    /// By what share two amounts in these units may differ, and still be the same to a reader.
    pub fn slack(self, other: Self) -> f64 {
        let is_customary = match self.dimension {
            Duration => (self.size >= MONTH) != (other.size >= MONTH),
            Bytes | Length => self.size != other.size,
            _ => false,
        };
        if is_customary { CUSTOMARY_SLACK } else { 0.0 }
    }
}
