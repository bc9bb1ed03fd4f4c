//! Retrieval by vectors.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};

use super::{Context, Mode, Query};
use crate::index::{Index, View};
use crate::models::Embedder;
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

pub struct Meaning {
    query_vector: Vec<f32>,
    /// How far the model can read the query, from 0 to 1.
    pub trust: f32,
    pub model: ModelChoice,
    vectors: Arc<Vectors>,
}

pub fn trust(query: &Query, model: &ModelChoice) -> f32 {
    match query.latin_share {
        _ if model.is_multilingual => 1.0,
        share if share < LEAST_READABLE_SHARE => 0.0,
        share => share * share,
    }
}

/// How to switch models, if this one cannot understand the query.
pub fn unread(query: &Query, model: &ModelChoice) -> Option<&'static str> {
    (trust(query, model) < LEAST_TRUST_TO_UNDERSTAND).then_some(ONLY_ENGLISH)
}

/// Embeds a query once, whichever thread or round of a search asks first.
pub struct QueryEmbedding {
    text: String,
    context: Option<Context>,
    /// With the model that made it. A failure is kept too, so that a server is not waited for twice.
    made: Mutex<Option<(ModelChoice, Outcome)>>,
}

type Outcome = Result<Vec<f32>, String>;

impl QueryEmbedding {
    pub fn of(query: &Query) -> Self {
        Self { text: query.text.clone(), context: query.context.clone(), made: Mutex::default() }
    }

    pub fn by(&self, index: &Index, model: &ModelChoice) -> Result<Vec<f32>> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        made.take_if(|(maker, _)| maker.fingerprint != model.fingerprint);
        let (_, vector) = made.get_or_insert_with(|| {
            let vector = index.embedder(model).and_then(|embedder| self.embed(&embedder));
            (model.clone(), vector.map_err(|error| format!("{error:#}")))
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
        let length = dot(&sum, &sum).sqrt();
        Ok(sum.iter().map(|part| part / length).collect())
    }
}

/// Embeds the query. A hybrid search that cannot do so says why, and goes on by keyword.
pub fn prepare(
    index: &Index,
    view: &mut View,
    query: &Query,
    embedding: &QueryEmbedding,
    mode: Mode,
) -> Result<Option<Meaning>> {
    let mut embed = || {
        let Some(model) = view.model().cloned() else {
            bail!("the index has no vectors yet; run `kb index`")
        };
        let trust = trust(query, &model);
        if trust == 0.0 {
            bail!(ONLY_ENGLISH);
        }
        let Some(vectors) = index.vectors(view)? else {
            bail!("the index's vectors are damaged; run `kb index`")
        };
        if let Some(advice) = unread(query, &model) {
            index.add_caveat(view, advice.to_owned());
        }
        Ok(Meaning { query_vector: embedding.by(index, &model)?, trust, model, vectors })
    };
    match mode {
        Mode::Keyword => Ok(None),
        Mode::Vector => embed().map(Some),
        Mode::Hybrid => embed().map(Some).or_else(|error| {
            index.add_caveat(view, format!("searching by keyword only: {error:#}"));
            Ok(None)
        }),
    }
}

/// The cosines that one query has needed, by vector key.
#[derive(Default)]
pub struct Cosines(HashMap<u64, f32>);

impl Cosines {
    pub fn of(&self, snapshot: &Snapshot, id: ChunkId) -> Option<f32> {
        self.0.get(&snapshot.vector_key(id)).copied()
    }
}

impl Meaning {
    /// A cosine on a scale that all models share: 0 for unrelated texts, 1 for the same text.
    pub fn closeness(&self, cosine: f32) -> f32 {
        let unrelated = self.model.unrelated_cosine;
        ((cosine - unrelated) / (1.0 - unrelated)).max(0.0)
    }

    /// The closeness of short texts that are not in the index.
    pub fn closeness_of(&self, index: &Index, texts: &[String]) -> Result<Vec<f32>> {
        let texts: Vec<_> = texts.iter().map(String::as_str).collect();
        let vectors = index.embedder(&self.model)?.embed_sentences(&texts)?;
        Ok(vectors.iter().map(|vector| self.closeness(dot(vector, &self.query_vector))).collect())
    }

    /// At least the `count` nearest chunks of the allowed files, in no order.
    pub fn nearest(
        &self,
        snapshot: &Snapshot,
        allowed: &[bool],
        count: usize,
    ) -> Result<(Vec<ChunkId>, Cosines)> {
        let allowed_chunks = || snapshot.ids().filter(|&id| allowed[snapshot.file(id)]);
        let allowed_count: usize = snapshot
            .catalog
            .files
            .iter()
            .zip(allowed)
            .filter(|(_, is)| **is)
            .map(|(file, _)| file.chunks)
            .sum();
        if self.vectors.is_exhaustive() || allowed_count <= MOST_COMPARED_DIRECTLY {
            let cosines = if self.vectors.is_exhaustive() {
                self.vectors.nearest(&self.query_vector, count, 1)?
            } else {
                self.vectors.compare(
                    &self.query_vector,
                    &allowed_chunks().map(|id| snapshot.vector_key(id)).collect(),
                )?
            };
            let ids = allowed_chunks().filter(|&id| cosines.contains_key(&snapshot.vector_key(id)));
            return Ok((ids.collect(), Cosines(cosines)));
        }
        let mut found = (Vec::new(), Cosines(HashMap::new()));
        for widening in WIDENINGS {
            let cosines = self.vectors.nearest(&self.query_vector, count, widening)?;
            let ids = cosines.keys().flat_map(|&key| snapshot.ids_with_vector_key(key));
            found = (ids.filter(|&id| allowed[snapshot.file(id)]).collect(), Cosines(cosines));
            if found.0.len() >= count / 2 {
                break;
            }
        }
        Ok(found)
    }

    /// Adds the cosines of chunks that another retriever nominated.
    pub fn complete(&self, snapshot: &Snapshot, ids: &[ChunkId], cosines: &mut Cosines) -> Result<()> {
        let keys = ids.iter().map(|&id| snapshot.vector_key(id));
        let unknown: HashSet<u64> = keys.filter(|key| !cosines.0.contains_key(key)).collect();
        cosines.0.extend(self.vectors.compare(&self.query_vector, &unknown)?);
        Ok(())
    }
}
