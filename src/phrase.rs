//! What kb says to a person: English text that keeps its kind and its values, so that the page can translate it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Makes a [`Phrase`], as in `phrase!("{path} is over {limit} MB", path, limit = bytes >> 20)`. The template is its
/// kind, and needs a line in `src/web/page/chinese.json`.
macro_rules! phrase {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($kind:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {
        // Unlike `let`, this reads every value before it binds any name.
        match ($($crate::phrase::ToValue::to_value(&$crate::phrase::phrase!(@value $name $($value)?)),)*) {
            ($($name,)*) => $crate::phrase::Phrase::new(
                // `concat!` keeps the template from capturing a value that is not listed.
                format!(concat!($kind) $(, $name = $name.0)*),
                $kind,
                [$((stringify!($name), $name.1)),*],
            ),
        }
    };
}
pub(crate) use phrase;

/// A warning, a reason or a note. It reads, prints and serialises as its English text.
#[derive(Clone, Debug)]
pub struct Phrase {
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
    Phrase(Template),
}

impl Phrase {
    pub(crate) fn new<const N: usize>(text: String, kind: &str, values: [(&str, Value); N]) -> Self {
        let values = values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { text, template: (N > 0).then(|| Box::new(Template { kind: kind.to_owned(), values })) }
    }

    pub(crate) fn template(&self) -> Option<&Template> {
        self.template.as_deref()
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

impl ToValue for Phrase {
    fn to_value(&self) -> (String, Value) {
        let bare = || Template { kind: self.text.clone(), values: BTreeMap::new() };
        (self.text.clone(), Value::Phrase(self.template().cloned().unwrap_or_else(bare)))
    }
}

impl ToValue for anyhow::Error {
    fn to_value(&self) -> (String, Value) {
        Phrase::from(self).to_value()
    }
}

/// An error with its causes, as `{error:#}` writes it. Each that was raised as a phrase keeps its kind.
impl From<&anyhow::Error> for Phrase {
    fn from(error: &anyhow::Error) -> Self {
        // A context cannot be had from the chain, but the outermost can from the error.
        let context = error.downcast_ref::<Self>();
        let links = error.chain().map(|link| {
            let text = link.to_string();
            let known = link.downcast_ref::<Self>().or(context.filter(|context| context.text == text));
            known.cloned().unwrap_or_else(|| text.into())
        });
        let whole = links.rev().reduce(|cause, subject| phrase!("{subject}: {cause}", subject, cause));
        whole.unwrap_or_else(|| error.to_string().into())
    }
}

/// For words that are not kb's own, or that were stored as text.
impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self { text, template: None }
    }
}

impl From<&str> for Phrase {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Phrase> for String {
    fn from(phrase: Phrase) -> Self {
        phrase.text
    }
}

impl From<&Phrase> for String {
    fn from(phrase: &Phrase) -> Self {
        phrase.text.clone()
    }
}

impl std::ops::Deref for Phrase {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl AsRef<str> for Phrase {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl<T: AsRef<str> + ?Sized> PartialEq<T> for Phrase {
    fn eq(&self, other: &T) -> bool {
        self.text == other.as_ref()
    }
}

impl Eq for Phrase {}

impl fmt::Display for Phrase {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.text)
    }
}

impl std::error::Error for Phrase {}

impl Serialize for Phrase {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Phrase {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}
