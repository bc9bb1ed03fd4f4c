//! Claude Code's `permissions.deny` and `permissions.ask`. They only restrict, so they need no trust.

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::Call;
use super::condition::{Condition, Fit};
use crate::workspace::Workspace;

pub struct Permission {
    /// The rule as written, with its file.
    shown: String,
    condition: Condition,
    denies: bool,
}

enum Ruling {
    Deny,
    Ask,
}

/// An error if a rule denies the call, and otherwise the first rule that has the user asked.
pub fn apply(permissions: &[Permission], call: &Call, workspace: &Workspace) -> Result<Option<String>> {
    let mut ask = None;
    for permission in permissions {
        match permission.ruling(call, workspace) {
            Some(Ruling::Deny) => bail!("denied by {}", permission.shown),
            Some(Ruling::Ask) => ask = ask.or(Some(permission.shown.clone())),
            None => {}
        }
    }
    Ok(ask)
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
    fn ruling(&self, call: &Call, workspace: &Workspace) -> Option<Ruling> {
        match self.condition.fit(call, workspace) {
            Fit::Sure if self.denies => Some(Ruling::Deny),
            Fit::Sure | Fit::Possible => Some(Ruling::Ask),
            Fit::None if self.denies && self.condition.names_a_file_of(call, workspace) => Some(Ruling::Deny),
            Fit::None => None,
        }
    }
}
