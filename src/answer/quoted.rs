//! Answering with the files' own sentences, or not at all.

use anyhow::Result;

use super::Citation;
use super::excerpt::{Excerpt, Shape, cite, excerpts, readable};
use crate::index::Index;
use crate::search::{self, Found, SearchOptions};
use crate::text::Analyzer;

pub fn answer(index: &Index, found: &Found) -> Result<(String, Vec<Citation>)> {
    let query = &found.query;
    let mut analyzer = Analyzer::default();
    let judge = search::choose_reranker(index, &SearchOptions::default())?
        .and_then(|name| search::judge_of(index, &name, query));
    let embedder = index.likely_model().filter(|m| m.is_multilingual).and_then(|m| index.embedder(&m).ok());
    let mut all: Vec<(usize, Excerpt, f32)> = Vec::new();
    let mut dump = Vec::new();
    for (at, passage) in found.ranked.iter().enumerate().take(3) {
        let parts: Vec<_> =
            excerpts(&passage.chunk).into_iter().filter(|e| e.shape != Shape::Heading).collect();
        let texts: Vec<_> = parts.iter().map(|e| readable(&passage.path, &passage.chunk, e)).collect();
        let titled: Vec<_> = texts.iter().map(|t| format!("{}\n{t}", passage.chunk.title)).collect();
        let logits = judge
            .as_ref()
            .filter(|j| search::can_read(j, passage.chunk.plain()))
            .map(|j| j.score(&query.text, &titled))
            .transpose()?;
        let vectors = embedder
            .as_ref()
            .map(|e| e.embed_sentences(&titled.iter().map(String::as_str).collect::<Vec<_>>()))
            .transpose()?;
        for (i, part) in parts.into_iter().enumerate() {
            let coverage = query.coverage(&mut analyzer, &[&texts[i], &passage.chunk.title]);
            let cosine =
                vectors.as_ref().zip(found.vector.as_ref()).map(|(v, q)| crate::store::dot(&v[i], q));
            let logit = logits.as_ref().map(|l| l[i]);
            dump.push(serde_json::json!({"p": at, "text": texts[i], "title": passage.chunk.title, "cov": coverage, "logit": logit, "cos": cosine, "s": passage.signals, "score": passage.score}));
            all.push((at, part, logit.unwrap_or((coverage - 0.5) * 10.0)));
        }
    }
    if std::env::var("DUMP").is_ok() {
        let terms: Vec<_> = query
            .terms
            .iter()
            .map(|t| (t.text.clone(), format!("{:?}", t.form), t.rarity, t.is_known))
            .collect();
        let passages: Vec<_> = found
            .ranked
            .iter()
            .map(|p| serde_json::json!({"s": p.signals, "text": p.chunk.plain()}))
            .collect();
        eprintln!(
            "{}",
            serde_json::json!({"q": query.text, "terms": terms, "units": dump, "passages": passages})
        );
    }
    all.sort_by(|a, b| b.2.total_cmp(&a.2));
    all.retain(|x| x.2 > 0.0);
    all.truncate(2);
    let citations: Vec<_> = all
        .iter()
        .enumerate()
        .map(|(i, (at, e, _))| {
            cite(i + 1, &found.ranked[*at].path, &found.ranked[*at].chunk, e.range.clone())
        })
        .collect();
    Ok((
        citations.iter().map(|c| format!("{} [{}]", c.quote, c.id)).collect::<Vec<_>>().join("\n"),
        citations,
    ))
}
