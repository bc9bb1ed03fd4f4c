//! What a search may draw on. Tags, dates and properties belong to a file, or else to each message of a mailbox.

use std::ops::{Deref, DerefMut};

use anyhow::Result;
use chrono::NaiveDate;

use crate::chunk::Annotation;
use crate::store::{ChunkId, Field, Snapshot};

/// As a slice, it says by position in the catalog whether any of a file is allowed.
#[derive(Clone)]
pub struct Allowed {
    files: Vec<bool>,
    /// By chunk id, the messages that are left out of those files. Empty if the index has no mail.
    left_out: Vec<bool>,
}

impl Allowed {
    pub fn files(files: Vec<bool>) -> Self {
        Self { files, left_out: Vec::new() }
    }

    pub fn into_files(self) -> Vec<bool> {
        self.files
    }

    pub fn has(&self, snapshot: &Snapshot, id: ChunkId) -> bool {
        self.files[snapshot.file(id)] && self.left_out.get(id) != Some(&true)
    }

    /// Leaves out the items that do not pass.
    pub fn keep(&mut self, items: &Items, passes: &[bool]) {
        let mut has_any = vec![false; self.files.len()];
        if !items.messages.is_empty() {
            self.left_out.resize(items.snapshot.id_limit(), false);
            for id in items.snapshot.ids() {
                self.left_out[id] |= !passes[items.holding(id)];
                has_any[items.snapshot.file(id)] |= !self.left_out[id];
            }
        }
        for (file, is_allowed) in self.files.iter_mut().enumerate() {
            *is_allowed &= if items.is_mail[file] { has_any[file] } else { passes[file] };
        }
    }
}

impl Deref for Allowed {
    type Target = [bool];

    fn deref(&self) -> &[bool] {
        &self.files
    }
}

impl DerefMut for Allowed {
    fn deref_mut(&mut self) -> &mut [bool] {
        &mut self.files
    }
}

/// The things that conditions are put to. The files come first, by their positions in the catalog, and then the
/// messages. A file of mail stands for nothing itself.
pub struct Items<'a> {
    snapshot: &'a Snapshot,
    /// The first chunk of each, with its date, by file and line.
    messages: Vec<(ChunkId, Option<NaiveDate>)>,
    /// By position in the catalog.
    is_mail: Vec<bool>,
}

impl<'a> Items<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Result<Self> {
        let (mut messages, mut is_mail) = (Vec::new(), vec![false; snapshot.catalog.files.len()]);
        let prefix = Annotation::Message(None).term();
        for term in snapshot.terms_starting_with(Field::Symbol, &prefix)? {
            let day = term[prefix.len()..].parse().ok().and_then(NaiveDate::from_epoch_days);
            snapshot.for_each_posting(Field::Symbol, &term, |posting| {
                messages.push((posting.id, day));
                is_mail[posting.file] = true;
            })?;
        }
        messages.sort_unstable_by_key(|&(id, _)| place(snapshot, id));
        Ok(Self { snapshot, messages, is_mail })
    }

    pub fn count(&self) -> usize {
        self.is_mail.len() + self.messages.len()
    }

    /// The item that a chunk is in.
    pub fn holding(&self, id: ChunkId) -> usize {
        let own @ (file, _) = place(self.snapshot, id);
        if !self.is_mail[file] {
            return file;
        }
        let before = self.messages.partition_point(|&(first, _)| place(self.snapshot, first) <= own);
        self.is_mail.len() + before.saturating_sub(1)
    }

    /// The date that it gives itself.
    pub fn stated_date(&self, item: usize) -> Option<NaiveDate> {
        match self.message(item) {
            Some(&(_, day)) => day,
            None => self.snapshot.catalog.files[item].stated_date().filter(|_| !self.is_mail[item]),
        }
    }

    /// That, or else its file's. Nothing for a file of mail.
    pub fn date(&self, item: usize) -> Option<NaiveDate> {
        let files = &self.snapshot.catalog.files;
        match self.message(item) {
            Some(&(first, day)) => day.or_else(|| Some(files[self.snapshot.file(first)].date())),
            None => (!self.is_mail[item]).then(|| files[item].date()),
        }
    }

    /// Those that are allowed, and have some text.
    pub fn among(&self, allowed: &Allowed) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(move |&item| match self.message(item) {
            Some(&(first, _)) => allowed.has(self.snapshot, first),
            None => allowed[item] && !self.is_mail[item] && self.snapshot.catalog.files[item].chunks > 0,
        })
    }

    pub fn is_message(&self, item: usize) -> bool {
        self.message(item).is_some()
    }

    /// The chunks of each of these, in reading order.
    pub fn chunks(&self, items: &[usize]) -> Vec<Vec<ChunkId>> {
        let mut by_item: rustc_hash::FxHashMap<_, _> = items.iter().map(|&item| (item, Vec::new())).collect();
        for id in self.snapshot.ids() {
            by_item.entry(self.holding(id)).and_modify(|ids| ids.push(id));
        }
        by_item.values_mut().for_each(|ids| ids.sort_by_key(|&id| self.snapshot.start_line(id)));
        items.iter().map(|item| by_item.remove(item).unwrap_or_default()).collect()
    }

    fn message(&self, item: usize) -> Option<&(ChunkId, Option<NaiveDate>)> {
        self.messages.get(item.checked_sub(self.is_mail.len())?)
    }
}

fn place(snapshot: &Snapshot, id: ChunkId) -> (usize, u32) {
    (snapshot.file(id), snapshot.start_line(id))
}
