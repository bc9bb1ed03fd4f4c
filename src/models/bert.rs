//! A BERT or RoBERTa checkpoint as an int8 graph of ONNX Runtime's fused operators.
//!
//! The graph takes one text at a time. With no padding it needs no attention mask, and a text's
//! vector cannot depend on its neighbours in a batch.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::checkpoint::Head;
use super::layers::Layers;
use super::onnx::Setting::Int;

/// RoBERTa counts positions from after its padding token.
const FIRST_ROBERTA_POSITION: i64 = 2;

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    num_hidden_layers: usize,
    num_attention_heads: i64,
    layer_norm_eps: Option<f32>,
}

impl Config {
    /// XLM-R is RoBERTa with another vocabulary.
    fn is_roberta(&self) -> bool {
        self.model_type.ends_with("roberta")
    }
}

pub fn convert(safetensors: &Path, config: Config, head: Head, output: &Path) -> Result<()> {
    let mut bert =
        Bert { layers: Layers::new(safetensors, config.layer_norm_eps.unwrap_or(1e-12), output)?, config };
    let mut hidden = bert.embeddings()?;
    for layer in 0..bert.config.num_hidden_layers {
        hidden = bert.layer(&format!("encoder.layer.{layer}"), &hidden)?;
    }
    match head {
        Head::None => bert.layers.graph.finish("last_hidden_state", &["batch", "tokens", "hidden"], output),
        Head::Classifier => {
            bert.classifier(&hidden)?;
            bert.layers.graph.finish("logits", &["batch", "labels"], output)
        }
        Head::Span => {
            bert.span_head(&hidden)?;
            bert.layers.graph.finish("logits", &["tokens", "ends"], output)
        }
    }
}

struct Bert {
    layers: Layers,
    config: Config,
}

impl Bert {
    fn embeddings(&mut self) -> Result<String> {
        let [ids, _, mut types] =
            ["input_ids", "attention_mask", "token_type_ids"].map(|name| self.layers.graph.input(name));
        let words = self.layers.word_vectors(&ids)?;
        let mut position_table = self.layers.floats("embeddings.position_embeddings.weight")?;
        let type_table = self.layers.floats("embeddings.token_type_embeddings.weight")?;

        let graph = &mut self.layers.graph;
        if self.config.is_roberta() {
            let [first, end, zero] =
                [FIRST_ROBERTA_POSITION, i64::MAX, 0].map(|n| graph.integers(&[1], &[n]));
            position_table = graph.apply("Slice", &[&position_table, &first, &end], &[]);
            // It knows one token type, whatever its tokenizer says.
            types = graph.apply("Mul", &[&types, &zero], &[]);
        }
        let (zero, length) =
            (graph.integers(&[1], &[0]), graph.apply("Shape", &[&ids], &[("start", Int(1))]));
        let positions = graph.apply("Slice", &[&position_table, &zero, &length], &[]);
        let placed = graph.apply("Add", &[&words, &positions], &[]);
        let types = graph.apply("Gather", &[&type_table, &types], &[]);
        self.layers.add_and_normalize("embeddings", &placed, &types)
    }

    fn layer(&mut self, layer: &str, input: &str) -> Result<String> {
        let mut project = |role: &str| self.layers.dense(&format!("{layer}.attention.self.{role}"), input);
        let (queries, keys, values) = (project("query")?, project("key")?, project("value")?);
        let heads = [("num_heads", Int(self.config.num_attention_heads))];
        let attended =
            self.layers.graph.apply_fused("MultiHeadAttention", &[&queries, &keys, &values], &heads);
        let attended = self.layers.dense(&format!("{layer}.attention.output.dense"), &attended)?;
        let attended =
            self.layers.add_and_normalize(&format!("{layer}.attention.output"), &attended, input)?;

        let widened = self.layers.dense(&format!("{layer}.intermediate.dense"), &attended)?;
        let activated = self.layers.graph.apply_fused("Gelu", &[&widened], &[]);
        let narrowed = self.layers.dense(&format!("{layer}.output.dense"), &activated)?;
        self.layers.add_and_normalize(&format!("{layer}.output"), &narrowed, &attended)
    }

    /// The first token through the pooler and the classifier, in floats since they run once a text.
    fn classifier(&mut self, hidden: &str) -> Result<String> {
        let first = self.layers.graph.integers(&[], &[0]);
        let first = self.layers.graph.apply("Gather", &[hidden, &first], &[("axis", Int(1))]);
        let (pooler, classifier) = match self.config.is_roberta() {
            true => ("classifier.dense", "classifier.out_proj"),
            false => ("pooler.dense", "classifier"),
        };
        let pooled = self.layers.exact_dense(pooler, &first)?;
        let pooled = self.layers.graph.apply("Tanh", &[&pooled], &[]);
        self.layers.exact_dense(classifier, &pooled)
    }

    /// For each token, the logits that an answer starts there and that it ends there.
    fn span_head(&mut self, hidden: &str) -> Result<String> {
        let only_text = self.layers.graph.integers(&[], &[0]);
        let tokens = self.layers.graph.apply("Gather", &[hidden, &only_text], &[]);
        self.layers.exact_dense("qa_outputs", &tokens)
    }
}
