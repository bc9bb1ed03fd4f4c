//! Does a value in a form hold? kb words it as a claim, "The notice period is 30 days", and checks that.
//!
//! The model has no say in the wording, so it cannot pass a true sentence about something else for a value.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::literals::Literals;
use super::numbers::Number;
use super::premise::{self, Premise};
use super::statement::Statement;
use super::units::{Dimension, Unit};
use super::{CheckedClaim, Checker, Citation, Verdict};
use crate::answer::claims::{self, Claim, ClaimKind};
use crate::answer::evidence::Marker;
use crate::text::{is_unspaced, latin_share};

/// A text with more words is prose, which may be the model's own. A shorter one must be copied.
const LONGEST_PHRASE: f32 = 8.0;
/// A line with no more words than this, and no figure, may be the label of the next.
const LONGEST_LABEL: f32 = 5.0;
const MOST_SPELLINGS: usize = 3;
/// Names and borrowed terms leave a Chinese text below this share of Latin script.
const MOSTLY_LATIN: f32 = 0.7;
const OTHER_LANGUAGE: &str = "a field that is named in another language than its file is only checked to have its \
    value in the cited text; give it a `description` in the file's language";

pub struct Datum<'d> {
    /// What the schema calls it: its name in words, and then its title and description.
    pub labels: Vec<String>,
    /// Whose it is.
    pub subject: Option<&'d str>,
    pub is_item: bool,
    /// It is one of the schema's own words, which the files need not use.
    pub is_choice: bool,
    pub value: &'d Value,
    /// Without any, all of the evidence counts.
    pub markers: Vec<Marker>,
}

impl Checker<'_> {
    /// One label that is borne out is enough, unless an earlier one is contradicted.
    pub fn check_datum(&mut self, datum: &Datum) -> CheckedClaim {
        let markers = if datum.markers.is_empty() { &self.evidence.markers() } else { &datum.markers };
        let mut labels: Vec<_> = datum.labels.iter().map(|label| gist(label)).collect();
        if labels.iter().any(|label| !self.is_foreign(label, markers)) {
            labels.retain(|label| !self.is_foreign(label, markers));
        }
        let mut first_fault = None;
        for label in labels {
            let checked = match datum.value {
                Value::Bool(value) => self.check_flag(datum, &label, *value, markers),
                Value::String(text) => self.check_text(datum, &label, text, markers),
                number => self.check_figure(datum, &label, number.as_f64().unwrap_or_default(), markers),
            };
            if checked.status == Verdict::Supported {
                return checked;
            }
            if first_fault.get_or_insert(checked).status == Verdict::Contradicted {
                break;
            }
        }
        first_fault.expect("a field has a name")
    }

    /// Whether some value so far has passed only by being in the cited text, whatever its field.
    pub fn has_passed_without_label(&self) -> bool {
        self.caveats().iter().any(|caveat| caveat == OTHER_LANGUAGE)
    }

    fn is_foreign(&mut self, label: &str, markers: &[Marker]) -> bool {
        let passages = self.passages(markers).unwrap_or_default();
        let cited: String = passages.iter().flat_map(|passage| &passage.all).map(|one| &*one.prose).collect();
        label.contains(is_unspaced) != (cited.contains(is_unspaced) && latin_share(&cited) < MOSTLY_LATIN)
    }

    /// Silence is not "false": the files must deny it.
    fn check_flag(&mut self, datum: &Datum, label: &str, value: bool, markers: &[Marker]) -> CheckedClaim {
        let subject = datum.subject.map(|subject| format!("{subject}: ")).unwrap_or_default();
        let affirmed = self.check(&claim(format!("{subject}{label}."), markers));
        let denial = if label.starts_with(is_unspaced) { "不" } else { "It is not true that " };
        match (value, affirmed.status) {
            (true, _) => affirmed,
            (false, Verdict::Contradicted) => CheckedClaim { status: Verdict::Supported, ..affirmed },
            (false, Verdict::Supported) => {
                let reason = "the cited text affirms it".to_owned();
                CheckedClaim { status: Verdict::Contradicted, reason, ..affirmed }
            }
            (false, Verdict::Unsupported) => {
                self.check(&claim(format!("{subject}{denial}{label}."), markers))
            }
        }
    }

    fn check_text(&mut self, datum: &Datum, label: &str, text: &str, markers: &[Marker]) -> CheckedClaim {
        if let Some(checked) = self.check_currency(text, markers) {
            return checked;
        }
        if datum.is_choice {
            return self.check(&claim(datum.sentence(label, &text.replace('_', " ")), markers));
        }
        if word_count(&Statement::new(text, &mut self.analyzer)) <= LONGEST_PHRASE {
            return self.check_copy(datum, label, text, markers);
        }
        let mut whole = self.check_copy(datum, label, text, markers);
        if whole.status == Verdict::Supported {
            return whole;
        }
        whole.citations.clear();
        for (_, sentence) in claims::of_document(text) {
            let checked = self.check(&Claim { markers: markers.to_vec(), ..sentence });
            if checked.status != Verdict::Supported {
                return checked;
            }
            whole.status = Verdict::Supported;
            whole.citations.extend(checked.citations);
        }
        whole.citations.dedup();
        whole
    }

    /// A bare number could be taken for any, so it gets the unit of its field's name, or the one that its source has.
    fn check_figure(&mut self, datum: &Datum, label: &str, value: f64, markers: &[Marker]) -> CheckedClaim {
        let (label, mut spellings) = match label.rsplit_once(' ').filter(|(_, unit)| as_unit(unit).is_some())
        {
            Some((label, unit)) => (label.trim_end_matches(" in"), vec![format!("{value} {unit}")]),
            None => (label, Vec::new()),
        };
        if spellings.is_empty() {
            let passages = self.passages(markers).unwrap_or_default();
            let premises = passages.iter().flat_map(|passage| &passage.all);
            for (_, figure) in premises.flat_map(|premise| premise.statement.figures()) {
                let spelling = format!("{}{}", if value < 0.0 { "-" } else { "" }, figure.written);
                if figure.value == value.abs() && !spellings.contains(&spelling) {
                    spellings.push(spelling);
                }
            }
        }
        let mut check = |figure: &str| self.check_copy(datum, label, figure, markers);
        let verdicts = spellings.iter().take(MOST_SPELLINGS).map(|figure| check(figure));
        let best = verdicts.min_by_key(|checked| checked.status);
        best.unwrap_or_else(|| check(&value.to_string()))
    }

    /// The lines that have the value must bear the sentence by themselves, and no other lines may contradict it.
    fn check_copy(&mut self, datum: &Datum, label: &str, value: &str, markers: &[Marker]) -> CheckedClaim {
        let claim = claim(datum.sentence(label, value), markers);
        let (words, literals) = (Statement::new(value, &mut self.analyzer), Literals::of_prose(value));
        let has_value = |premise: &Premise| {
            let keys = &premise.statement.keys() | &premise.context.keys();
            let mut terms = words.terms_in(0..words.text.len()).filter(|term| term.number().is_none());
            terms.all(|term| keys.contains(&*term.key))
                && datum
                    .value
                    .as_f64()
                    .is_none_or(|value| has_sign(&premise.statement, &literals, value < 0.0))
                && (!words.terms.is_empty() || premise.prose.contains(value))
                && (literals.is_empty() || literals.missing_from(&[&premise::haystack([premise])]).is_none())
        };
        if self.is_foreign(label, markers)
            && let Some(checked) = self.cite_first(value, markers, &has_value)
        {
            self.judge.add_caveat(OTHER_LANGUAGE.to_owned());
            return checked;
        }
        let is_label = |line: &Statement| {
            word_count(line) <= LONGEST_LABEL
                && line.figures().next().is_none()
                && !line.text.trim_end_matches(':').contains(':')
        };
        // Where the file has a line such as "Supplier: Acme" for this very field, no other line counts.
        let names_field = |premise: &Premise| {
            let key = premise.statement.text.split_once(':').map(|(key, _)| key.trim().to_lowercase());
            key.is_some_and(|key| key == label) && !premise.statement.text.ends_with(':')
        };
        let passages = self.passages(markers).unwrap_or_default();
        let is_named =
            passages.iter().flat_map(|passage| &passage.all).any(names_field) && datum.subject.is_none();
        let mut checked = self.check_among(&claim, &|premise, next| match is_named && !datum.is_item {
            true => names_field(premise) && has_value(premise),
            false => has_value(premise) || (is_label(&premise.statement) && next.is_some_and(has_value)),
        });
        if checked.reason == Self::NO_CANDIDATE {
            checked.reason = format!("the cited text does not give {value} for it");
        } else if checked.status == Verdict::Supported {
            let among_all = self.check(&claim);
            checked = if among_all.status == Verdict::Contradicted { among_all } else { checked };
        }
        checked
    }

    /// Forms ask for "USD" where files write "$".
    fn check_currency(&mut self, text: &str, markers: &[Marker]) -> Option<CheckedClaim> {
        let unit = as_unit(text).filter(|unit| matches!(unit.dimension, Dimension::Money(_)))?;
        self.cite_first(text, markers, &|premise| {
            premise.statement.figures().any(|(_, figure)| figure.unit == Some(unit))
        })
    }

    /// Supports a value by the first sentence that has it, with no more said.
    fn cite_first(
        &mut self,
        value: &str,
        markers: &[Marker],
        has_it: &dyn Fn(&Premise) -> bool,
    ) -> Option<CheckedClaim> {
        let passages = self.passages(markers).ok()?;
        let sentence =
            &passages.iter().flat_map(|passage| &passage.all).find(|premise| has_it(premise))?.sentence;
        let citation = Citation::of(0, sentence.path, sentence.chunk, sentence.excerpt.range.clone());
        let (text, reason) = (value.to_owned(), "the cited text has it".to_owned());
        self.is_on_disk(&citation).then(|| CheckedClaim {
            text,
            status: Verdict::Supported,
            reason,
            citations: vec![citation],
        })
    }
}

impl Datum<'_> {
    fn sentence(&self, label: &str, value: &str) -> String {
        let owned = |pattern: fn(&str) -> String| self.subject.map(pattern).unwrap_or_default();
        match label {
            "" => value.to_owned(),
            _ if label.contains(is_unspaced) => {
                let subject = owned(|subject| format!("{}的", subject.trim_start_matches("the ")));
                format!("{subject}{label}是{value}。")
            }
            _ => {
                // The models know a date better as people write it.
                let date =
                    value.parse::<chrono::NaiveDate>().map(|date| date.format("%B %-d, %Y").to_string());
                let value = date.as_deref().unwrap_or(value);
                let verb = if self.is_item { "include" } else { "is" };
                format!("The {label}{} {verb} {value}.", owned(|subject| format!(" of {subject}")))
            }
        }
    }
}

/// Whether a line has the value's figure with its sign. The claim check itself reads no signs.
fn has_sign(line: &Statement, value: &Literals, is_negative: bool) -> bool {
    let is_its_figure = |figure: &&Number| value.numbers.iter().any(|own| own.agrees_with(figure));
    let figures: Vec<_> = line.figures().map(|(_, figure)| figure).filter(is_its_figure).collect();
    let fits = |figure: &&Number| is_below_zero(line, figure).is_none_or(|is_below| is_below == is_negative);
    figures.iter().any(fits) || (figures.is_empty() && !is_negative)
}

/// `None` if it can be read both ways: accounts put a negative amount in brackets, and prose any.
fn is_below_zero(line: &Statement, figure: &Number) -> Option<bool> {
    let (before, after) = (&line.text[..figure.span.start], &line.text[figure.span.end..]);
    if let Some(before) = before.strip_suffix(['-', '−', '–']) {
        let is_hyphen = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '-')
            || line.figures().any(|(_, other)| other.span.end == before.len());
        return Some(!is_hyphen);
    }
    let is_ambiguous = before.ends_with("minus ") || (before.ends_with('(') && after.starts_with(')'));
    (!is_ambiguous).then_some(["negative ", "零下", "负"].into_iter().any(|word| before.ends_with(word)))
}

/// A description without its instructions: "Whether the lease renews (see clause 4)" is "lease renews".
fn gist(label: &str) -> String {
    static PADDING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?is)^(?:(?:whether|true if|is|does|the|an?) )+|是否|(?:[(（,，;；:：?？。]|\.(?:\s|$)).*",
        )
        .expect("the pattern is valid")
    });
    PADDING.replace_all(label, "").trim().to_lowercase()
}

fn as_unit(word: &str) -> Option<Unit> {
    Unit::at_start_of(word).filter(|&(_, end)| end == word.len()).map(|(unit, _)| unit)
}

fn word_count(statement: &Statement) -> f32 {
    statement.terms_in(0..statement.text.len()).map(|term| term.length()).sum()
}

fn claim(text: String, markers: &[Marker]) -> Claim {
    Claim { lead: String::new(), text, markers: markers.to_vec(), kind: ClaimKind::Datum }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Analyzer;

    #[test]
    fn a_minus_is_told_from_a_hyphen() {
        for (line, expected) in [
            ("The balance is -$5.", [false, true]),
            ("It works down to −5 degrees.", [false, true]),
            ("最低温度为零下5度。", [false, true]),
            ("Net income: (5)", [true, true]),
            ("Fee - 5", [true, false]),
            ("It takes 3-5 days.", [true, false]),
            ("需要3天-5天。", [true, false]),
        ] {
            let (statement, five) = (Statement::new(line, &mut Analyzer::default()), Literals::of_prose("5"));
            assert_eq!(
                [false, true].map(|is_negative| has_sign(&statement, &five, is_negative)),
                expected,
                "{line}"
            );
        }
    }
}
