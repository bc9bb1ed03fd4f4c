//! What kb says to a person: English text that keeps its kind and its values, so that the page can translate it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Makes a [`Remark`], as in `remark!("{path} is over {limit} MB", path, limit = bytes >> 20)`. The template is its
/// kind, and needs a line in `src/web/page/chinese.json`.
macro_rules! remark {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($kind:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        // Unlike `let`, this reads every value before it binds any name.
        match ($($crate::remark::ToValue::to_value(&$crate::remark::remark!(@value $name $($value)?)),)*) {
            ($($name,)*) => $crate::remark::Remark::new(
                // `concat!` keeps the template from capturing a value that is not listed.
                format!(concat!($kind) $(, $name = $name.0)*),
                $kind,
                [$((stringify!($name), $name.1)),*],
            ),
        }
    };
}
pub(crate) use remark;

/// A warning, a reason or a note. It reads, prints and serialises as its English text.
#[derive(Clone, Debug)]
pub struct Remark {
    text: String,
    /// Without one, the text is its own kind.
    template: Option<Box<Template>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Template {
    kind: String,
    values: BTreeMap<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Value {
    /// A path, a name or a figure, which is the same in every language.
    Literal(String),
    Remark(Template),
}

impl Remark {
    pub(crate) fn new<const N: usize>(text: String, kind: &str, values: [(&str, Value); N]) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { text, template: (N > 0).then(|| Box::new(Template { kind: kind.to_owned(), values })) }
    }

    pub(crate) fn from_parts(text: String, template: Option<Box<Template>>) -> Self {
        Self { text, template }
    }

    pub(crate) fn into_parts(self) -> (String, Option<Box<Template>>) {
        (self.text, self.template)
    }

    pub(crate) fn template(&self) -> Option<&Template> {
        self.template.as_deref()
    }

    /// With the name of a collection before it, if there is one.
    pub(crate) fn about(self, collection: Option<&str>) -> Self {
        match collection {
            Some(subject) => remark!("{subject}: {cause}", subject, cause = self),
            None => self,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// What a template can be filled with.
pub(crate) trait ToValue {
    /// With its English text.
    fn to_value(&self) -> (String, Value);
}

macro_rules! literals {
    ($($kind:ty),*) => {$(
        impl ToValue for $kind {
            fn to_value(&self) -> (String, Value) {
                (self.to_string(), Value::Literal(self.to_string()))
            }
        }
    )*};
}
literals!(
    str,
    String,
    u16,
    u32,
    u64,
    usize,
    f64,
    std::borrow::Cow<'_, str>,
    std::path::Display<'_>,
    std::io::Error
);

impl<T: ToValue + ?Sized> ToValue for &T {
    fn to_value(&self) -> (String, Value) {
        T::to_value(self)
    }
}

impl ToValue for Remark {
    fn to_value(&self) -> (String, Value) {
        let bare = || Template { kind: self.text.clone(), values: BTreeMap::new() };
        (self.text.clone(), Value::Remark(self.template().cloned().unwrap_or_else(bare)))
    }
}

/// For a template's `{s}`, which other languages leave out.
pub(crate) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

impl ToValue for anyhow::Error {
    fn to_value(&self) -> (String, Value) {
        Remark::from(self).to_value()
    }
}

/// An error with its causes, as `{error:#}` writes it. Each that was raised as a remark keeps its kind.
impl From<&anyhow::Error> for Remark {
    fn from(error: &anyhow::Error) -> Self {
        // A context cannot be had from the chain, but the outermost can from the error.
        let context = error.downcast_ref::<Self>();
        let links = error.chain().map(|link| {
            let text = link.to_string();
            let known = link.downcast_ref::<Self>().or(context.filter(|context| context.text == text));
            known.cloned().unwrap_or_else(|| text.into())
        });
        let whole = links.rev().reduce(|cause, subject| remark!("{subject}: {cause}", subject, cause));
        whole.unwrap_or_else(|| error.to_string().into())
    }
}

/// For words that are not kb's own, or that were stored as text.
impl From<String> for Remark {
    fn from(text: String) -> Self {
        Self { text, template: None }
    }
}

impl From<&str> for Remark {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Remark> for String {
    fn from(remark: Remark) -> Self {
        remark.text
    }
}

impl From<&Remark> for String {
    fn from(remark: &Remark) -> Self {
        remark.text.clone()
    }
}

impl std::ops::Deref for Remark {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Remark {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Remark {
    fn eq(&self, other: &T) -> bool {
        self.text == other.as_ref()
    }
}

impl Eq for Remark {}

impl fmt::Display for Remark {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl std::error::Error for Remark {}

impl Serialize for Remark {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// From its text alone, or as [`with_templates`] wrote it.
impl<'de> Deserialize<'de> for Remark {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Stored {
            Text(String),
            Whole(String, Option<Box<Template>>),
        }
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into(),
            Stored::Whole(text, template) => Self { text, template },
        })
    }
}

/// Serialises remarks for kb itself to read back.
pub(crate) fn with_templates<S: serde::Serializer>(
    remarks: &[Remark],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(remarks.iter().map(|remark| (&remark.text, &remark.template)))
}
