//! Who wrote a message to whom, when, and about what.

use std::borrow::Cow;
use std::fmt;

use chrono::NaiveDate;
use mail_parser::parsers::fields::thread::thread_name;
use serde::{Deserialize, Serialize};

use crate::remark::{Remark, remark};
use crate::text::single_spaced;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Envelope {
    pub subject: String,
    pub from: Vec<Correspondent>,
    pub to: Vec<Correspondent>,
    pub cc: Vec<Correspondent>,
    pub bcc: Vec<Correspondent>,
    /// As in RFC 3339, in the sender's time zone.
    pub date: Option<String>,
    /// The names of all of them, read or not.
    pub attachments: Vec<String>,
}

/// Either part may be empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Correspondent {
    pub name: String,
    pub address: String,
}

impl Correspondent {
    pub(super) fn new(name: &str, address: &str) -> Self {
        let (name, address) = (single_spaced(name.trim_matches(['\'', '"'])), single_spaced(address));
        Self { name: if name == address { String::new() } else { name }, address }
    }
}

impl fmt::Display for Correspondent {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&*self.name, &*self.address) {
            ("", only) | (only, "") => formatter.write_str(only),
            (name, address) => write!(formatter, "{name} <{address}>"),
        }
    }
}

impl Envelope {
    /// The day on which it was sent, where its sender was.
    pub fn day(&self) -> Option<NaiveDate> {
        self.date.as_ref()?.get(.."2026-03-01".len())?.parse().ok()
    }

    /// What `--where` can ask of it. A person is known by name, by address, by both, and by the address's domain.
    pub fn properties(&self) -> Vec<(&'static str, String)> {
        let mut properties = Vec::new();
        for (key, people) in [("from", &self.from), ("to", &self.to), ("cc", &self.cc), ("bcc", &self.bcc)] {
            for person in people {
                let domain = person.address.rsplit_once('@').map_or("", |(_, domain)| domain);
                let values = [&*person.name, &person.to_string(), &person.address, domain];
                properties.extend(values.map(|value| (key, value.to_owned())));
            }
        }
        properties
            .extend([&self.subject, thread_name(&self.subject)].map(|value| ("subject", value.to_owned())));
        properties.extend(self.day().map(|day| ("date", day.to_string())));
        properties.extend(self.attachments.iter().map(|name| ("attachment", name.clone())));
        properties.retain(|(_, value)| !value.is_empty());
        properties.dedup();
        properties
    }

    /// What a warning calls it.
    pub(super) fn name(&self) -> Remark {
        if self.subject.is_empty() {
            remark!("a message")
        } else {
            remark!("the message {subject}", subject = format!("{:?}", self.subject))
        }
    }

    /// The lines that a mail program shows above the message. Markdown shows an address in brackets without `escaped`.
    pub(super) fn header(&self, escaped: impl Fn(&str) -> Cow<str>) -> String {
        let list =
            |people: &[Correspondent]| Vec::from_iter(people.iter().map(ToString::to_string)).join(", ");
        let date = self.date.as_deref().unwrap_or_default().replace('T', " ").replace('Z', " UTC");
        let fields = [
            (
                "Subject",
                if self.subject.is_empty() {
                    "(none)".to_owned()
                } else {
                    escaped(&self.subject).into_owned()
                },
            ),
            ("From", list(&self.from)),
            ("To", list(&self.to)),
            ("Cc", list(&self.cc)),
            ("Bcc", list(&self.bcc)),
            ("Date", date),
            ("Attachments", escaped(&self.attachments.join(", ")).into_owned()),
        ];
        let given = fields.iter().filter(|(_, value)| !value.is_empty());
        given.map(|(name, value)| format!("{name}: {value}\n")).collect()
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let people = [&mut self.from, &mut self.to, &mut self.cc, &mut self.bcc].into_iter().flatten();
        let people = people.flat_map(|person| [&mut person.name, &mut person.address]);
        people.chain([&mut self.subject]).chain(&mut self.attachments)
    }
}
