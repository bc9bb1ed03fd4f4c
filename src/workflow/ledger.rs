//! What a run has done. Every change is a record, which is on the disk before the run goes on.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Question, QuestionKind, Status, Workflow};
use crate::journal::{Journal, Journals, new_id};
use crate::workspace::Workspace;

/// One performance of a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub step: String,
    /// Of the item, and of what a person is asked to approve. An edited file may give others under the same name.
    pub digest: u64,
    /// How many equal items come before it. Its position would not do, since an edited file may shift that.
    pub repeat: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub workflow: String,
    pub input: String,
    pub time: String,
    /// Of the workflow's file.
    pub digest: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Started(Start),
    /// A call is about to change something.
    Acting {
        key: Key,
        call: String,
    },
    /// The step may run again: its tool said that it failed, or a person has agreed.
    Released(Key),
    Finished {
        key: Key,
        result: Value,
    },
    Waiting {
        key: Key,
        question: Question,
    },
    /// The question that it waited at has had its answer.
    Answered(bool),
    Ended(Status),
}

pub struct Ledger {
    pub id: String,
    pub start: Start,
    pub is_resumed: bool,
    state: Mutex<State>,
}

struct State {
    journal: Journal,
    results: HashMap<Key, Value>,
    /// The last call of each step that has begun to act and not finished.
    acting: HashMap<Key, String>,
    /// The question that the run stopped at, if it has done nothing since.
    waiting: Option<(Key, Question)>,
    /// What the user says to that question.
    answer: Option<bool>,
}

fn runs(workspace: &Workspace) -> Journals {
    Journals { folder: workspace.data().join("runs"), noun: "run", version: 1 }
}

/// Where several runs wait, the latest may not be the one whose question the user has read. So an answer needs an id.
fn latest_unfinished(runs: &Journals, workflow: Option<&str>, has_answer: bool) -> Result<String> {
    let mut unfinished = runs.ids().into_iter().filter_map(|id| {
        let bytes = runs.file_of(&id).read().ok().flatten().unwrap_or_default();
        let records = runs.parse::<Record>(&id, &bytes).unwrap_or_default();
        let is_unfinished = match &records[..] {
            [.., Record::Ended(Status::Finished | Status::Declined)] => false,
            [Record::Started(start), ..] => workflow.is_none_or(|name| start.workflow == name),
            // To pass over a damaged journal would resume another run than the user means.
            _ => bytes.iter().filter(|&&byte| byte == b'\n').count() > 1,
        };
        let is_waiting = matches!(records.last(), Some(Record::Waiting { .. }));
        is_unfinished.then_some((id, is_waiting))
    });
    let (latest, _) = unfinished.next().context("there is no unfinished run to resume")?;
    if has_answer && let Some((other, _)) = unfinished.find(|(_, is_waiting)| *is_waiting) {
        bail!(
            "the runs {latest} and {other} are both unfinished; name the one that you answer, as in --resume ID"
        );
    }
    Ok(latest)
}

impl Ledger {
    pub fn start(workspace: &Workspace, workflow: &Workflow, input: String) -> Result<Self> {
        workspace.create_data_folder()?;
        let time = chrono::Local::now().to_rfc3339_opts(chrono::SecondsFormat::Secs, false);
        let (id, start) =
            (new_id(), Start { workflow: workflow.name.clone(), input, time, digest: workflow.digest });
        let state = State::new(runs(workspace).start(&id)).into();
        let ledger = Self { id, start: start.clone(), is_resumed: false, state };
        ledger.record(Record::Started(start))?;
        Ok(ledger)
    }

    /// The run whose id starts so, or else the latest that is neither finished nor declined.
    /// `answer` is to the question that the run waits at, and to no other.
    pub fn resume(
        workspace: &Workspace,
        id: Option<&str>,
        workflow: Option<&str>,
        answer: Option<bool>,
    ) -> Result<Self> {
        let runs = runs(workspace);
        let id = match id {
            Some(_) => runs.find(id)?,
            None => latest_unfinished(&runs, workflow, answer.is_some())?,
        };
        let (journal, records) = runs.reopen(&id)?;
        let Some(Record::Started(start)) = records.first() else {
            bail!("the run {id} was killed before it began")
        };
        let start = start.clone();
        ensure!(workflow.is_none_or(|name| start.workflow == name), "{id} is a run of {}", start.workflow);
        ensure!(
            !matches!(records.last(), Some(Record::Ended(Status::Finished))),
            "the run {id} has finished"
        );
        let mut state = State::new(journal);
        records.into_iter().for_each(|record| state.apply(record));
        ensure!(answer.is_none() || state.waiting.is_some(), "the run {id} is not waiting for an answer");
        state.answer = answer;
        Ok(Self { id, start, is_resumed: true, state: state.into() })
    }

    /// Whether the user has said no to this step. That holds even if the step would not ask again,
    /// as when `--allow` now covers its call, or an agent would take another way.
    pub(super) fn is_declined(&self, key: &Key) -> bool {
        let state = self.state();
        state.answer == Some(false)
            && state
                .waiting
                .as_ref()
                .is_some_and(|(at, asked)| at == key && asked.kind != QuestionKind::Repeat)
    }

    pub(super) fn take_answer(&self, key: &Key, question: &Question) -> Result<Option<bool>> {
        let mut state = self.state();
        let is_that_question =
            state.waiting.as_ref().is_some_and(|(at, asked)| at == key && asked == question);
        let answer = state.answer.take_if(|_| is_that_question);
        drop(state);
        answer.map(|answer| self.record(Record::Answered(answer))).transpose()?;
        Ok(answer)
    }

    pub(super) fn result(&self, key: &Key) -> Option<Value> {
        self.state().results.get(key).cloned()
    }

    pub(super) fn unfinished_call(&self, key: &Key) -> Option<String> {
        self.state().acting.get(key).cloned()
    }

    pub(super) fn record(&self, record: Record) -> Result<()> {
        let mut state = self.state();
        state.journal.append(&record)?;
        state.journal.sync()?;
        state.apply(record);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

impl State {
    fn new(journal: Journal) -> Self {
        Self { journal, results: HashMap::new(), acting: HashMap::new(), waiting: None, answer: None }
    }

    fn apply(&mut self, record: Record) {
        self.waiting = None;
        match record {
            Record::Acting { key, call } => drop(self.acting.insert(key, call)),
            Record::Released(key) => drop(self.acting.remove(&key)),
            Record::Finished { key, result } => drop(self.results.insert(key, result)),
            Record::Waiting { key, question } => self.waiting = Some((key, question)),
            Record::Started(_) | Record::Answered(_) | Record::Ended(_) => {}
        }
    }
}
