//! Whether a corpus needs the multilingual model.

use std::collections::HashSet;

use anyhow::Result;

use crate::chunk::Chunk;
use crate::store::Snapshot;
use crate::text::{Script, estimate_tokens};

const SAMPLED_CHUNKS: usize = 400;
/// The multilingual model is slower and weaker on English, so a few foreign pages do not call for it.
const SMALLEST_REAL_SHARE: f32 = 0.2;
/// The language of a table or a list of names is anybody's guess.
const FEWEST_WORDS_TO_TELL: usize = 8;

pub fn is_much_not_english(snapshot: &Snapshot) -> Result<bool> {
    let mut ids: Vec<_> = snapshot.ids().collect();
    // Keys are digests, so their order is a shuffle that is the same on every run.
    ids.sort_unstable_by_key(|&id| snapshot.vector_key(id));
    let (mut foreign, mut all) = (0, 0);
    for id in ids.into_iter().take(SAMPLED_CHUNKS) {
        let chunk = snapshot.chunk(id)?;
        let tokens = estimate_tokens(&chunk.plain());
        all += tokens;
        foreign += if is_foreign(&chunk) { tokens } else { 0 };
    }
    Ok(foreign as f32 > all as f32 * SMALLEST_REAL_SHARE)
}

fn is_foreign(chunk: &Chunk) -> bool {
    let text = &*chunk.plain();
    let words: HashSet<_> =
        text.split_whitespace().filter(|word| word.chars().all(char::is_lowercase)).collect();
    let is_running_prose =
        !chunk.is_code && !chunk.text.contains("\n|") && words.len() >= FEWEST_WORDS_TO_TELL;
    Script::of(text) == Script::Other
        || (is_running_prose && whichlang::detect_language(text) != whichlang::Lang::Eng)
}
