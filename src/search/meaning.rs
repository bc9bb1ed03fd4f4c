//! Retrieval by vectors.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::allowed::Allowed;
use super::{Context, Mode, Query};
use crate::collection::{Corpus, VectorSpace, View};
use crate::models::{Embedder, Identity, ModelName};
use crate::remark::remark;
use crate::store::{ChunkId, ModelChoice, Snapshot, Vectors, dot};

/// Under a filter this narrow, comparing every allowed chunk is quicker than asking the index for more.
const MOST_COMPARED_DIRECTLY: usize = 5000;
/// An approximate search that finds too few allowed chunks is widened by each of these in turn.
const WIDENINGS: [usize; 4] = [1, 4, 16, 64];
/// An English model makes only noise of a query that has less English than this.
const LEAST_READABLE_SHARE: f32 = 0.3;
/// Below this trust, it has read some names in the query, and not what is asked of them.
const LEAST_TRUST_TO_UNDERSTAND: f32 = 0.5;
const ONLY_ENGLISH: &str = "the index's model reads only English; to search this language by meaning, run `kb index --model multilingual`";
const COLLECTION_ONLY_ENGLISH: &str = "the collection's model reads only English; to search this language by meaning, it must be indexed with `--model multilingual`";

pub struct Meaning {
    /// How far the model can read the query, from 0 to 1.
    pub trust: f32,
    /// Where collections differ, the one that reads the query best. All cosines are on its scale.
    pub model: ModelChoice,
    /// Each with the query's vector in it. The first is of that model.
    spaces: Vec<(VectorSpace, Vec<f32>)>,
}

pub fn trust(query: &Query, model: &ModelChoice) -> f32 {
    match query.latin_share {
        _ if model.is_multilingual => 1.0,
        share if share < LEAST_READABLE_SHARE => 0.0,
        share => share * share,
    }
}

/// How to switch models, if there are some and none of them can understand the query.
pub fn unread(corpus: &Corpus, query: &Query, models: &[ModelChoice]) -> Option<&'static str> {
    let best = models.iter().map(|model| trust(query, model)).reduce(f32::max)?;
    (best < LEAST_TRUST_TO_UNDERSTAND).then(|| only_english(corpus))
}

fn only_english(corpus: &Corpus) -> &'static str {
    if corpus.names().next().is_some() { COLLECTION_ONLY_ENGLISH } else { ONLY_ENGLISH }
}

/// Embeds a query once, whichever thread or round of a search asks first.
pub struct QueryEmbedding {
    text: String,
    context: Option<Context>,
    /// A failure is kept too, so that a server is not waited for twice.
    made: Mutex<FxHashMap<ModelKey, Outcome>>,
}

/// A name, a fingerprint and an identity.
type ModelKey = (ModelName, Option<String>, Option<Identity>);
type Outcome = Result<Vec<f32>, String>;

impl QueryEmbedding {
    pub fn of(query: &Query) -> Self {
        Self { text: query.text.clone(), context: query.context.clone(), made: Mutex::default() }
    }

    pub fn is_of(&self, query: &Query) -> bool {
        self.text == query.text
    }

    pub fn by(&self, corpus: &Corpus, model: &ModelChoice) -> Result<Vec<f32>> {
        let mut made = self.made.lock();
        let vector = made
            .entry((model.name.clone(), model.fingerprint.clone(), model.identity.clone()))
            .or_insert_with(|| {
                let vector = corpus.embedder(model).and_then(|embedder| self.embed(&embedder));
                vector.map_err(|error| format!("{error:#}"))
            });
        vector.clone().map_err(anyhow::Error::msg)
    }

    fn embed(&self, embedder: &Embedder) -> Result<Vec<f32>> {
        let own = embedder.embed_query(&self.text)?;
        let Some(Context { text, weight, .. }) = &self.context else { return Ok(own) };
        let sum: Vec<_> = own
            .iter()
            .zip(embedder.embed_query(text)?)
            .map(|(own, earlier)| own + weight * earlier)
            .collect();
        Ok(normalized(&sum))
    }
}

fn normalized(vector: &[f32]) -> Vec<f32> {
    let length = dot(vector, vector).sqrt();
    vector.iter().map(|part| part / length).collect()
}

/// Embeds the query for each collection. Where that fails, a hybrid search says why, and goes on by keyword.
pub fn prepare(
    corpus: &Corpus,
    view: &mut View,
    query: &Query,
    embedding: &QueryEmbedding,
    mode: Mode,
) -> Result<Option<Meaning>> {
    if mode == Mode::Keyword {
        return Ok(None);
    }
    let can_read = |model: &ModelChoice| {
        ensure!(trust(query, model) > 0.0, only_english(corpus));
        Ok(())
    };
    let (mut spaces, mut failures) = (Vec::new(), Vec::new());
    for space in view.vector_spaces(&can_read) {
        match space.and_then(|space| Ok((embedding.by(corpus, &space.model)?, space))) {
            Ok((vector, space)) => spaces.push((space, vector)),
            Err(error) => failures.push(error),
        }
    }
    for error in failures {
        match mode {
            Mode::Vector if spaces.is_empty() => return Err(error),
            Mode::Vector => corpus.add_caveat(view, remark!("not searching {error}", error)),
            _ => corpus.add_caveat(view, remark!("searching by keyword only: {error}", error)),
        }
    }
    let standing = |space: &VectorSpace| (trust(query, &space.model), space.files.len());
    spaces.sort_by(|a, b| standing(&b.0).partial_cmp(&standing(&a.0)).unwrap_or(std::cmp::Ordering::Equal));
    let Some(model) = spaces.first().map(|(space, _)| space.model.clone()) else { return Ok(None) };
    if let Some(advice) = unread(corpus, query, std::slice::from_ref(&model)) {
        corpus.add_caveat(view, advice.into());
    }
    Ok(Some(Meaning { trust: trust(query, &model), model, spaces }))
}

/// The cosines that one query has needed.
#[derive(Default)]
pub struct Cosines(FxHashMap<ChunkId, f32>);

impl Cosines {
    pub fn of(&self, id: ChunkId) -> Option<f32> {
        self.0.get(&id).copied()
    }

    pub fn with(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }
}

impl Meaning {
    /// What some chunks of one file mean together. Collections with another model are left out of it.
    pub fn of_chunks(view: &mut View, file: usize, ids: &[ChunkId]) -> Result<Option<Self>> {
        let (spaces, failures): (Vec<_>, Vec<_>) =
            view.vector_spaces(&|_| Ok(())).into_iter().partition(Result::is_ok);
        let spaces: Vec<_> = spaces.into_iter().flatten().collect();
        let Some(own) = spaces.iter().find(|space| space.files.contains(&file)) else {
            return failures.into_iter().try_for_each(|failure| failure.map(drop)).map(|()| None);
        };
        let (keys, mut sum) = (ids.iter().map(|&id| view.snapshot.vector_key(id)).collect(), Vec::new());
        for table in &own.tables {
            for vector in table.entries(&keys)?.into_iter().flat_map(|(_, vectors)| vectors) {
                sum.resize(vector.len(), 0.0);
                sum.iter_mut().zip(vector).for_each(|(sum, part)| *sum += part);
            }
        }
        let (model, mean) = (own.model.clone(), normalized(&sum));
        let alike = spaces.into_iter().filter(|space| space.model.agrees_with(&model));
        let spaces = alike.map(|space| (space, mean.clone())).collect();
        Ok((!mean.is_empty()).then_some(Self { trust: 1.0, model, spaces }))
    }

    /// A cosine on a scale that all models share: 0 for unrelated texts, 1 for the same text.
    pub fn closeness(&self, cosine: f32) -> f32 {
        let unrelated = self.model.unrelated_cosine;
        ((cosine - unrelated) / (1.0 - unrelated)).max(0.0)
    }

    /// The closeness of short texts that are not in the index.
    pub fn closeness_of(&self, corpus: &Corpus, texts: &[String]) -> Result<Vec<f32>> {
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let vectors = corpus.embedder(&self.model)?.embed_sentences(&texts)?;
        Ok(vectors.iter().map(|vector| self.closeness(dot(vector, &self.spaces[0].1))).collect())
    }

    /// At least the `count` nearest chunks of the allowed files, in no order.
    pub fn nearest(
        &self,
        snapshot: &Snapshot,
        allowed: &Allowed,
        count: usize,
    ) -> Result<(Vec<ChunkId>, Cosines)> {
        let mut cosines = Cosines::default();
        for (space, query) in &self.spaces {
            let mut allowed = allowed.clone();
            allowed[..space.files.start].fill(false);
            allowed[space.files.end..].fill(false);
            for table in &space.tables {
                let found = nearest_in(table, query, snapshot, &allowed, count)?;
                cosines
                    .0
                    .extend(found.into_iter().map(|(id, cosine)| (id, self.rescaled(cosine, &space.model))));
            }
        }
        Ok((cosines.0.keys().copied().collect(), cosines))
    }

    /// Those of chunks that another retriever nominated.
    pub fn cosines_of(&self, snapshot: &Snapshot, ids: &[ChunkId]) -> Result<Cosines> {
        let mut cosines = Cosines::default();
        for (space, query) in &self.spaces {
            for table in &space.tables {
                let lacks_one =
                    |id: &ChunkId| space.files.contains(&snapshot.file(*id)) && cosines.of(*id).is_none();
                let unknown: Vec<_> = ids.iter().copied().filter(lacks_one).collect();
                let found =
                    table.compare(query, &unknown.iter().map(|&id| snapshot.vector_key(id)).collect())?;
                let cosine =
                    |id| Some((id, self.rescaled(*found.get(&snapshot.vector_key(id))?, &space.model)));
                cosines.0.extend(unknown.into_iter().filter_map(cosine));
            }
        }
        Ok(cosines)
    }

    /// Another model's cosine as this one would give it, going by where each puts unrelated texts.
    fn rescaled(&self, cosine: f32, model: &ModelChoice) -> f32 {
        let (own, other) = (self.model.unrelated_cosine, model.unrelated_cosine);
        if own == other { cosine } else { own + (cosine - other) / (1.0 - other) * (1.0 - own) }
    }
}

fn nearest_in(
    table: &Vectors,
    query: &[f32],
    snapshot: &Snapshot,
    allowed: &Allowed,
    count: usize,
) -> Result<Vec<(ChunkId, f32)>> {
    let of_chunks = |cosines: HashMap<u64, f32>| {
        let ids = |(key, cosine)| snapshot.ids_with_vector_key(key).map(move |id| (id, cosine));
        cosines.into_iter().flat_map(ids).filter(|&(id, _)| allowed.has(snapshot, id)).collect::<Vec<_>>()
    };
    let ids = || snapshot.ids().filter(|&id| allowed.has(snapshot, id));
    if table.is_exhaustive() {
        return table.nearest(query, count, 1).map(of_chunks);
    } else if ids().nth(MOST_COMPARED_DIRECTLY).is_none() {
        return table
            .compare(query, &ids().map(|id| snapshot.vector_key(id)).collect::<HashSet<_>>())
            .map(of_chunks);
    }
    let mut found = Vec::new();
    for widening in WIDENINGS {
        found = of_chunks(table.nearest(query, count, widening)?);
        if found.len() >= count / 2 {
            break;
        }
    }
    Ok(found)
}
