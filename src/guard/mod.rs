//! May this call run, and may a model be shown this file? The user's hooks and permission rules decide.
//!
//! The agent, `ask`, `verify`, workflows and MCP all put the question here. A guard that cannot give its verdict
//! never counts as a yes.

mod condition;
mod hook;
mod permissions;
mod protocol;
pub mod tool_names;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use anyhow::{Result, anyhow, bail};
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::hook::{Hook, Moment, Subject};
use self::permissions::Permission;
pub use self::protocol::{Verdict, input_for_call};
use self::tool_names::Dialect;
use crate::bundle::{Bundle, discovery};
use crate::collection::Corpus;
use crate::llm::{CancellationToken, Llm};
use crate::workspace::Workspace;

pub struct Call {
    pub id: String,
    pub name: String,
    /// A JSON object.
    pub arguments: Value,
}

/// What comes with a call that may pass.
#[derive(Default)]
pub struct Clearance {
    /// The user must approve this very call, for this reason.
    pub ask: Option<String>,
    /// For the model, beside the result.
    pub notes: Vec<String>,
}

/// What a hook is run for.
pub struct Occasion<'a> {
    pub corpus: &'a Corpus,
    pub llm: Option<&'a Llm>,
    /// The conversation's id, and its file if it is saved.
    pub session: (&'a str, Option<&'a Path>),
    pub cancel: &'a CancellationToken,
    pub notice: Box<dyn Fn(String) + 'a>,
}

impl<'a> Occasion<'a> {
    /// One that is part of no conversation.
    pub fn alone(corpus: &'a Corpus, llm: Option<&'a Llm>, cancel: &'a CancellationToken) -> Self {
        Self { corpus, llm, session: ("", None), cancel, notice: Box::new(|text| corpus.notifier.info(text)) }
    }
}

#[derive(Default)]
pub struct Guards {
    /// Trusted or not, since one that waits for trust must still stop what it guards.
    pub hooks: Vec<Hook>,
    permissions: Vec<Permission>,
    /// Those of each collection that is a folder, by its root, once a call has named a file of it.
    collections_permissions: Mutex<HashMap<PathBuf, Vec<Permission>>>,
    /// The `async` hooks that have been started.
    in_background: Mutex<Vec<JoinHandle<()>>>,
}

/// Whether a model may be shown a file, under the guards as they are now.
pub fn for_reading(occasion: Occasion<'_>) -> Result<impl Fn(&Path) -> bool> {
    let workspace = &occasion.corpus.workspace;
    let guards = Guards::load(workspace, &mut |_| {})?;
    // Every file would be withheld, and the caller would only learn that nothing was found.
    for hook in guards.hooks.iter().filter(|hook| hook.guards_every_read()) {
        if let Some(hindrance) = hook.hindrance(workspace) {
            bail!("no file is shown to a model, because {hook} {hindrance}");
        }
    }
    Ok(move |file: &Path| guards.may_read(file, &occasion))
}

impl Drop for Guards {
    /// Children end with kb, so those of the last turn would otherwise never get to run.
    fn drop(&mut self) {
        let running = self.in_background.get_mut();
        running.drain(..).for_each(|hook| drop(hook.join()));
    }
}

impl Guards {
    pub fn load(workspace: &Workspace, warn: &mut dyn FnMut(String)) -> Result<Self> {
        let mut guards = Self::default();
        for bundle in discovery::bundles_or_faults(workspace) {
            match bundle {
                Ok(bundle) => guards.add(&bundle, warn)?,
                Err(fault) if fault.has_hooks => return Err(may_hold_a_guard(fault.error)),
                Err(_) => {}
            }
        }
        Ok(guards)
    }

    /// A file that cannot be understood is an error rather than a warning, since it may hold a guard.
    pub fn add(&mut self, bundle: &Bundle, warn: &mut dyn FnMut(String)) -> Result<()> {
        let (mut hooks, mut is_disabled) = (Vec::new(), false);
        for source in &bundle.hooks {
            let Some(settings) = source.read(&bundle.origin).map_err(may_hold_a_guard)? else { continue };
            is_disabled = settings["disableAllHooks"].as_bool().unwrap_or(is_disabled);
            let file = bundle.origin.show(&source.file);
            self.permissions.extend(Permission::read_all(&settings, &file).map_err(may_hold_a_guard)?);
            hooks.extend(
                Hook::read_all(&settings, &source.file, &bundle.origin, warn).map_err(may_hold_a_guard)?,
            );
        }
        // It holds for this bundle alone, since a clone must not turn off the user's own guards.
        self.hooks.extend(hooks.into_iter().filter(|hook| !is_disabled || hook.dialect != Dialect::Claude));
        Ok(())
    }

    pub fn at(&self, moment: Moment) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(move |hook| hook.moment == moment)
    }

    /// An error blocks the call. A hook may change those of its arguments that `is_argument` knows.
    pub fn clear(
        &self,
        call: &mut Call,
        is_argument: &dyn Fn(&str) -> bool,
        occasion: &Occasion,
    ) -> Result<Clearance> {
        let (workspace, mut clearance) = (&*occasion.corpus.workspace, Clearance::default());
        // No hook is given what a rule denies, and none can turn a call into that.
        self.permit(call, occasion.corpus)?;
        for hook in self.at(Moment::BeforeTool) {
            let Some(input) = input_for_call(hook, call, None, occasion.corpus) else { continue };
            if let Some(hindrance) = hook.hindrance(workspace) {
                clearance.ask = clearance.ask.or(hook.is_guard().then(|| format!("{hook} {hindrance}")));
                continue;
            }
            let verdict =
                self.run(hook, input, occasion).map_err(|error| anyhow!("blocked, because {error}"))?;
            if let Some(reason) = verdict.block {
                bail!("blocked by a hook: {reason}");
            }
            if let Some(updated) = &verdict.updated_input {
                protocol::apply_update(call, updated, is_argument, workspace);
            }
            clearance.ask = clearance.ask.or(verdict.ask);
            clearance.notes.extend(verdict.context);
        }
        Ok(Clearance { ask: self.permit(call, occasion.corpus)?.or(clearance.ask), ..clearance })
    }

    /// Why the user must be asked, if a rule says so.
    fn permit(&self, call: &Call, corpus: &Corpus) -> Result<Option<String>> {
        let mut ask = permissions::apply(&self.permissions, call, &corpus.workspace)?;
        let Some(file) = call.arguments["path"].as_str().and_then(|path| corpus.file_on_disk(path)) else {
            return Ok(ask);
        };
        // A folder's own rules hold for its files, from wherever it is searched.
        let mut call =
            Call { id: call.id.clone(), name: call.name.clone(), arguments: call.arguments.clone() };
        call.arguments["path"] = json!(file.to_string_lossy());
        for collection in corpus.named_collections() {
            let has_file =
                |own: &&Workspace| file.starts_with(&own.root) || collection.holds(&own.display(&file));
            let Some(own) = collection.workspace().filter(has_file) else { continue };
            let mut known = self.collections_permissions.lock();
            let rules = match known.entry(own.root.clone()) {
                Entry::Occupied(rules) => rules.into_mut(),
                Entry::Vacant(place) => {
                    place.insert(std::mem::take(&mut Self::load(own, &mut |_| {})?.permissions))
                }
            };
            ask = ask.or(permissions::apply(rules, &call, own)?);
        }
        Ok(ask)
    }

    /// Whether a call to read the file would pass unasked. A published collection's file is named by its address.
    pub fn may_read(&self, file: &Path, occasion: &Occasion) -> bool {
        let arguments = json!({"path": file.to_string_lossy()});
        let mut call = Call { id: String::new(), name: "read".into(), arguments: arguments.clone() };
        let objection = match self.clear(&mut call, &|name| name == "path", occasion) {
            Ok(_) if call.arguments != arguments => "a hook puts another file in its place".to_owned(),
            Ok(Clearance { ask: None, .. }) => return true,
            Ok(Clearance { ask: Some(reason), .. }) => reason,
            Err(error) => error.to_string(),
        };
        let path = occasion.corpus.workspace.display(file);
        (occasion.notice)(format!("{path} is withheld from the model: {objection}"));
        false
    }

    /// Whether a hook runs this file, so that to change it is to run any code.
    pub fn is_run_by_a_hook(&self, file: &Path) -> bool {
        self.hooks.iter().any(|Hook { origin, command, .. }| {
            (origin.plugin.is_some() && file.starts_with(&origin.folder))
                || origin.programs_in(command).iter().any(|program| program == file)
        })
    }

    /// Trust is looked at each time, since a script can change in the middle of a conversation.
    pub fn run(&self, hook: &Hook, input: Value, occasion: &Occasion) -> Result<Verdict> {
        if let Some(hindrance) = hook.hindrance(&occasion.corpus.workspace) {
            bail!("{hook} {hindrance}");
        }
        let verdict = protocol::start(hook, input, occasion).and_then(|wait| {
            if !hook.is_async {
                return wait(occasion.cancel);
            }
            let mut running = self.in_background.lock();
            running.retain(|hook| !hook.is_finished());
            running.push(std::thread::spawn(move || drop(wait(&CancellationToken::new()))));
            Ok(Verdict::default())
        });
        let verdict = verdict.map_err(|error| anyhow!("{hook} {error:#}"))?;
        verdict.message.iter().for_each(|message| (occasion.notice)(message.clone()));
        // Cursor's scripts say `continue: false` of one call.
        if let Some(reason) =
            verdict.halt.as_ref().filter(|_| hook.dialect == Dialect::Claude && hook.moment.is_about_a_tool())
        {
            (occasion.notice)(format!("a hook in {} ends the turn: {reason}", hook.file));
            occasion.cancel.cancel();
        }
        Ok(verdict)
    }
}

fn may_hold_a_guard(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{error:#}; mend or remove it, since it may hold a guard")
}
