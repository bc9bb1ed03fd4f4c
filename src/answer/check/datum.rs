//! Does a value in a form hold? kb words it as a claim, "The notice period is 30 days", and checks that.
//!
//! The model has no say in the wording, so it cannot pass a true sentence about something else for a value.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::judge::LIKELY;
use super::literals::Literals;
use super::premise::{self, Premise, terms};
use super::{CheckedClaim, Checker, Verdict, citations};
use crate::answer::claims::{self, Claim, ClaimKind};
use crate::answer::evidence::Marker;
use crate::answer::quantity::{Dimension, Quantity, Unit};
use crate::remark::remark;
use crate::text::{Script, estimate_tokens, is_unspaced};

/// A text with more tokens is prose, which may be the model's own. A shorter one must be copied.
const LONGEST_PHRASE: usize = 16;
const MOST_SPELLINGS: usize = 3;
const OTHER_LANGUAGE: &str = "a field that is named in another language than its file can pass with another \
    field's value; give it a `description` in the file's language";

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

    /// Whether some value so far has passed on the word of the multilingual model, which confuses fields.
    pub fn has_passed_without_label(&self) -> bool {
        self.caveats().iter().any(|caveat| caveat == OTHER_LANGUAGE)
    }

    fn is_foreign(&mut self, label: &str, markers: &[Marker]) -> bool {
        let passages = self.passages(markers).unwrap_or_default();
        let cited: String = passages.iter().flat_map(|passage| &passage.all).map(|one| &*one.prose).collect();
        label.contains(is_unspaced) != (cited.contains(is_unspaced) && Script::of(&cited) == Script::Other)
    }

    /// Silence is not "false": the files must deny it.
    fn check_flag(&mut self, datum: &Datum, label: &str, value: bool, markers: &[Marker]) -> CheckedClaim {
        let subject = datum.subject.map(|subject| format!("{subject}: ")).unwrap_or_default();
        let affirmed = self.check(&claim(format!("{subject}{label}."), markers));
        let (status, reason) = match (value, affirmed.status) {
            (true, _) | (_, Verdict::Unchecked) => return affirmed,
            (false, Verdict::Contradicted) => (Verdict::Supported, "the cited text denies it"),
            (false, Verdict::Supported) => (Verdict::Contradicted, "the cited text affirms it"),
            (false, Verdict::Unsupported) => (Verdict::Unsupported, "the cited text does not deny it"),
        };
        CheckedClaim { status, reason: reason.into(), ..affirmed }
    }

    fn check_text(&mut self, datum: &Datum, label: &str, text: &str, markers: &[Marker]) -> CheckedClaim {
        if let Some(checked) = self.check_currency(text, markers) {
            return checked;
        }
        if datum.is_choice {
            return self.check(&claim(datum.sentence(label, &text.replace('_', " ")), markers));
        }
        let mut whole = self.check_copy(datum, label, text, markers);
        if whole.status == Verdict::Supported || estimate_tokens(text) <= LONGEST_PHRASE {
            return whole;
        }
        whole.citations.clear();
        for claims::Placed { claim: sentence, .. } in claims::of_document(text) {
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
            for figure in premises.flat_map(|premise| &premise.figures) {
                if figure.value == value && !spellings.contains(&figure.written) {
                    spellings.push(figure.written.clone());
                }
            }
        }
        let mut check = |figure: &str| self.check_copy(datum, label, figure, markers);
        let verdicts = spellings.iter().take(MOST_SPELLINGS).map(|figure| check(figure));
        let best = verdicts.min_by_key(|checked| checked.status);
        best.unwrap_or_else(|| check(&value.to_string()))
    }

    /// The value must be in a line, that line must be the one for its field, and the model must agree.
    fn check_copy(&mut self, datum: &Datum, label: &str, value: &str, markers: &[Marker]) -> CheckedClaim {
        let claim = claim(datum.sentence(label, value), markers);
        let lacking =
            |reason: String| CheckedClaim::new(&claim.text, Verdict::Unsupported, reason.into(), Vec::new());
        let passages = match self.passages(markers) {
            Ok(passages) => passages,
            Err(reason) => return lacking(reason.into()),
        };
        let (figures, literals) = (Quantity::all_in(value), Literals::of_prose(value));
        let words = self.analyzer.telling_words(
            &figures.iter().fold(value.to_owned(), |rest, one| rest.replace(&one.written, " ")),
        );
        let has_value = |line: &Premise| {
            words.iter().all(|word| line.terms.contains(word) || line.context_terms.contains(word))
                && figures.iter().all(|own| line.figures.iter().any(|one| own.is_borne_by(one)))
                && (!words.is_empty() || !figures.is_empty() || line.prose.contains(value))
                && literals.identifier_missing_from(&[&premise::haystack([line])]).is_none()
        };
        let is_rival = |line: &Premise| match &figures[..] {
            [own] => line.figures.iter().any(|one| own.is_same_kind(one)),
            // A line such as "Supplier: Acme" speaks for this very field.
            _ => line
                .prose
                .split_once([':', '：'])
                .is_some_and(|(key, rest)| key.to_lowercase() == label && !rest.is_empty()),
        };
        let name = terms(&format!("{label} {}", datum.subject.unwrap_or_default()), &mut self.analyzer);
        let fit = |line: &Premise| name.intersection(&line.terms).count();
        let lines: Vec<_> = passages.iter().flat_map(|passage| &passage.all).collect();
        let own = (0..lines.len()).rev().filter(|&at| has_value(lines[at])).max_by_key(|&at| fit(lines[at]));
        let rival = lines
            .iter()
            .filter(|line| is_rival(line) && !has_value(line) && !datum.is_item)
            .max_by_key(|line| fit(line));

        let Some(own) = own else { return lacking(format!("the cited text does not give {value} for it")) };
        if let Some(rival) = rival.filter(|rival| fit(rival) > fit(lines[own])) {
            return lacking(format!(
                "the cited text gives {value} for something else, and for it says: {}",
                rival.prose
            ));
        }
        let mut checked = self.check(&claim);
        if checked.status != Verdict::Supported {
            return checked;
        }
        // Among all the lines, the model may have found the field in one and the value in another.
        let has_label_above = own > 0 && lines[own - 1].prose.ends_with([':', '：']);
        let own_lines =
            self.by_words(label, &lines).text(&Vec::from_iter(own - usize::from(has_label_above)..=own));
        if self.infer(&own_lines, &claim.text).is_some_and(|reading| reading.contradiction >= LIKELY) {
            return lacking(format!("the cited text gives {value} for something else"));
        }
        if self.is_foreign(label, markers) {
            self.add_caveat(OTHER_LANGUAGE.into());
        }
        checked.citations = citations(&lines, vec![own]);
        self.unless_changed(checked)
    }

    /// Forms ask for "USD" where files write "$".
    fn check_currency(&mut self, text: &str, markers: &[Marker]) -> Option<CheckedClaim> {
        let unit = as_unit(text).filter(|unit| matches!(unit.dimension, Dimension::Money(_)))?;
        let passages = self.passages(markers).ok()?;
        let lines: Vec<_> = passages.iter().flat_map(|passage| &passage.all).collect();
        let at = lines.iter().position(|line| line.figures.iter().any(|figure| figure.unit == Some(unit)))?;
        let cited = citations(&lines, vec![at]);
        Some(self.unless_changed(CheckedClaim::new(
            text,
            Verdict::Supported,
            remark!("the cited text has it"),
            cited,
        )))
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
                let verb = if self.is_item { "include" } else { "is" };
                format!("The {label}{} {verb} {value}.", owned(|subject| format!(" of {subject}")))
            }
        }
    }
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

fn claim(text: String, markers: &[Marker]) -> Claim {
    Claim { lead: String::new(), text, markers: markers.to_vec(), kind: ClaimKind::Datum }
}
