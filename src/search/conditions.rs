//! What the tags, date and properties of a file or a message must be.

use anyhow::{Context, Result, ensure};
use chrono::NaiveDate;

use super::allowed::{Allowed, Items};
use crate::calendar::Period;
use crate::chunk::Annotation;
use crate::remark::{Remark, remark};
use crate::store::{Field, Snapshot};
use crate::text::normalize;

/// Narrows a search or an answer to the files that meet all of its conditions.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[non_exhaustive]
pub struct Conditions {
    /// Only notes with this tag, in front matter or as #tag; `work` covers `work/kb`
    #[arg(long = "tag", value_name = "TAG")]
    pub tags: Vec<String>,
    /// Only files dated then or later: 2026-03-01, 2026-03, 7d or "last week"
    #[arg(long, value_name = "WHEN")]
    pub since: Option<String>,
    /// Only files dated then or earlier
    #[arg(long, value_name = "WHEN")]
    pub until: Option<String>,
    /// Only notes with this in their front matter, such as status=done, or mail with it in its header
    #[arg(long = "where", value_name = "KEY=VALUE")]
    pub properties: Vec<String>,
}

/// Conditions that have been checked, as the index can test them.
#[derive(Default)]
pub struct Requirements {
    /// Each as the user would name it, with its term.
    terms: Vec<(Remark, String)>,
    period: Option<Period>,
}

impl Conditions {
    /// From the parameters of a tool or a route. Commas part the tags, and an empty one is not given.
    pub(crate) fn from_parameters(
        tag: Option<String>,
        since: Option<String>,
        until: Option<String>,
        property: Option<String>,
    ) -> Self {
        let given = |parameter: Option<String>| parameter.filter(|text| !text.trim().is_empty());
        Self {
            tags: given(tag).iter().flat_map(|tags| tags.split([',', '，'])).map(str::to_owned).collect(),
            since: given(since),
            until: given(until),
            properties: given(property).into_iter().collect(),
        }
    }

    /// With the dates of a period, if there is one.
    pub(crate) fn during(self, period: Option<Period>) -> Self {
        let Some(Period { first, last }) = period else { return self };
        let since = (first != Period::ALWAYS.first).then(|| first.to_string());
        Self { since, until: (last != Period::ALWAYS.last).then(|| last.to_string()), ..self }
    }

    pub(super) fn has_dates(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub(super) fn check(&self, today: NaiveDate) -> Result<Requirements> {
        let mut terms = Vec::new();
        for tag in &self.tags {
            let name = tag.trim().trim_matches(['#', '/']);
            ensure!(
                !name.is_empty() && !name.contains(','),
                remark!("{tag} is not a tag; give one, such as work or work/kb", tag = format!("{tag:?}"))
            );
            terms.push((remark!("has the tag {name}", name), Annotation::Tag(name.to_owned()).term()));
        }
        for property in &self.properties {
            let text = normalize(property);
            let parts = text.split_once('=').map(|(key, value)| (key.trim(), value.trim()));
            let is_equation = |(key, value): &(&str, &str)| {
                !(key.is_empty()
                    || value.is_empty()
                    || key.ends_with(['!', '<', '>'])
                    || value.starts_with('='))
            };
            let (key, value) = parts.filter(is_equation).with_context(|| {
                remark!(
                    "{property} is not a filter on front matter; write KEY=VALUE, such as status=done",
                    property = format!("{property:?}")
                )
            })?;
            let term = Annotation::Property(key.to_owned(), value.to_owned()).term();
            terms.push((remark!("has {key}={value} in its front matter", key, value), term));
        }
        let read = |when: &Option<String>| {
            let Some(when) = when else { return Ok(Period::ALWAYS) };
            Period::parse(normalize(when).trim(), today).with_context(|| {
                remark!("{when} is not a date; write a day such as 2026-03-01, a month such as 2026-03, or an age such as 7d", when = format!("{when:?}"))
            })
        };
        let period = Period { first: read(&self.since)?.first, last: read(&self.until)?.last };
        let Period { first, last } = period;
        ensure!(
            first <= last,
            remark!(
                "no day is both since {first} and until {last}; try since {last} and until {first}",
                first = first.to_string(),
                last = last.to_string()
            )
        );
        Ok(Requirements { terms, period: self.has_dates().then_some(period) })
    }
}

impl Requirements {
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.period.is_none()
    }

    /// Takes what fails out of `allowed`, and says which condition left nothing, if one did.
    pub fn narrow(&self, snapshot: &Snapshot, allowed: &mut Allowed) -> Result<Option<Remark>> {
        if self.is_empty() {
            return Ok(None);
        }
        let (items, mut tests) = (Items::of(snapshot)?, Vec::new());
        for (description, term) in &self.terms {
            let mut passes = vec![false; items.count()];
            snapshot
                .for_each_posting(Field::Symbol, term, |posting| passes[items.holding(posting.id)] = true)?;
            tests.push((description.clone(), passes));
        }
        if let Some(period) = self.period {
            let passes =
                (0..items.count()).map(|item| items.date(item).is_some_and(|day| period.contains(day)));
            tests.push((remark!("is dated {period}", period = period.to_string()), passes.collect()));
        }
        tests.iter().for_each(|(_, passes)| allowed.keep(&items, passes));
        let unmet = tests.iter().find(|(_, passes)| !passes.contains(&true));
        Ok(unmet.map(|(description, _)| remark!("no indexed file {description}", description)))
    }
}
