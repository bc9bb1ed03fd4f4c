//! A cell as a date, however people write it: `2026-03-04`, `4 Mar 26`, `2026年3月4日`, `03/04/2026`.

use std::sync::LazyLock;

use chrono::{Month, NaiveDate};
use regex::Regex;

use crate::text::normalize;

/// `49` is 2049, and `50` is 1950. Contracts run past 2029, where Excel turns back.
const LAST_SHORT_YEAR: i32 = 49;

/// What a cell says under each order of day and month. `03/04/2026` is two different days.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Day {
    pub with_day_first: Option<NaiveDate>,
    pub with_month_first: Option<NaiveDate>,
}

impl Day {
    /// A month without a day is its first day. A time of day is left out.
    pub fn read(cell: &str) -> Option<Self> {
        static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
            let (weekday, ending) = (r"(?:[A-Za-z]{3,9},? )?", "(?:st|nd|rd|th)?");
            let time = r"(?:,?[ T](?:at )?[0-9]{1,2}:[0-9]{2}.*| ?[(\[].*)?";
            [
                r"(?<year>[12][0-9]{3}) ?[-/.年] ?(?<month>[0-9]{1,2})(?: ?[-/.月] ?(?:(?<day>[0-9]{1,2}) ?[日号]?)?)?".to_owned(),
                r"(?<day>[0-9]{1,2})(?<mark>[-/.])(?<month>[0-9]{1,2})[-/.](?<year>[0-9]{4}|[0-9]{2})".to_owned(),
                format!(r"{weekday}(?<day>[0-9]{{1,2}}){ending}[-. ]+(?<month>[A-Za-z]{{3,9}})[-., ]+(?<year>[0-9]{{4}}|[0-9]{{2}})"),
                format!(r"{weekday}(?<month>[A-Za-z]{{3,9}})[-., ]+(?:(?<day>[0-9]{{1,2}}){ending},? )?(?<year>[0-9]{{4}})"),
            ]
            .map(|form| Regex::new(&format!("^{form}{time}$")).expect("the pattern is valid"))
        });
        let cell = normalize(cell);
        let found = FORMS.iter().find_map(|form| form.captures(&cell))?;
        let day = found.name("day").map_or(Some(1), |day| day.as_str().parse().ok())?;
        let month = found["month"].parse().ok().or_else(|| month_named(&found["month"]))?;
        let year = match found["year"].parse().ok()? {
            short @ ..=LAST_SHORT_YEAR => 2000 + short,
            short @ ..100 => 1900 + short,
            year => year,
        };
        // `1999.5` is a number, and `2008-09` a season.
        let is_bare_month = found.name("day").is_none() && !cell.contains(char::is_alphabetic);
        let is_season = year % 100 + 1 == month as i32;
        // `1.4.10` is a version.
        let is_version = cell.contains('.') && found["year"].len() == 2 && found["month"].len() == 1;
        if is_version || (is_bare_month && (cell.contains('.') || is_season)) {
            return None;
        }
        let with_day_first = NaiveDate::from_ymd_opt(year, month, day);
        // Nobody puts the month first between dots.
        let with_month_first = match found.name("mark").filter(|mark| mark.as_str() != ".") {
            Some(_) => NaiveDate::from_ymd_opt(year, day, month),
            None => with_day_first,
        };
        with_day_first.or(with_month_first).map(|_| Self { with_day_first, with_month_first })
    }
}

fn month_named(name: &str) -> Option<u32> {
    let name = if name.eq_ignore_ascii_case("sept") { "sep" } else { name };
    name.parse::<Month>().ok().map(|month| month.number_from_month())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_read_in_each_order_that_fits_it() {
        for (cell, day_first, month_first) in [
            ("2026-03-04 09:30:00", "2026-03-04", "2026-03-04"),
            ("2026年3月4日", "2026-03-04", "2026-03-04"),
            ("2026年3月", "2026-03-01", "2026-03-01"),
            ("03/04/2026", "2026-04-03", "2026-03-04"),
            ("13/04/26", "2026-04-13", ""),
            ("4/13/2026 9:30 PM", "", "2026-04-13"),
            ("03.04.2026", "2026-04-03", "2026-04-03"),
            ("4-Mar-26", "2026-03-04", "2026-03-04"),
            ("Wednesday, March 4th, 2026", "2026-03-04", "2026-03-04"),
            ("March 4, 2026", "2026-03-04", "2026-03-04"),
            ("Sept 2026", "2026-09-01", "2026-09-01"),
        ] {
            let day = Day::read(cell).unwrap_or_else(|| panic!("{cell}"));
            let written =
                [day.with_day_first, day.with_month_first].map(|day| day.map(|day| day.to_string()));
            assert_eq!(written.map(Option::unwrap_or_default), [day_first, month_first], "{cell}");
        }
        for cell in ["2026", "1999.5", "2008-09", "1.4.10", "31/31/2026", "Windows 2019", "2026-02-30"] {
            assert_eq!(Day::read(cell), None, "{cell}");
        }
    }
}
