//! A cell as a number, however people write it: `1.084,20 €`, `(320)`, `1.2万`, `12 kg`.

use crate::text::normalize;

/// Each currency as kb writes it, then its other spellings.
const CURRENCIES: [&str; 6] = [
    "$ USD US$ 美元 dollar dollars",
    "€ EUR 欧元 euro euros",
    "£ GBP 英镑 pounds",
    "¥ CNY RMB CN¥ 元 块 人民币 yuan",
    "JPY JP¥ 日元 円",
    "₹ INR Rs Rs.",
];
const OTHER_CURRENCIES: &str = "CHF CAD AUD NZD HKD SGD TWD KRW SEK NOK DKK PLN CZK HUF RUB TRY BRL MXN ZAR AED ILS THB \
    A$ C$ CA$ NZ$ HK$ S$ NT$ R$ kr kr. zł Kč ₩ ₽ ₺ ₪ ฿ 港币 港元";
/// Those that a word starts with come first.
const SCALES: [(&str, f64); 13] = [
    ("thousand", 1e3),
    ("million", 1e6),
    ("billion", 1e9),
    ("bn", 1e9),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("百万", 1e6),
    ("千万", 1e7),
    ("万亿", 1e12),
    ("万", 1e4),
    ("亿", 1e8),
    ("千", 1e3),
];
/// In characters. A longer word after a number makes a phrase of it.
const LONGEST_UNIT: usize = 8;
/// A double holds no more. A longer run of digits is a card or an account.
const MOST_DIGITS: usize = 15;

/// What a cell says under each convention. `1,234` is two different numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    pub with_decimal_point: Option<f64>,
    pub with_decimal_comma: Option<f64>,
    pub currency: Option<&'static str>,
    pub is_currency_last: bool,
    /// `%`, `kg`, or nothing.
    pub unit: String,
}

impl Figure {
    pub fn read(cell: &str) -> Option<Self> {
        let cell = normalize(cell);
        let cell = without_remark(&cell);
        // Accounts write zero as a dash after the currency.
        if let Some(currency) = cell.strip_suffix('-').and_then(|sign| currency(sign.trim_end())) {
            return Some(Self { currency: Some(currency), ..Self::of("0", 1.0)? });
        }
        let start = cell.find(|c: char| c.is_ascii_digit())?;
        let is_fraction =
            cell[..start].strip_suffix('.').is_some_and(|before| !before.ends_with(char::is_alphabetic));
        let start = start - usize::from(is_fraction);
        let is_numeral = |c: char| c.is_ascii_digit() || ".,'’ ".contains(c);
        let end = cell[start..].find(|c| !is_numeral(c)).map_or(cell.len(), |length| start + length);
        let numeral = cell[start..end].trim_end_matches(|c: char| !c.is_ascii_digit());
        let (before, after) = (&cell[..start], &cell[start + numeral.len()..]);
        if let Some(exponent) = after.strip_prefix(['e', 'E']).and_then(|power| power.parse::<i32>().ok()) {
            // `2E10` is as likely a code as a number.
            let is_scientific = after.contains(['+', '-']) && matches!(before, "" | "-");
            let factor = if before.is_empty() { 1.0 } else { -1.0 } * 10f64.powi(exponent);
            return Self::of(numeral, factor).filter(|_| is_scientific);
        }

        // Accounts write what is owed in brackets, or with the minus last.
        let is_bracketed = before.contains('(') && after.contains(')');
        let is_negative = is_bracketed || before.contains(['-', '−', '–']) || after.ends_with('-');
        let is_sign = |c: char| "+-−– ".contains(c) || (is_bracketed && "()".contains(c));
        let (before, after) = (before.trim_matches(is_sign), after.trim_matches(is_sign));
        let scale = SCALES.iter().find_map(|&(word, scale)| {
            // 千克 and 千米 are units.
            let rest = after
                .strip_prefix(word)
                .filter(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic() || "克米瓦".contains(c)));
            rest.filter(|_| currency(after).is_none()).map(|rest| (scale, rest.trim_start()))
        });
        // Without a currency, these are metres and bytes.
        let of_money =
            [("m", 1e6), ("B", 1e9)].into_iter().find(|(letter, _)| after == *letter && !before.is_empty());
        let (scale, after) = scale.or(of_money.map(|(_, scale)| (scale, ""))).unwrap_or((1.0, after));
        let mut figure = Self::of(numeral, if is_negative { -scale } else { scale })?;
        match (currency(before), currency(after)) {
            (None, _) if !before.is_empty() => return None,
            (first, Some(last)) => (figure.currency, figure.is_currency_last) = (Some(last), first.is_none()),
            (first, None) if matches!(after, "" | "." | "st" | "nd" | "rd" | "th") => figure.currency = first,
            (None, None) if is_unit(after) => figure.unit = after.trim_end_matches('.').to_owned(),
            _ => return None,
        }
        Some(figure)
    }

    fn of(numeral: &str, factor: f64) -> Option<Self> {
        let value =
            |decimal, group| Some(value_of(numeral, decimal, group)? * factor).filter(|one| one.is_finite());
        let (with_decimal_point, with_decimal_comma) = (value('.', ','), value(',', '.'));
        with_decimal_point.or(with_decimal_comma)?;
        Some(Self {
            with_decimal_point,
            with_decimal_comma,
            currency: None,
            is_currency_last: false,
            unit: String::new(),
        })
    }
}

/// Whether a cell of digits is a code, which arithmetic would spoil: `00417`.
pub fn is_code(cell: &str) -> bool {
    cell.bytes().all(|byte| byte.is_ascii_digit())
        && (cell.len() > MOST_DIGITS || (cell.len() > 2 && cell.starts_with('0')))
}

/// The currency that a sign, a code or a word stands for, as kb writes it.
pub fn currency(word: &str) -> Option<&'static str> {
    if word.is_empty() {
        return None;
    }
    let is_word = |spelling: &str| spelling == word;
    let common = CURRENCIES.iter().find(|spellings| spellings.split(' ').any(is_word));
    common
        .and_then(|spellings| spellings.split(' ').next())
        .or_else(|| OTHER_CURRENCIES.split(' ').find(|one| is_word(one)))
}

/// With its thousands grouped, as in `3,019.17`.
pub fn written_number(value: f64, decimals: usize) -> String {
    let digits = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{}{}{fraction}", if value < 0.0 { "-" } else { "" }, groups.join(","))
}

/// Without a footnote's mark, or a remark in brackets: `170 cm (5 ft 7 in)`, `36*`.
fn without_remark(cell: &str) -> &str {
    let remark = cell.find(" (").or_else(|| cell.find('['));
    let end = remark.filter(|&at| cell[..at].contains(|c: char| c.is_ascii_digit()));
    cell[..end.unwrap_or(cell.len())].trim_matches(['*', '†', '‡', ' '])
}

fn is_unit(word: &str) -> bool {
    let word = word.trim_end_matches('.');
    word == "%"
        || (word.chars().count() <= LONGEST_UNIT
            && word.chars().all(|c| c.is_alphabetic() || "/°".contains(c)))
}

fn value_of(numeral: &str, decimal: char, group: char) -> Option<f64> {
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let (whole, fraction) = numeral.split_once(decimal).unwrap_or((numeral, ""));
    let mut groups = whole.split([group, ' ', '\'', '’']);
    let (first, last) = (groups.next()?, groups.next_back());
    // India groups by twos above the thousands.
    let is_grouped = last.is_none_or(|last| {
        (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && last.len() == 3
            && groups.all(|middle| (2..=3).contains(&middle.len()))
    });
    if !is_grouped || !is_digits(fraction) {
        return None;
    }
    let digits = whole.chars().filter(char::is_ascii_digit).chain(['.']).chain(fraction.chars());
    digits.collect::<String>().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_read_under_each_convention_that_fits_it() {
        for (cell, point, comma, currency, unit) in [
            ("$1,084.20", Some(1084.2), None, Some("$"), ""),
            ("1.084,20 €", None, Some(1084.2), Some("€"), ""),
            ("1\u{202f}084,20\u{a0}zł", None, Some(1084.2), Some("zł"), ""),
            ("1,234", Some(1234.0), Some(1.234), None, ""),
            ("0,125", None, Some(0.125), None, ""),
            ("(320)", Some(-320.0), Some(-320.0), None, ""),
            ("$ (320.50)", Some(-320.5), None, Some("$"), ""),
            ("-$5", Some(-5.0), Some(-5.0), Some("$"), ""),
            ("1.2万", Some(12000.0), None, None, ""),
            ("３万元", Some(30000.0), Some(30000.0), Some("¥"), ""),
            ("£2.5m", Some(2.5e6), None, Some("£"), ""),
            ("2.5 m", Some(2.5), None, None, "m"),
            ("40 kr", Some(40.0), Some(40.0), Some("kr"), ""),
            ("12 kg (26 lb)", Some(12.0), Some(12.0), None, "kg"),
            ("4.25%", Some(4.25), None, None, "%"),
            ("12,34,567", Some(1234567.0), None, None, ""),
            ("1.5E+03", Some(1500.0), None, None, ""),
            ("€.50", Some(0.5), None, Some("€"), ""),
            ("$ -", Some(0.0), Some(0.0), Some("$"), ""),
            ("3千", Some(3000.0), Some(3000.0), None, ""),
            ("3千克", Some(3.0), Some(3.0), None, "千克"),
            (".625", Some(0.625), None, None, ""),
            ("2nd", Some(2.0), Some(2.0), None, ""),
        ] {
            let figure = Figure::read(cell).unwrap_or_else(|| panic!("{cell}"));
            let read = (figure.with_decimal_point, figure.with_decimal_comma, figure.currency, &*figure.unit);
            assert_eq!(read, (point, comma, currency, unit), "{cell}");
        }
        for cell in
            ["", "TBD", "3-1", "1.2.3", "A12", "12 Main Street", "2026-03-01", "37:30", "1, 2", "2E10"]
        {
            assert_eq!(Figure::read(cell), None, "{cell}");
        }
    }

    #[test]
    fn what_is_written_is_read_back() {
        let mut random = fastrand::Rng::with_seed(27);
        for _ in 0..500 {
            let value = random.i64(-99_999_999_999..99_999_999_999) as f64 / 100.0;
            let english = written_number(value, 2);
            let german = english.replace(',', "_").replace('.', ",").replace('_', ".");
            assert_eq!(Figure::read(&english).unwrap().with_decimal_point, Some(value));
            assert_eq!(Figure::read(&german).unwrap().with_decimal_comma, Some(value));
        }
    }
}
