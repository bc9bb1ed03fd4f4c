//! Claude Code's `permissions.deny` and `permissions.ask`. They only restrict, so they need no trust.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::Call;
use super::condition::{Condition, Fit};
use crate::workspace::Workspace;

pub struct Permission {
    /// The rule as written, with its file.
    pub shown: String,
    condition: Condition,
    denies: bool,
}

pub enum Ruling {
    Deny,
    Ask,
}

impl Permission {
    pub fn read_all(settings: &Value, file: &str) -> Result<Vec<Self>> {
        let mut permissions = Vec::new();
        for (list, denies) in [("deny", true), ("ask", false)] {
            let rules = Option::<Vec<String>>::deserialize(&settings["permissions"][list]).ok();
            let rules =
                rules.with_context(|| format!("{file}: `permissions.{list}` must be a list of text"))?;
            for rule in rules.into_iter().flatten() {
                let condition =
                    Condition::parse(&rule).with_context(|| format!("{file}, in `permissions.{list}`"))?;
                permissions.push(Self { shown: format!("the rule `{rule}` in {file}"), condition, denies });
            }
        }
        Ok(permissions)
    }

    /// Where only the shell will know whether a denied command runs, the user decides.
    pub fn ruling(&self, call: &Call, workspace: &Workspace) -> Option<Ruling> {
        match self.condition.fit(call, workspace) {
            Fit::Sure if self.denies => Some(Ruling::Deny),
            Fit::Sure | Fit::Possible => Some(Ruling::Ask),
            Fit::None if self.denies && self.condition.names_a_file_of(call, workspace) => Some(Ruling::Deny),
            Fit::None => None,
        }
    }
}
