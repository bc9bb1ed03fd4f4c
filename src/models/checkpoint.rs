//! Turning a model as its authors published it into the form that kb loads.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{bert, deberta};

/// Raise this when the graph's arithmetic or the card's meaning changes: models are then prepared again.
pub const FORMAT: u32 = 1;
pub const CARD: &str = "kb-model.json";
pub const GRAPH: &str = "model.onnx";
pub const WEIGHTS: &str = "weights.bin";
pub const TOKENIZER: &str = "tokenizer.json";

pub const SAFETENSORS: &str = "model.safetensors";
pub const ONNX_FILES: [&str; 3] = ["onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"];
pub const SETTINGS_FILES: [&str; 7] = [
    "config.json",
    TOKENIZER,
    "tokenizer_config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
];

/// Longer inputs cost more than their square, and chunks are shorter anyway.
pub const MOST_TOKENS: usize = 512;
/// English vocabularies have 30,000 to 50,000 pieces; those for many languages have over 100,000.
const SMALLEST_MULTILINGUAL_VOCABULARY: u64 = 100_000;
/// DeBERTa-v3 has as many for English alone.
const ENGLISH_DEBERTA_VOCABULARY: u64 = 128_100;
/// Word pieces of Chinese BERT models.
const CHINESE_VOCABULARY: u64 = 21_128;

pub const E5: (&str, &str) = ("query: ", "passage: ");
pub const E5_INSTRUCT: (&str, &str) =
    ("Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery: ", "");
const QWEN3: (&str, &str) =
    ("Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:", "");
pub const EMBEDDING_GEMMA: (&str, &str) = ("task: search result | query: ", "title: none | text: ");

/// All that kb needs to know about a prepared model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Card {
    pub format: u32,
    pub name: String,
    /// Equal fingerprints mean that vectors can be compared.
    pub fingerprint: String,
    /// It ends in a classifier, which reads two texts together.
    pub is_reranker: bool,
    #[serde(default)]
    pub is_reader: bool,
    /// What each of a classifier's logits stands for, in lower case.
    #[serde(default)]
    pub labels: Vec<String>,
    pub is_multilingual: bool,
    pub pools_first_token: bool,
    pub max_tokens: usize,
    pub query_prefix: String,
    pub passage_prefix: String,
    /// The files beside the card with their sizes, by which a broken copy is noticed.
    pub files: Vec<(String, u64)>,
}

/// What a model has on top of its encoder.
#[derive(Clone, Copy, PartialEq)]
pub enum Head {
    None,
    Classifier,
    /// It marks where an answer starts and ends.
    Span,
}

impl Head {
    fn of(config: &Value) -> Self {
        match config["architectures"][0].as_str().unwrap_or_default() {
            name if name.ends_with("SequenceClassification") => Self::Classifier,
            name if name.ends_with("QuestionAnswering") => Self::Span,
            _ => Self::None,
        }
    }
}

impl Card {
    /// What the model is for, as the docs call it.
    pub fn role(&self) -> &'static str {
        match (self.is_reranker, self.is_reader) {
            (true, _) if self.labels.iter().any(|label| label == "entailment") => "checker",
            (true, _) => "reranker",
            (_, true) => "reader",
            _ => "embedder",
        }
    }
}

pub fn is_checkpoint(folder: &Path) -> bool {
    let has = |file: &str| folder.join(file).is_file();
    has("config.json") && has(TOKENIZER) && (has(SAFETENSORS) || ONNX_FILES.into_iter().any(has))
}

/// Such a model is no embedder, and so has no pooling.
pub fn has_head(folder: &Path) -> bool {
    Head::of(&settings(folder, "config.json")) != Head::None
}

pub fn is_convertible(folder: &Path) -> bool {
    let config = settings(folder, "config.json");
    let positions = config["position_embedding_type"].as_str().unwrap_or("absolute");
    let is_known = match config["model_type"].as_str() {
        Some("bert") => true,
        // Indexes hold the vectors of these embedders' own ONNX files, which another graph would not match.
        Some("roberta" | "xlm-roberta") => Head::of(&config) != Head::None,
        Some(deberta::MODEL_TYPE) => Head::of(&config) == Head::Classifier && deberta::is_version_3(&config),
        _ => false,
    };
    is_known && config["hidden_act"] == "gelu" && positions == "absolute"
}

/// Writes the model's graph, weights, tokenizer and card into the empty folder `output`.
pub fn prepare(name: &str, checkpoint: &Path, output: &Path) -> Result<Card> {
    ensure!(checkpoint.join(TOKENIZER).is_file(), "it has no {TOKENIZER}");
    let config = settings(checkpoint, "config.json");
    let pools_first_token = pools_first_token(checkpoint)?;
    let head = Head::of(&config);
    if is_convertible(checkpoint) && checkpoint.join(SAFETENSORS).is_file() {
        let weights = checkpoint.join(SAFETENSORS);
        match config["model_type"] == deberta::MODEL_TYPE {
            true => deberta::convert(&weights, serde_json::from_value(config.clone())?, output)?,
            false => bert::convert(&weights, serde_json::from_value(config.clone())?, head, output)?,
        }
    } else {
        let onnx = ONNX_FILES.into_iter().map(|file| checkpoint.join(file)).find(|file| file.is_file());
        copy(
            &onnx.context("it is not a BERT model with safetensors weights, and has no ONNX file")?,
            &output.join(GRAPH),
        )?;
    }
    copy(&checkpoint.join(TOKENIZER), &output.join(TOKENIZER))?;

    let limits = [
        settings(checkpoint, "sentence_bert_config.json")["max_seq_length"].as_u64(),
        settings(checkpoint, "tokenizer_config.json")["model_max_length"].as_u64(),
        config["max_position_embeddings"].as_u64(),
    ];
    let vocabulary = config["vocab_size"].as_u64().unwrap_or_default();
    let (query_prefix, passage_prefix) = prefixes(name, checkpoint);
    let label = |id: usize| config["id2label"][id.to_string()].as_str().map(str::to_lowercase);
    let mut card = Card {
        format: FORMAT,
        name: name.to_owned(),
        fingerprint: String::new(),
        is_reranker: head == Head::Classifier,
        is_reader: head == Head::Span,
        labels: (0..).map_while(label).collect(),
        is_multilingual: match vocabulary {
            CHINESE_VOCABULARY => true,
            ENGLISH_DEBERTA_VOCABULARY => false,
            size => size >= SMALLEST_MULTILINGUAL_VOCABULARY,
        },
        pools_first_token,
        max_tokens: limits.into_iter().flatten().fold(MOST_TOKENS, |least, limit| least.min(limit as usize)),
        query_prefix,
        passage_prefix,
        files: Vec::new(),
    };
    let mut hasher = blake3::Hasher::new();
    hasher.update(&serde_json::to_vec(&(card.pools_first_token, card.max_tokens, &card.passage_prefix))?);
    for file in [GRAPH, WEIGHTS, TOKENIZER].into_iter().filter(|file| output.join(file).exists()) {
        // Windows flushes only what is open for writing.
        let contents = fs::File::options().read(true).write(true).open(output.join(file))?;
        contents.sync_all()?;
        card.files.push((file.to_owned(), contents.metadata()?.len()));
        hasher.update_reader(contents)?;
    }
    card.fingerprint = hasher.finalize().to_hex()[..16].to_owned();
    fs::write(output.join(CARD), serde_json::to_vec_pretty(&card)?)?;
    Ok(card)
}

/// Copies the contents alone: the original may be read-only.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    std::io::copy(&mut fs::File::open(from)?, &mut fs::File::create(to)?)?;
    Ok(())
}

/// A settings file; one that is absent sets nothing.
fn settings(folder: &Path, file: &str) -> Value {
    fs::read(folder.join(file)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Reads how sentence-transformers gets one vector from the tokens', and refuses what kb would compute otherwise.
pub fn pools_first_token(checkpoint: &Path) -> Result<bool> {
    let mut pooling_folder = "1_Pooling";
    let modules = settings(checkpoint, "modules.json");
    for module in modules.as_array().into_iter().flatten() {
        // The packages move from release to release, and the classes keep their names.
        match module["type"].as_str().and_then(|path| path.rsplit('.').next()).unwrap_or_default() {
            "Transformer" | "Normalize" | "Dropout" => {}
            "Pooling" => pooling_folder = module["path"].as_str().unwrap_or(pooling_folder),
            other => bail!("it has a {other} layer, which kb does not run"),
        }
    }
    let pooling = settings(&checkpoint.join(pooling_folder), "config.json");
    let modes: Vec<&str> = match &pooling["pooling_mode"] {
        Value::String(mode) => vec![mode],
        Value::Array(modes) => modes.iter().filter_map(Value::as_str).collect(),
        // Before version 5.4, each mode has a flag.
        _ => (pooling.as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == true))
            .filter_map(|(flag, _)| flag.strip_prefix("pooling_mode_"))
            .collect(),
    };
    match modes[..] {
        ["cls" | "cls_token"] => Ok(true),
        // These differ only in the length of the vector, which is set to 1.
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(false),
        _ => bail!("it pools by {}, and kb only by the mean or the first token", modes.join(" and ")),
    }
}

/// The words that the model was trained to see before a query and before a passage.
fn prefixes(name: &str, checkpoint: &Path) -> (String, String) {
    let prompts = &settings(checkpoint, "config_sentence_transformers.json")["prompts"];
    let declared =
        |keys: &[&str]| keys.iter().find_map(|key| prompts[key].as_str().filter(|prompt| !prompt.is_empty()));
    let (query, passage) = family_prefixes(name);
    (
        declared(&["query"]).unwrap_or(query).to_owned(),
        declared(&["passage", "document"]).unwrap_or(passage).to_owned(),
    )
}

/// For the families that state their prefixes only in prose, and for a server, which states none.
pub fn family_prefixes(name: &str) -> (&'static str, &'static str) {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let has = |word: &str| name.split(['-', '_', ':']).any(|part| part == word);
    if has("e5") {
        if has("instruct") { E5_INSTRUCT } else { E5 }
    } else if has("qwen3") {
        QWEN3
    } else if has("embeddinggemma") {
        EMBEDDING_GEMMA
    } else if has("arctic") && (has("embed2") || name.contains("-v2")) {
        ("query: ", "")
    } else if has("nomic") {
        ("search_query: ", "search_document: ")
    } else if has("bge") && has("zh") {
        ("为这个句子生成表示以用于检索相关文章：", "")
    } else if (has("bge") && has("en")) || has("mxbai") || has("arctic") {
        ("Represent this sentence for searching relevant passages: ", "")
    } else {
        ("", "")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pooling_is_read_in_both_spellings_and_what_kb_cannot_run_is_refused() {
        let dense = json!([{"type": "sentence_transformers.base.modules.dense.Dense"}]);
        for (modules, pooling, expected) in [
            (json!([]), json!({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}), "true"),
            (json!([]), json!({"pooling_mode": "cls"}), "true"),
            (json!([]), json!({"pooling_mode": "mean", "include_prompt": true}), "false"),
            (json!([]), json!({"pooling_mode_max_tokens": true}), "it pools by max_tokens"),
            (json!([]), json!({"pooling_mode": "lasttoken"}), "it pools by lasttoken"),
            (json!([]), json!({"pooling_mode": ["cls", "mean"]}), "it pools by cls and mean"),
            (dense, json!({}), "it has a Dense layer"),
        ] {
            let checkpoint = tempfile::tempdir().unwrap();
            for (file, json) in [("modules.json", &modules), ("1_Pooling/config.json", &pooling)] {
                crate::atomic::write(&checkpoint.path().join(file), json.to_string().as_bytes()).unwrap();
            }
            let read = pools_first_token(checkpoint.path())
                .map_or_else(|error| error.to_string(), |cls| cls.to_string());
            assert!(read.starts_with(expected), "{pooling}: {read}");
        }
    }
}
