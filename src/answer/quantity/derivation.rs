//! What can be worked out from some figures in a step or two: sums, differences, products, shares and dates.

use chrono::{Datelike, Days, Months, NaiveDate};

use super::units::{DAY, MONTH};
use super::{Dimension, Quantity, Unit};

/// With more, nearly any small number could be had.
const MOST_OPERANDS: usize = 12;
/// A second step gives thousands of results, so it counts only for a figure that none would hit by chance.
const LEAST_AFTER_TWO_STEPS: f64 = 100.0;
const MOST_OPERANDS_FOR_TWO_STEPS: usize = 5;
const MOST_WORKING_DAYS: f64 = 5000.0;

/// A result, which is `written` as its working.
pub struct Derivation {
    pub result: Quantity,
    /// A bit for each operand, since none is used twice.
    used: u32,
}

impl Derivation {
    /// The result that comes nearest to `claimed`, and whether it is that figure.
    pub fn nearest(claimed: &Quantity, known: &[Quantity], is_rough: bool) -> Option<(Quantity, bool)> {
        let rates: Vec<_> = known.iter().filter(|one| !one.is_certain).filter_map(|one| one.unit).collect();
        let mut operands: Vec<Self> = Vec::new();
        for one in known.iter().filter(|one| one.is_certain || one.value != 1.0) {
            // A figure that two sentences give may be two figures, and hardly three.
            let repeats = operands
                .iter()
                .filter(|other| other.result.unit == one.unit && other.result.value == one.value);
            if operands.len() < MOST_OPERANDS && repeats.count() < 2 {
                operands.push(Self { result: one.clone(), used: 1 << operands.len() });
            }
        }
        let combined = |ones: &[Self], others: &[Self]| -> Vec<Self> {
            let pairs = ones.iter().flat_map(|one| others.iter().map(move |other| (one, other)));
            let apart = pairs.filter(|(one, other)| one.used & other.used == 0);
            apart.flat_map(|(one, other)| one.with(other, &rates)).collect()
        };
        let mut first = combined(&operands, &operands);
        first.extend(operands.iter().flat_map(|one| one.alone(&operands, &rates)));
        let is_it =
            |one: &&Self| one.value_as(claimed).is_some_and(|value| claimed.is_rounding_of(value, is_rough));
        if let Some(found) = first.iter().find(is_it) {
            return Some((found.result.clone(), true));
        }
        if claimed.value >= LEAST_AFTER_TWO_STEPS
            && operands.len() <= MOST_OPERANDS_FOR_TWO_STEPS
            && claimed.day().is_none()
        {
            let second = [combined(&first, &operands), combined(&operands, &first)];
            let is_exact =
                |one: &&Self| one.value_as(claimed).is_some_and(|value| claimed.is_rounding_of(value, false));
            if let Some(found) =
                second.iter().flatten().filter(|one| one.result.unit == claimed.unit).find(is_exact)
            {
                return Some((found.result.clone(), true));
            }
        }
        let alike = first.iter().filter(|one| one.result.unit == claimed.unit);
        let distances = alike.filter_map(|one| Some((one, (one.value_as(claimed)? - claimed.value).abs())));
        let (nearest, distance) = distances.min_by(|one, other| one.1.total_cmp(&other.1))?;
        (distance <= claimed.value.abs() / 4.0).then(|| (nearest.result.clone(), false))
    }

    /// Its value in the unit of another figure. A bare result, such as a quotient, may be of any unit.
    fn value_as(&self, other: &Quantity) -> Option<f64> {
        match (self.result.unit, other.unit) {
            _ if let Some((own, theirs)) = self.result.day().zip(other.day()) => {
                let own = if theirs.year() == 1 { own.with_year(1)? } else { own };
                Some(own.num_days_from_ce().into())
            }
            (Some(own), Some(unit)) => {
                (own.dimension == unit.dimension).then(|| self.result.amount() / unit.size)
            }
            (None, Some(Unit::PERCENT)) => Some(self.result.value * 100.0),
            _ => Some(self.result.value),
        }
    }

    /// The rest of a share, a rate over a whole year, and the sum of all the figures of its kind.
    fn alone(&self, all: &[Self], rates: &[Unit]) -> Vec<Self> {
        let (one, mut results) = (&self.result, Vec::new());
        let mut add = |value, used, working| results.push(Self::new(value, one.unit, used, working));
        if one.unit == Some(Unit::PERCENT) {
            add(100.0 - one.value, self.used, format!("100% − {}", one.written));
        }
        let is_monthly = |rate: &Unit| rate.size == MONTH || rate.size == 12.0 * MONTH;
        if matches!(one.dimension(), Some(Dimension::Money(_))) && rates.iter().any(is_monthly) {
            add(one.value * 12.0, self.used, format!("{} × 12", one.written));
            add(one.value / 12.0, self.used, format!("{} ÷ 12", one.written));
        }
        let alike: Vec<_> =
            all.iter().filter(|other| other.result.unit == one.unit && other.used >= self.used).collect();
        for terms in (3..=alike.len()).map(|count| &alike[..count]).filter(|_| one.day().is_none()) {
            let written: Vec<_> = terms.iter().map(|term| term.result.written.as_str()).collect();
            add(
                terms.iter().map(|term| term.result.value).sum(),
                terms.iter().map(|term| term.used).sum(),
                written.join(" + "),
            );
        }
        results
    }

    fn with(&self, other: &Self, rates: &[Unit]) -> Vec<Self> {
        let (a, b, mut results) = (&self.result, &other.result, Vec::new());
        let mut add = |value: f64, unit, sign: &str| {
            if value.is_finite() && value >= 0.0 {
                results.push(Self::new(
                    value,
                    unit,
                    self.used | other.used,
                    format!("{} {sign} {}", a.written, b.written),
                ));
            }
        };
        match (a.day(), b.day()) {
            (Some(_), Some(_)) => {
                add(a.value - b.value, Some(Unit { dimension: Dimension::Duration, size: DAY }), "−")
            }
            (Some(day), None) => {
                for (is_later, sign) in [(true, "+"), (false, "−")] {
                    moved(day, b, is_later)
                        .into_iter()
                        .for_each(|day| add(day.num_days_from_ce().into(), a.unit, sign));
                }
            }
            (None, Some(_)) => {}
            (None, None) => {
                if a.dimension() == b.dimension() {
                    let term = b.amount() / a.unit.map_or(1.0, |unit| unit.size);
                    add(a.value + term, a.unit, "+");
                    add(a.value - term, a.unit, "−");
                    add(a.value / term, None, "÷");
                } else if b.unit == Some(Unit::PERCENT) {
                    add(a.value * (1.0 + b.amount()), a.unit, "+");
                    add(a.value * (1.0 - b.amount()), a.unit, "−");
                }
                // Two years are 24 times a monthly fee.
                let in_rates = rates
                    .iter()
                    .filter(|rate| Some(rate.dimension) == b.dimension())
                    .map(|rate| b.amount() / rate.size);
                let own = if b.unit == Some(Unit::PERCENT) { b.amount() } else { b.value };
                let is_count = a.unit != b.unit || a.unit.is_none();
                for factor in in_rates
                    .chain([own])
                    .filter(|_| is_count && !matches!(b.dimension(), Some(Dimension::Money(_))))
                {
                    add(a.value * factor, a.unit, "×");
                    add(a.value / factor, a.unit, "÷");
                }
            }
        }
        results
    }

    fn new(value: f64, unit: Option<Unit>, used: u32, written: String) -> Self {
        Self { result: Quantity { span: 0..0, written, value, unit, is_certain: true }, used }
    }
}

/// A day moved by a length of time. Working days skip weekends, and know no holidays.
fn moved(day: NaiveDate, by: &Quantity, is_later: bool) -> Option<NaiveDate> {
    let whole = |count: f64| (count.fract() == 0.0 && count >= 0.0).then_some(count as u32);
    match by.unit? {
        Unit { dimension: Dimension::WorkingDays, .. } if day.year() > 1 && by.value < MOST_WORKING_DAYS => {
            let days =
                std::iter::successors(
                    Some(day),
                    |day| if is_later { day.succ_opt() } else { day.pred_opt() },
                );
            days.skip(1)
                .filter(|day| day.weekday().number_from_monday() <= 5)
                .nth(whole(by.value)?.checked_sub(1)? as usize)
        }
        Unit { dimension: Dimension::Duration, size } if size >= MONTH => {
            let months = Months::new(whole(by.amount() / MONTH)?);
            if is_later { day.checked_add_months(months) } else { day.checked_sub_months(months) }
        }
        Unit { dimension: Dimension::Duration, .. } => {
            let days = Days::new(whole(by.amount() / DAY)?.into());
            if is_later { day.checked_add_days(days) } else { day.checked_sub_days(days) }
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_is_worked_out_from_those_that_are_known() {
        for (known, right, wrong) in [
            ("15 days a year, for seven years", "105 days", "115 days"),
            ("15 days a year, for seven years", "15 weeks", "22 days"),
            ("$100 a month for 2 years", "$2,400", "$2,000"),
            ("85% of $400", "$60", "$70"),
            ("it pays 85%", "15%", "25%"),
            ("$10, $25 and $40", "$75", "$85"),
            ("30 of 120 seats", "25%", "35%"),
            ("$45 a night for 3 nights, less $20", "$115", "$125"),
            ("100 days among 3 people", "33.3 days", "35 days"),
            ("30 days after March 3, 2025", "April 2, 2025", "April 3, 2025"),
            ("2 months before 1 March", "1 January", "2 January"),
            ("3 business days after 2025-03-06", "11 March", "9 March"),
            ("from 2025-03-06 to 2025-03-20", "two weeks", "15 days"),
        ] {
            let holds = |figure| {
                Derivation::nearest(&Quantity::all_in(figure)[0], &Quantity::possible_in(known), false)
                    .is_some_and(|(_, is_it)| is_it)
            };
            assert!(holds(right) && !holds(wrong), "{known}: {right}, not {wrong}");
        }
    }
}
