//! Which models may a workspace's own files have kb load? They may have come with a clone.

use anyhow::{Result, ensure};

use super::{ModelName, Models};
use crate::remark::remark;
use crate::workspace::{Grant, Workspace};

impl Models {
    /// Refuses a model that only `kb.toml` or the index names.
    pub fn ensure_trusted(&self, workspace: &Workspace, name: &ModelName) -> Result<()> {
        ensure!(
            self.is_users_own(workspace, name) || workspace.trusts(&name.grant()),
            remark!(
                "this workspace asks for the model {name}, which is off until you agree to it with `kb trust`",
                name = name.to_string()
            )
        );
        Ok(())
    }

    /// The `reranker` setting, unless it waits for trust.
    pub fn reranker_setting(&self, workspace: &Workspace) -> Option<String> {
        workspace.reranker().filter(|setting| {
            let name = ModelName::parse(setting, &workspace.root);
            let checked = name.map_or(Ok(()), |name| self.ensure_trusted(workspace, &name));
            checked.inspect_err(|error| self.notifier.warn(error.to_string())).is_ok()
        })
    }

    /// A server is the user's own, and a model in the cache is one that they have loaded before.
    pub fn is_users_own(&self, workspace: &Workspace, name: &ModelName) -> bool {
        let is_named =
            |setting: String| ModelName::parse(&setting, &workspace.root).is_ok_and(|own| own == *name);
        name.is_pinned()
            || matches!(name, ModelName::Server(_))
            || workspace.users_models().any(is_named)
            || self.cache.holds(name)
    }
}

impl ModelName {
    pub fn grant(&self) -> Grant {
        Grant::new("a model to download and run".into(), vec![self.to_string()], &[])
    }
}
