//! Numbers as Excel shows them, but dates in ISO 8601, which no reader can take for another day.

use std::panic::catch_unwind;
use std::sync::LazyLock;

use office_oxide::xlsx::date::{DateTimeValue, is_date_format_id, is_date_format_string};
use regex::Regex;
use ssfmt::ast::FormatPart;
use ssfmt::{FormatOptions, NumberFormat, Section};

use super::Cell;

/// Excel keeps no more digits than these, and larger numbers are beyond the library.
const LARGEST_FORMATTED: f64 = 1e15;

#[derive(Default)]
pub enum Format {
    /// Also stands for any format that is not understood.
    #[default]
    Plain,
    Number(NumberFormat),
    Date {
        counts_from_1904: bool,
        wording: Wording,
    },
    Duration,
}

/// The words that a format puts around a date, as in `"Due by "d mmm`.
#[derive(Default)]
pub struct Wording {
    before: String,
    after: String,
}

impl Wording {
    /// Fewer letters than these are a unit or a part of the date, as `日` and `г.` are.
    const FEWEST_LETTERS: usize = 2;

    pub fn new(before: &str, after: &str) -> Self {
        let words = |text: &str| {
            let letters = text.chars().filter(|c| c.is_alphabetic()).count();
            if letters < Self::FEWEST_LETTERS { String::new() } else { text.to_owned() }
        };
        Self { before: words(before), after: words(after) }
    }

    fn of_code(code: &str) -> Self {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?s)"[^"]*"|\\.|\[[^\]]*\]|."#).expect("the pattern is valid"));
        let tokens = TOKEN.find_iter(code).map(|token| token.as_str()).take_while(|&token| token != ";");
        let tokens: Vec<_> = tokens.filter(|token| !token.starts_with('[')).collect();
        let mut literals = tokens
            .split(|token| token.starts_with(|c: char| c.is_ascii_alphanumeric()))
            .map(|tokens| tokens.concat().replace(['"', '\\'], ""));
        Self::new(&literals.next().unwrap_or_default(), &literals.next_back().unwrap_or_default())
    }

    pub fn around(&self, date: &str) -> Cell {
        Cell::of_text(&format!("{} {date} {}", self.before, self.after))
    }
}

impl Format {
    /// A workbook need not spell out a format that is built in.
    pub fn of_id(id: u32, code: Option<&str>, counts_from_1904: bool) -> Self {
        // These show the currency of whoever opens the file, so it names none.
        let amount = match id {
            5 | 6 | 41 | 42 => Some("#,##0;(#,##0)"),
            7 | 8 | 43 | 44 => Some("#,##0.00;(#,##0.00)"),
            _ => None,
        };
        match code.or(amount).or(ssfmt::format_code_from_id(id)) {
            Some(code) => Self::of_code(code, counts_from_1904),
            None if is_date_format_id(id) => Self::Date { counts_from_1904, wording: Wording::default() },
            None => Self::Plain,
        }
    }

    pub fn of_code(code: &str, counts_from_1904: bool) -> Self {
        let lower = code.to_ascii_lowercase();
        if matches!(&*lower, "general" | "@") {
            Self::Plain
        } else if ["[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"].iter().any(|elapsed| lower.contains(elapsed))
        {
            Self::Duration
        } else if is_date_format_string(code) {
            Self::Date { counts_from_1904, wording: Wording::of_code(code) }
        } else {
            let format = catch_unwind(|| NumberFormat::parse(code).ok()).ok().flatten();
            format.filter(|format| !format.is_date_format()).map_or(Self::Plain, Self::Number)
        }
    }

    pub fn show(&self, number: f64) -> Cell {
        match self {
            Self::Duration => return Cell::of_text(&time_of(number)),
            Self::Date { wording, .. } if (0.0..1.0).contains(&number) => {
                return wording.around(&time_of(number));
            }
            Self::Date { counts_from_1904, wording }
                if let Some(date) = DateTimeValue::from_serial(number, *counts_from_1904) =>
            {
                return wording.around(&date.to_string());
            }
            _ => {}
        }
        // A sum such as 0.1 + 0.2 is stored with more digits than the 15 that Excel shows.
        let rounded =
            if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
        let text = match self {
            Self::Number(format) if rounded.abs() < LARGEST_FORMATTED => formatted(format, rounded),
            _ => None,
        };
        let number = Some(number).filter(|number| number.is_finite());
        Cell { number, ..Cell::of_text(&text.unwrap_or_else(|| plain(rounded))) }
    }
}

/// Nothing if the format fails, or hides the number.
fn formatted(format: &NumberFormat, number: f64) -> Option<String> {
    let show =
        |number| catch_unwind(|| format.try_format(number, &FormatOptions::default()).ok()).ok().flatten();
    // The double that is nearest to 1.005 is just under it, and Excel still rounds it up. And the library would cut
    // off a whole number that is shown in thousands, where it rounds any other.
    let is_exact = number.fract() == 0.0 && !format.sections().iter().any(is_in_thousands);
    let number = if is_exact { number } else { number * (1.0 + 2.0 * f64::EPSILON) };
    let text = show(number).filter(|text| !text.trim().is_empty())?;
    // Some formats tell a loss only by its colour.
    let lacks_sign = number < 0.0
        && text.contains(|c| matches!(c, '1'..='9'))
        && show(-number).is_some_and(|positive| positive.trim() == text.trim());
    // `0.##` leaves a point after a whole number, which would read as the end of a sentence.
    static BARE_POINT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([0-9])\.([^0-9]|$)").expect("the pattern is valid"));
    let has_point = format.sections().iter().any(|section| section.parts.contains(&FormatPart::DecimalPoint));
    let text = if has_point { BARE_POINT.replace(&text, "$1$2").into_owned() } else { text };
    Some(if lacks_sign { format!("-{}", text.trim()) } else { text })
}

/// As in `#,##0,"K"`, whose last comma has no digit after it.
fn is_in_thousands(section: &Section) -> bool {
    let mut ends = section.parts.split(|part| *part == FormatPart::ThousandsSeparator).skip(1);
    ends.any(|after| !matches!(after, [FormatPart::Digit(_), ..]))
}

fn plain(number: f64) -> String {
    if number == 0.0 || (1e-10..1e21).contains(&number.abs()) {
        (number + 0.0).to_string()
    } else {
        format!("{number:E}")
    }
}

/// A time of day or a duration, which has no date.
fn time_of(days: f64) -> String {
    let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
    format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_shown_in_its_format_or_plainly() {
        let accounting = r#"_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)"#;
        let cases = [
            (2.75, "0.##", "2.75"),
            (8.0, "0.##", "8"),
            (1999.0, r#"#,##0,"K""#, "2K"),
            (-2_500_000.0, r#"0,,"M""#, "-3M"),
            (417.0, "00000", "00417"),
            (0.0425, "0.00%", "4.25%"),
            (1200.0, "\"¥\"#,##0", "¥1,200"),
            (1200.0, "[$¥-411]#,##0", "¥1,200"),
            (18500.5, r"#,##0.00\ [$€-407]", "18,500.50 €"),
            (-320.0, accounting, "$(320.00)"),
            (2_500_000.0, r#"0.0,,"M""#, "2.5M"),
            (12.5, r#"General" kg""#, "12.5 kg"),
            (1.005, "0.00", "1.01"),
            (-40.0, "0;[Red]0", "-40"),
            (-40.0, "0;▲0", "▲40"),
            (7.0, ";;;", "7"),
            (7.0, "[unclosed", "7"),
            (0.1 + 0.2, "General", "0.3"),
            (4_006_381_333_931.0, "General", "4006381333931"),
            (1e300, "0.00", "1E300"),
            (46082.0, "dd/mm/yyyy", "2026-03-01"),
            (46082.0, r#"yyyy"年"m"月"d"日""#, "2026-03-01"),
            (46082.0, r#"[$-409]"As of "mmmm\ dd\,\ yyyy" (est.)";@"#, "As of 2026-03-01 (est.)"),
            (1.5625, "[h]:mm", "37:30:00"),
            (-3.0, "dd/mm/yyyy", "-3"),
        ];
        let shown = cases.map(|(number, code, _)| (code, Format::of_code(code, false).show(number).text));
        assert_eq!(shown, cases.map(|(_, code, expected)| (code, expected.to_owned())));
        assert_eq!(Format::of_id(5, None, false).show(1200.0).text, "1,200");
        assert_eq!(Format::of_id(31, None, true).show(44620.0).text, "2026-03-01");
    }
}
