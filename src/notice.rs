//! How the library reports progress and warnings without printing.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

/// Something that a front end may want to show while kb works.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Notice {
    Info(String),
    Warning(String),
    /// A long task has come this far. It is over when `done` equals `total`.
    Progress {
        task: String,
        done: u64,
        total: u64,
    },
}

#[derive(Clone)]
pub(crate) struct Notifier {
    listener: Arc<dyn Fn(Notice) + Send + Sync>,
    warned: Arc<Mutex<HashSet<String>>>,
}

impl Notifier {
    pub fn new(listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { listener: Arc::new(listener), warned: Arc::default() }
    }

    /// One whose messages say which collection they are about.
    pub fn about(&self, collection: &str) -> Self {
        let (outer, name) = (self.clone(), collection.to_owned());
        let listener = move |notice| match notice {
            Notice::Info(message) => outer.info(format!("{name}: {message}")),
            Notice::Warning(message) => outer.warn(format!("{name}: {message}")),
            Notice::Progress { task, done, total } => outer.progress(&task, done, total),
        };
        Self::new(listener)
    }

    pub fn info(&self, message: impl Into<String>) {
        (self.listener)(Notice::Info(message.into()));
    }

    /// Gives each warning once, so that a batch of queries does not repeat it.
    pub fn warn(&self, message: impl Into<String>) {
        let message = message.into();
        let is_new = self.warned.lock().insert(message.clone());
        if is_new {
            (self.listener)(Notice::Warning(message));
        }
    }

    pub fn task(&self, name: &'static str, total: u64) -> Task<'_> {
        Task { notifier: self, name, total }
    }

    pub fn progress(&self, task: &str, done: u64, total: u64) {
        (self.listener)(Notice::Progress { task: task.to_owned(), done, total });
    }
}

/// Reports that it is over when it is dropped, so that one that fails does not seem to go on for ever.
pub(crate) struct Task<'a> {
    notifier: &'a Notifier,
    name: &'static str,
    total: u64,
}

impl Task<'_> {
    pub fn report(&self, done: u64) {
        if done < self.total {
            self.notifier.progress(self.name, done, self.total);
        }
    }
}

impl Drop for Task<'_> {
    fn drop(&mut self) {
        self.notifier.progress(self.name, self.total, self.total);
    }
}
