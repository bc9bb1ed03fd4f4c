//! Which generation a run writes, and with which model. Vectors of two models never share one.

use anyhow::{Context, Result, ensure};

use super::{IndexOptions, Indexer};
use crate::models::ModelName;
use crate::remark::{Remark, remark};
use crate::store::{Manifest, ModelChoice, Plan};

impl Indexer {
    pub(super) fn plan_run(&self, named: Option<ModelName>, options: &IndexOptions) -> Result<Plan> {
        let folder = self.store.folder();
        let sources = self.workspace.sources()?;
        ensure!(
            !sources.iter().chain([&self.workspace.root]).any(|path| path.starts_with(&folder)),
            "the index needs a folder of its own, and {} holds your files; change `index` in kb.toml",
            folder.display()
        );
        if self.workspace.index_folder().starts_with(self.workspace.data().path()) {
            self.workspace.create_data_folder()?;
        }
        let lock = self.store.wait_to_write()?;
        let before = self.store.manifest()?;
        before.damage.iter().for_each(|cause| self.warn_of_damage(cause));
        let held = before.current.as_ref().and_then(|plan| plan.model.as_ref());
        // A changed setting alone does not throw away hours of embedding.
        let may_follow_setting = options.rebuild || held.is_none_or(|model| model.fingerprint.is_none());
        let wanted = match (named, self.changed_model_setting(held)) {
            (None, Some(setting)) if may_follow_setting => {
                Some(ModelName::parse(&setting, &self.workspace.root)?)
            }
            (named, _) => named,
        };
        let choice = |name| ModelChoice {
            name,
            fingerprint: None,
            identity: None,
            is_multilingual: false,
            unrelated_cosine: 0.0,
            setting: self.workspace.model(),
        };
        let name_of = |plan: &Plan| plan.model.as_ref().map(|model| model.name.clone());

        let manifest = self.store.update_manifest(&lock, |manifest| {
            let rebuild = options.rebuild && manifest.current.is_some();
            let current = manifest.current.get_or_insert_with(|| Plan::new(None));
            let is_other_model = wanted.is_some() && wanted != name_of(current);
            let has_vectors = current.model.as_ref().is_some_and(|model| model.fingerprint.is_some());
            if rebuild || (is_other_model && has_vectors) {
                let name = wanted.or_else(|| name_of(current));
                manifest.next.take_if(|interrupted| name.is_some() && name_of(interrupted) != name);
                manifest.next.get_or_insert_with(|| Plan::new(name.map(choice)));
            } else if let Some(name) = wanted {
                let model =
                    current.model.take().filter(|model| model.name == name).unwrap_or_else(|| choice(name));
                current.model = Some(ModelChoice { setting: self.workspace.model(), ..model });
                manifest.next = None;
            }
        })?;
        self.changed_setting_warning(&manifest).into_iter().for_each(|warning| self.notifier.warn(warning));
        let resumes = !options.no_embed || options.rebuild || options.model.is_some();
        manifest.next.filter(|_| resumes).or(manifest.current).context("the index has no generation")
    }

    /// Lets a finished rebuild take over, and returns the plan as it is now.
    pub(super) fn promote(&self, plan: &Plan, is_embedded: bool) -> Result<Plan> {
        let manifest = self.store.update_manifest(&self.store.wait_to_write()?, |manifest| {
            let had_vectors =
                manifest.current.as_ref().is_some_and(|current| self.store.generation(current).has_vectors());
            if had_vectors && !is_embedded && manifest.next.as_ref().is_some_and(|next| next.id == plan.id) {
                self.notifier.info("the old index answers until `kb index` has embedded the new one");
            } else if let Some(finished) = manifest.next.take_if(|next| next.id == plan.id) {
                manifest.current = Some(finished);
            }
        })?;
        Ok(manifest.current.unwrap_or_else(|| plan.clone()))
    }

    pub(super) fn changed_setting_warning(&self, manifest: &Manifest) -> Option<Remark> {
        let held = manifest.plans().last()?.model.as_ref()?;
        let (name, setting) = (&held.name, self.changed_model_setting(Some(held))?);
        Some(remark!(
            "the settings ask for the model {setting}, but the index uses {name}; run `{command} --model {setting}` to switch",
            setting,
            name = name.to_string(),
            command = self.workspace.index_command()
        ))
    }

    /// The model in the settings, unless the index has it or was made in the knowledge of it.
    fn changed_model_setting(&self, held: Option<&ModelChoice>) -> Option<String> {
        let is_held = |setting: &String, held: &ModelChoice| {
            held.setting.as_ref() == Some(setting)
                || ModelName::parse(setting, &self.workspace.root).is_ok_and(|name| name == held.name)
        };
        self.workspace.model().filter(|setting| !held.is_some_and(|held| is_held(setting, held)))
    }
}
