//! Why a file is not in the index.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::remark::{Remark, Template, ToValue, Value, remark};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Outside,
    /// Git's and kb's own folders, which are not worth counting.
    Internal,
    Ignored,
    Hidden,
    Secret,
    /// An editor's or a sync tool's copy of another file.
    Backup,
    LockFile,
    Binary,
    Minified,
    Empty,
    TooLarge,
    Link,
    Special,
    Unreadable,
    /// It waits for OCR.
    Scanned,
    Encrypted,
    Broken,
    /// The index cannot follow it for now.
    Behind,
    /// A document in a format that kb does not read.
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    pub reason: Reason,
    /// The exact rule or fault, as words that follow the file's name.
    pub detail: String,
    /// What `detail` was made from, if it has values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    template: Option<Box<Template>>,
}

impl Reason {
    pub fn because(self, detail: impl Into<Remark>) -> Skip {
        let (detail, template) = detail.into().into_parts();
        Skip { reason: self, detail, template }
    }

    /// Whether the user probably expected to find this file, and should hear about it by name.
    pub fn is_surprising(self) -> bool {
        matches!(
            self,
            Self::TooLarge
                | Self::Unreadable
                | Self::Scanned
                | Self::Encrypted
                | Self::Broken
                | Self::Unsupported
        )
    }

    /// The name in JSON.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

impl Skip {
    pub fn remark(&self) -> Remark {
        Remark::from_parts(self.detail.clone(), self.template.clone())
    }

    pub(super) fn placeholder() -> Self {
        Reason::Unreadable.because("is online only; choose \"Always keep on this device\" to have it read")
    }
}

impl From<std::io::Error> for Skip {
    fn from(error: std::io::Error) -> Self {
        Self::from(&error)
    }
}

impl From<&std::io::Error> for Skip {
    fn from(error: &std::io::Error) -> Self {
        let reason = if crate::platform::may_pass(error) { Reason::Behind } else { Reason::Unreadable };
        reason.because(remark!("cannot be read: {error}", error))
    }
}

impl ToValue for Skip {
    fn to_value(&self) -> (String, Value) {
        self.remark().to_value()
    }
}

impl fmt::Display for Skip {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl std::error::Error for Skip {}
