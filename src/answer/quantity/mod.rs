//! A figure with its unit, or a date, and when two of them say the same.

mod derivation;
mod equation;
mod numbers;
mod units;

use std::mem::discriminant;
use std::ops::Range;

use chrono::{Datelike, NaiveDate};

pub use self::derivation::Derivation;
pub use self::equation::Equation;
pub use self::numbers::numbers;
pub use self::units::{Dimension, Unit};
use crate::text::normalize;

/// A bare number among these is nearly always a year.
const YEARS: Range<f64> = 1800.0..2100.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Quantity {
    /// With its unit, in the normalised text.
    pub span: Range<usize>,
    pub written: String,
    pub value: f64,
    pub unit: Option<Unit>,
    /// Not so for "one", "second" or the 三 of 第三方, which may be no number at all.
    pub is_certain: bool,
}

impl Quantity {
    /// The figures and dates that a text gives.
    pub fn all_in(text: &str) -> Vec<Self> {
        Self::possible_in(text).into_iter().filter(|quantity| quantity.is_certain).collect()
    }

    /// With the words that may stand for one: "twice", "a year", "monthly".
    pub fn possible_in(text: &str) -> Vec<Self> {
        let text = normalize(text);
        let (numbers, mut all, mut at) = (numbers(&text), Vec::new(), 0);
        while let Some(first) = numbers.get(at) {
            let date = [3, 2]
                .into_iter()
                .find_map(|count| Some((date(&text, numbers.get(at..at + count)?)?, count)));
            let (quantity, count) = date.unwrap_or_else(|| (first.clone(), 1));
            all.push(quantity);
            at += count;
        }
        all
    }

    fn new(text: &str, span: Range<usize>, value: f64, unit: Option<Unit>, is_certain: bool) -> Self {
        Self { written: text[span.clone()].to_owned(), span, value, unit, is_certain }
    }

    /// Whether one could stand in the other's place: two lengths of time, two prices, two years.
    pub fn is_same_kind(&self, other: &Self) -> bool {
        let kind = |one: &Self| match one.dimension() {
            Some(Dimension::WorkingDays | Dimension::WorkingHours) => Ok(discriminant(&Dimension::Duration)),
            Some(dimension) => Ok(discriminant(&dimension)),
            None => Err((one.written.contains('.'), YEARS.contains(&one.value))),
        };
        kind(self) == kind(other)
    }

    pub fn is_equal(&self, other: &Self) -> bool {
        self.is_borne_by(other) || other.is_borne_by(self)
    }

    /// "14 days" is borne by "2 weeks" and by a bare 14, and not by "14 weeks".
    pub fn is_borne_by(&self, source: &Self) -> bool {
        let is_within = |one: f64, other: f64, slack: f64| (one - other).abs() <= one.abs() * (slack + 1e-13);
        if let Some((own, other)) = self.day().zip(source.day()) {
            return own == other
                || (own.year() == 1 && (own.month(), own.day()) == (other.month(), other.day()));
        }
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
                let decimals = [self, source].map(|bare| bare.written.rsplit('.').next());
                self.value == source.value && decimals[0] == decimals[1]
            }
            _ => is_within(self.value, source.value, 0.0),
        }
    }

    /// Whether it is `exact`, to as many decimals as it has. A rough figure may be a twentieth off.
    pub fn is_rounding_of(&self, exact: f64, is_rough: bool) -> bool {
        let is_shown = |decimals: &i32| {
            let scaled = self.value * 10f64.powi(*decimals);
            (scaled - scaled.round()).abs() < 1e-6
        };
        let (step, error) = (0.1f64.powi((0..6).find(is_shown).unwrap_or(6)), (self.value - exact).abs());
        let is_near = error <= exact.abs() / 20.0;
        is_near && (error <= step / 2.0 + 1e-9 || (is_rough && self.day().is_none()))
    }

    /// Another value in this one's unit, as in "105 days" for "115 days".
    pub fn respelled(&self, value: f64) -> String {
        let figure = ((value * 100.0).round() / 100.0).to_string();
        if let Some(day) = (Self { value, ..self.clone() }).day() {
            return day.format(if day.year() == 1 { "%B %-d" } else { "%B %-d, %Y" }).to_string();
        }
        let digits = self.written.trim_matches(|c: char| !c.is_ascii_digit());
        match digits.replace(',', "").parse() == Ok(self.value) {
            true => self.written.replacen(digits, &figure, 1),
            false => figure,
        }
    }

    /// The value in its dimension's own unit.
    pub fn amount(&self) -> f64 {
        self.value * self.unit.map_or(1.0, |unit| unit.size)
    }

    pub fn dimension(&self) -> Option<Dimension> {
        self.unit.map(|unit| unit.dimension)
    }

    pub fn day(&self) -> Option<NaiveDate> {
        NaiveDate::from_num_days_from_ce_opt(self.value as i32)
            .filter(|_| self.dimension() == Some(Dimension::Date))
    }

    /// "Two ways" often counts what a source only lists.
    pub fn is_small_count(&self) -> bool {
        self.unit.is_none() && self.value <= 10.0 && !self.written.contains(|c: char| c.is_ascii_digit())
    }
}

/// Neighbouring numbers that make a date, in any order that names the month.
fn date(text: &str, parts: &[Quantity]) -> Option<Quantity> {
    let is_close = |pair: &[Quantity]| {
        let gap = text
            .get(pair[0].span.end..pair[1].span.start)
            .unwrap_or_default()
            .trim_matches([' ', ',', '.', '-']);
        matches!(gap.trim_end_matches(" of"), "" | "of" | "st" | "nd" | "rd" | "th")
    };
    let (month, others): (Vec<_>, Vec<_>) =
        parts.iter().partition(|part| part.dimension() == Some(Dimension::Month));
    let is_part =
        |part: &&Quantity| matches!(part.dimension(), None | Some(Dimension::Year | Dimension::Day));
    let (year, day): (Vec<_>, Vec<_>) =
        others.into_iter().filter(is_part).partition(|part| part.value > 999.0);
    let ([month], [day]) = (&month[..], &day[..]) else { return None };
    let date = NaiveDate::from_ymd_opt(
        year.first().map_or(1, |year| year.value as i32),
        month.value as u32,
        day.value as u32,
    )?;
    let (span, unit) = (parts[0].span.start..parts[parts.len() - 1].span.end, Unit::one(Dimension::Date));
    (year.len() + 2 == parts.len() && day.is_certain && parts.windows(2).all(is_close))
        .then(|| Quantity::new(text, span, date.num_days_from_ce().into(), Some(unit), true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(text: &str, expected: &[f64]) {
        assert_eq!(
            Quantity::all_in(text).iter().map(|quantity| quantity.value).collect::<Vec<_>>(),
            expected
        );
    }

    #[test]
    fn every_spelling_gives_the_value() {
        check("14, fourteen, 十四天", &[14.0; 3]);
        check("1,500,000 or 1.5 million or 150万 or 一百五十万", &[1.5e6; 4]);
        check("two hundred and five; 二百零五; twenty-one; 二〇二四年", &[205.0, 205.0, 21.0, 2024.0]);
        check("两万五、一百五、两万零五、三千二百五", &[25_000.0, 150.0, 20_005.0, 3250.0]);
        check("3-5 days, 百分之二十, $120k, $5m, two and a half hours", &[3.0, 5.0, 20.0, 1.2e5, 5e6, 2.5]);
        check("It is -$5, or −6, 零下7度; fee - 8, 3天-5天", &[-5.0, -6.0, -7.0, 8.0, 3.0, 5.0]);
    }

    #[test]
    fn what_only_looks_like_a_figure_is_none() {
        check(
            "one may wait a second, for $0 a week; 下一年一般十分钟后，第三方在四川十分统一，万一",
            &[0.0, 10.0],
        );
        check("HEAD@{2}, HEAD~3, argv[1], UTF-8, latin1, HTTP/2", &[]);
    }

    #[test]
    fn amounts_agree_across_units() {
        let agree =
            |(one, other)| Quantity::possible_in(one)[0].is_borne_by(&Quantity::possible_in(other)[0]);
        let same = [
            ("十四天", "14-day"),
            ("14 days", "14"),
            ("21 days", "3 weeks"),
            ("72 months", "six years"),
            ("5 working days", "五个工作日"),
            ("half an hour", "30 minutes"),
            ("两小时", "7200"),
            ("5s", "5000 ms"),
            ("百分之二", "2%"),
            ("1 GB", "1000 MB"),
            ("80 Mb", "10 MB"),
            ("$1,200", "1200 dollars"),
            ("2024-08-27", "August 27th, 2024"),
            ("27 August", "2024年8月27日"),
        ];
        same.into_iter().for_each(|pair| assert!(agree(pair), "{pair:?}"));
        let different = [
            ("14 weeks", "14 days"),
            ("a month", "30 business days"),
            ("3天", "3个工作日"),
            ("100 MB", "100 Mb"),
            ("61 months", "5 years"),
            ("$5", "5 days"),
            ("€50", "$50"),
            ("50 美元", "50 元"),
            ("3.1", "3.10"),
            ("1.4.2", "1.4.3"),
            ("3月", "3个月"),
            ("30 days", "monthly"),
            ("2024-01-03", "1 March 2024"),
        ];
        different.into_iter().for_each(|pair| assert!(!agree(pair), "{pair:?}"));
    }

    #[test]
    fn spans_are_in_order_and_on_character_boundaries() {
        let pieces: Vec<_> =
            "1|2024-08-27|.| |半|个|月|年|百分之|二|€|k|a|half|-|s|负|May".split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..4000 {
            let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let found = Quantity::possible_in(&text);
            assert!(found.iter().all(|one| text.get(one.span.clone()) == Some(&one.written)), "{text}");
            assert!(found.is_sorted_by(|one, next| one.span.end <= next.span.start), "{text}");
        }
    }
}
