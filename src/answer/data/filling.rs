//! A form as a model fills it in: its reply goes in, and only the values that hold come out.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::field::{Field, Kind};
use super::schema::{Violation, json_in, place, pointer_to};
use super::{Form, in_words};
use crate::answer::check::{Checker, Datum, Verdict};
use crate::answer::draft::NOT_FOUND;
use crate::answer::evidence::Marker;
use crate::answer::{
    Answer, AnswerMode, AnswerStatus, Citation, Confidence, Rejected, Segment, SegmentKind, Shape, structured,
};

/// A longer text does not name the item of a list that it is in.
const LONGEST_SUBJECT: usize = 80;
const UNSURE: &str = "kb cannot tell that each value is in its own field, since some fields are named in another \
    language than their file";

pub struct Filling<'a> {
    form: &'a Form,
    pub reply: String,
    /// `None` until a reply could be read.
    entry: Option<FieldValue>,
    /// With the pointer of each.
    rejected: Vec<(String, Rejected)>,
    is_unsure: bool,
}

/// What holds of a field.
enum FieldValue {
    Empty,
    Value(Value, Vec<Citation>),
    /// An object's fields in the form's order, or a list's items.
    Parts(Vec<FieldValue>),
}

/// The check of one reply.
struct Review<'r, 'a> {
    checker: &'r mut Checker<'a>,
    violations: Vec<Violation>,
    rejected: Vec<(String, Rejected)>,
    passed: HashSet<String>,
}

/// Where a value stands in the form.
#[derive(Clone, Default)]
struct Place {
    pointer: String,
    /// What the object around it is about: its name, or in a list its first text.
    subject: Option<String>,
    is_item: bool,
}

/// The data, as it is put together.
#[derive(Default)]
struct Assembly {
    /// Whether an alternative's empty field is left out, and not null.
    omits_alternatives: bool,
    lines: Vec<Segment>,
    citations: Vec<Citation>,
    missing: Vec<String>,
}

impl<'a> Filling<'a> {
    pub fn new(form: &'a Form) -> Self {
        Self { form, reply: String::new(), entry: None, rejected: Vec::new(), is_unsure: false }
    }

    /// Checks the reply so far, and returns what fails. What an earlier reply got right stands.
    pub fn check(&mut self, checker: &mut Checker) -> Vec<Rejected> {
        let text = std::mem::take(&mut self.reply);
        let reply = match json_in(&text).and_then(|reply| self.form.content_of(reply)) {
            Ok(reply) => reply,
            Err(_) if text.contains(NOT_FOUND) => Value::Null,
            Err(reason) => {
                let rejected = Rejected { text: "the reply".to_owned(), reason: reason.into() };
                self.rejected.push((String::new(), rejected.clone()));
                return vec![rejected];
            }
        };
        let root = &self.form.root;
        let violations = self.form.schema.violations(&without_sources(root, &reply));
        let mut review = Review { checker, violations, rejected: Vec::new(), passed: HashSet::new() };
        let entry = review.entry(root, &reply, &Place::default());
        self.entry = Some(self.entry.take().unwrap_or(FieldValue::Empty).amended(entry, root));

        let Review { checker, rejected, passed, .. } = review;
        self.is_unsure = checker.has_passed_without_label();
        let is_settled = |at: &String| {
            at.is_empty() || passed.contains(at) || rejected.iter().any(|(again, _)| again == at)
        };
        self.rejected.retain(|(pointer, _)| !is_settled(pointer));
        self.rejected.extend(rejected.iter().cloned());
        rejected.into_iter().map(|(_, rejected)| rejected).collect()
    }

    pub fn rejected(&self) -> Vec<Rejected> {
        self.rejected.iter().map(|(_, rejected)| rejected.clone()).collect()
    }

    fn assemble(&self) -> (Value, Assembly) {
        let assembled = |omits_alternatives| {
            let mut assembly = Assembly { omits_alternatives, ..Assembly::default() };
            let data =
                assembly.value(&self.form.root, self.entry.as_ref().unwrap_or(&FieldValue::Empty), "", true);
            (data.unwrap_or_default(), assembly)
        };
        // A null for a field of one alternative may break another, which the files do fit.
        let is_valid = |(data, _): &(Value, Assembly)| self.form.schema.violations(data).is_empty();
        [false, true].into_iter().map(&assembled).find(is_valid).unwrap_or_else(|| assembled(false))
    }

    pub fn answer(&self, question: &str) -> Answer {
        let (data, Assembly { lines, citations, mut missing, .. }) = self.assemble();
        let mut answer = Answer::new(question, AnswerMode::Generated, lines, citations);
        if let (None, Some((_, Rejected { reason, .. }))) = (&self.entry, self.rejected.last()) {
            answer.error =
                Some(format!("the model did not fill in the form, even when asked again: {reason}").into());
            return answer;
        }
        let violations = self.form.schema.violations(&data);
        let is_empty_list =
            |at: &String| data.pointer(at).and_then(Value::as_array).is_some_and(Vec::is_empty);
        missing.extend(violations.iter().map(|violation| violation.pointer.clone()).filter(is_empty_list));
        let fault = match violations.first() {
            None if self.is_unsure => {
                let (confidence, note) = (answer.confidence.and(Some(Confidence::Low)), Some(UNSURE.into()));
                return Answer { data: Some(data), confidence, note, ..answer };
            }
            None => return Answer { data: Some(data), ..answer },
            Some(_) if !missing.is_empty() => {
                let places: Vec<_> = missing.iter().map(|pointer| place(pointer)).collect();
                format!("kb found no value for {}, where the schema allows no null", places.join(", "))
            }
            Some(violation) => format!("what the files give breaks the schema {violation}"),
        };
        let partial_data = (!answer.citations.is_empty()).then_some(data);
        Answer {
            status: AnswerStatus::NotFound,
            confidence: None,
            note: Some(fault.into()),
            missing,
            partial_data,
            ..answer
        }
    }
}

/// A value and its sources. A model that was not held to the format may give the value alone.
fn cited(reply: &Value) -> (&Value, Vec<Marker>) {
    let sources = &reply["sources"];
    let sources = sources.as_array().map_or(std::slice::from_ref(sources), Vec::as_slice);
    (reply.get("value").unwrap_or(reply), sources.iter().filter_map(structured::marker).collect())
}

fn without_sources(field: &Field, reply: &Value) -> Value {
    match (&field.kind, reply) {
        (Kind::Object(fields), Value::Object(_)) => {
            let values =
                fields.iter().map(|field| (field.name.clone(), without_sources(field, &reply[&field.name])));
            Value::Object(values.filter(|(_, value)| !value.is_null()).collect())
        }
        (Kind::List(item), Value::Array(items)) => {
            items.iter().map(|one| without_sources(item, one)).collect()
        }
        _ => cited(reply).0.clone(),
    }
}

impl Review<'_, '_> {
    fn entry(&mut self, field: &Field, reply: &Value, place: &Place) -> FieldValue {
        let (value, markers) = cited(reply);
        let violation = self.violations.iter().find(|violation| violation.pointer == place.pointer);
        let violation = violation.map(|violation| format!("it breaks the schema: {}", violation.message));
        let entry = match (&field.kind, reply) {
            (Kind::Object(fields), Value::Object(_)) => Ok(self.object(field, fields, reply, place)),
            (Kind::List(item), Value::Array(items)) => {
                let entries = items.iter().enumerate().map(|(at, one)| {
                    let pointer = format!("{}/{at}", place.pointer);
                    self.entry(item, one, &Place { pointer, is_item: true, ..place.clone() })
                });
                let entries: Vec<_> = entries.filter(|entry| entry.count() > 0).collect();
                violation.filter(|_| !entries.is_empty()).map_or(Ok(FieldValue::Parts(entries)), Err)
            }
            (Kind::Constant(_), _) => Ok(FieldValue::Empty),
            _ if value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty()) => {
                return FieldValue::Empty;
            }
            (Kind::Scalar { choices, .. }, _)
                if violation.is_none() && !value.is_object() && !value.is_array() =>
            {
                let labels =
                    [in_words(&field.name)].into_iter().chain(field.descriptions.iter().cloned()).collect();
                let (subject, is_item, is_choice) =
                    (place.subject.as_deref(), place.is_item, !choices.is_empty());
                let checked =
                    self.checker.check_datum(&Datum { labels, subject, is_item, is_choice, value, markers });
                match checked.status {
                    Verdict::Supported => Ok(FieldValue::Value(value.clone(), checked.citations)),
                    _ => Err(checked.reason.into()),
                }
            }
            _ => Err(violation.unwrap_or_else(|| "it is not in the format that was asked for".to_owned())),
        };
        match entry {
            Ok(entry) => {
                self.passed.insert(place.pointer.clone());
                entry
            }
            Err(reason) => {
                let text =
                    format!("{}: {}", super::schema::place(&place.pointer), without_sources(field, reply));
                self.rejected.push((place.pointer.clone(), Rejected { text, reason: reason.into() }));
                FieldValue::Empty
            }
        }
    }

    fn object(&mut self, object: &Field, fields: &[Field], reply: &Value, place: &Place) -> FieldValue {
        let is_name = |field: &&Field| {
            matches!(&field.kind, Kind::Scalar { choices, .. } if choices.is_empty())
                && cited(&reply[&field.name]).0.as_str().is_some_and(|text| text.len() <= LONGEST_SUBJECT)
        };
        let naming = fields.iter().find(is_name).filter(|_| place.is_item);
        let entries = fields.iter().map(|field| {
            let subject = match naming.filter(|naming| naming.name != field.name) {
                Some(naming) => cited(&reply[&naming.name]).0.as_str().map(str::to_owned),
                None if object.name.is_empty() => None,
                None => Some(format!("the {}", in_words(&object.name))),
            };
            // The other items have other names, and do not contradict this one.
            let is_item = naming.is_some_and(|naming| naming.name == field.name);
            let place = Place { pointer: pointer_to(&place.pointer, &field.name), subject, is_item };
            self.entry(field, &reply[&field.name], &place)
        });
        FieldValue::Parts(entries.collect())
    }
}

impl FieldValue {
    fn count(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Value(..) => 1,
            Self::Parts(parts) => parts.iter().map(Self::count).sum(),
        }
    }

    /// A repaired list may be in another order, so it is taken whole or not at all.
    fn amended(self, repair: Self, field: &Field) -> Self {
        match (self, repair, &field.kind) {
            (Self::Parts(first), Self::Parts(repair), Kind::Object(fields)) => {
                let parts = first.into_iter().zip(repair).zip(fields);
                Self::Parts(parts.map(|((first, repair), field)| first.amended(repair, field)).collect())
            }
            (first, repair, _) if first.count() > repair.count() => first,
            (_, repair, _) => repair,
        }
    }
}

impl Assembly {
    /// `None` if the field is left out. One that `must_be_there` is then missing, unless it can be null or empty.
    fn value(
        &mut self,
        field: &Field,
        entry: &FieldValue,
        pointer: &str,
        must_be_there: bool,
    ) -> Option<Value> {
        let parts = if let FieldValue::Parts(parts) = entry { &parts[..] } else { &[] };
        match (&field.kind, entry) {
            (Kind::Constant(value), _) => Some(value.clone()),
            (_, FieldValue::Value(value, citations)) => {
                let (lead, text) =
                    (if self.lines.is_empty() { "" } else { "\n" }, format!("{}: {value}", place(pointer)));
                let mut line = Segment::new(SegmentKind::Stated, Shape::Text, lead, text);
                for citation in citations {
                    let id = self.citations.len() + 1;
                    self.citations.push(Citation { id, field: Some(pointer.to_owned()), ..citation.clone() });
                    line.citations.push(id);
                }
                self.lines.push(line);
                Some(value.clone())
            }
            _ if entry.count() == 0 && field.is_in_alternative && self.omits_alternatives => None,
            _ if entry.count() == 0 && field.is_nullable && !pointer.is_empty() => Some(Value::Null),
            _ if entry.count() == 0 && !must_be_there => None,
            (Kind::Object(fields), _) => {
                let values = fields.iter().enumerate().filter_map(|(at, field)| {
                    let (entry, pointer) =
                        (parts.get(at).unwrap_or(&FieldValue::Empty), pointer_to(pointer, &field.name));
                    Some((field.name.clone(), self.value(field, entry, &pointer, field.is_required)?))
                });
                Some(Value::Object(Map::from_iter(values)))
            }
            (Kind::List(item), _) => {
                let items = parts.iter().enumerate();
                Some(
                    items
                        .filter_map(|(at, entry)| self.value(item, entry, &format!("{pointer}/{at}"), true))
                        .collect(),
                )
            }
            (Kind::Scalar { .. }, _) => {
                self.missing.push(pointer.to_owned());
                None
            }
        }
    }
}
