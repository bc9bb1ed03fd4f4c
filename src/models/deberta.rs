//! A DeBERTa-v3 classifier as an int8 graph, for one text at a time.
//!
//! DeBERTa's tokens have no absolute positions. Instead, the attention of token `i` to token `j` gains two terms:
//! `i`'s query times a key for the distance `i - j`, and `j`'s key times a query for that distance. Those keys and
//! queries do not depend on the text, so they are computed here, once.

use std::path::Path;

use anyhow::{Result, ensure};
use ndarray::{Array2, Axis};
use serde::Deserialize;
use serde_json::{Value, json};

use super::checkpoint::MOST_TOKENS;
use super::layers::{Layers, PRODUCT_RANGE};
use super::onnx::Element;
use super::onnx::Setting::{Float, Int, Ints};
use super::tensors::Quantized;

/// Version 3 differs from version 2 in its training and its settings, and keeps its name.
pub const MODEL_TYPE: &str = "deberta-v2";
/// For each direction. Half of them hold one distance each, and the others ever more.
const BUCKETS: i64 = 256;

#[derive(Deserialize)]
pub struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f32,
}

/// Whether the settings are those that the graph is written for.
pub fn is_version_3(config: &Value) -> bool {
    let settings = [
        ("relative_attention", json!(true)),
        ("share_att_key", json!(true)),
        ("position_biased_input", json!(false)),
        ("position_buckets", json!(BUCKETS)),
        ("max_position_embeddings", json!(MOST_TOKENS)),
        ("max_relative_positions", json!(-1)),
        ("norm_rel_ebd", json!("layer_norm")),
        ("type_vocab_size", json!(0)),
        ("pooler_hidden_act", json!("gelu")),
    ];
    let terms = config["pos_att_type"].to_string();
    settings.iter().all(|(name, value)| config[name] == *value)
        && terms.contains("c2p")
        && terms.contains("p2c")
        && config["conv_kernel_size"].as_u64().unwrap_or_default() == 0
}

pub fn convert(safetensors: &Path, config: Config, output: &Path) -> Result<()> {
    let heads = config.num_attention_heads;
    ensure!(heads > 0 && config.hidden_size.is_multiple_of(heads), "its heads do not divide its width");
    let mut deberta = Deberta { layers: Layers::new(safetensors, config.layer_norm_eps, output)?, config };
    let ids = deberta.layers.graph.input("input_ids");
    let distances = deberta.distances(&ids)?;
    let mut hidden = deberta.embeddings(&ids)?;
    for number in 0..deberta.config.num_hidden_layers {
        let layer = format!("encoder.layer.{number}");
        let mut attended = deberta.attention(&format!("{layer}.attention.self"), &hidden, &distances)?;
        // The classifier reads only the first token.
        if number + 1 == deberta.config.num_hidden_layers {
            let graph = &mut deberta.layers.graph;
            let [zero, one] = [0, 1].map(|n| graph.integers(&[1], &[n]));
            [attended, hidden] =
                [attended, hidden].map(|all| graph.apply("Slice", &[&all, &zero, &one, &one], &[]));
        }
        hidden = deberta.feed_forward(&layer, &attended, &hidden)?;
    }
    deberta.classifier(&hidden)?;
    deberta.layers.graph.finish("logits", &["batch", "labels"], output)
}

struct Deberta {
    layers: Layers,
    config: Config,
}

/// The distances between a text's tokens.
struct Distances {
    /// Of all buckets.
    embeddings: Array2<f32>,
    /// The range of the buckets that occur. A short text has few.
    start: String,
    end: String,
    /// For each head, the bucket of `i - j` within that range: at `[i, j]`, and at `[j, i]`.
    by_query: String,
    by_key: String,
}

impl Deberta {
    fn embeddings(&mut self, ids: &str) -> Result<String> {
        let words = self.layers.word_vectors(ids)?;
        let [scale, shift] = self.layers.weight_and_bias("embeddings.LayerNorm")?;
        let epsilon = [("epsilon", Float(self.layers.epsilon))];
        Ok(self.layers.graph.apply("LayerNormalization", &[&words, &scale, &shift], &epsilon))
    }

    fn distances(&mut self, ids: &str) -> Result<Distances> {
        let read = |name| self.layers.tensors.matrix(name, self.config.hidden_size);
        let mut embeddings = read("encoder.rel_embeddings.weight")?;
        for mut row in embeddings.rows_mut() {
            let (mean, deviation) =
                (row.mean().unwrap_or_default(), (row.var(0.0) + self.layers.epsilon).sqrt());
            row.mapv_inplace(|value| (value - mean) / deviation);
        }
        let (scale, shift) = (read("encoder.LayerNorm.weight")?, read("encoder.LayerNorm.bias")?);
        ensure!(scale.nrows() == 1 && shift.nrows() == 1, "its encoder's LayerNorm is no vector");

        let graph = &mut self.layers.graph;
        let places = 0..MOST_TOKENS as i64;
        let pairs = places.clone().flat_map(|i| places.clone().map(move |j| bucket(i - j)));
        let table: Vec<u8> = pairs.flat_map(i64::to_le_bytes).collect();
        let table = graph.weight(Element::Int64, &[MOST_TOKENS; 2], &table)?;
        let length = graph.apply("Shape", &[ids], &[("start", Int(1))]);
        let square = graph.apply("Concat", &[&length, &length], &[("axis", Int(0))]);
        let (corner, one) = (graph.integers(&[2], &[0, 0]), graph.integers(&[1], &[1]));
        let buckets = graph.apply("Slice", &[&table, &corner, &square], &[]);
        let [start, last] = ["ReduceMin", "ReduceMax"].map(|extreme| {
            let extreme = graph.apply(extreme, &[&buckets], &[]);
            graph.apply("Reshape", &[&extreme, &one], &[])
        });
        let end = graph.apply("Add", &[&last, &one], &[]);
        let by_query = graph.apply("Sub", &[&buckets, &start], &[]);
        let by_key = graph.apply("Transpose", &[&by_query], &[]);
        let heads = graph.integers(&[4], &[1, self.config.num_attention_heads as i64, 1, 1]);
        let [by_query, by_key] =
            [by_query, by_key].map(|buckets| graph.apply("Expand", &[&buckets, &heads], &[]));
        Ok(Distances { embeddings: embeddings * scale + shift, start, end, by_query, by_key })
    }

    fn attention(&mut self, owner: &str, input: &str, distances: &Distances) -> Result<String> {
        let [query, key, value] = ["query", "key", "value"].map(|role| format!("{owner}.{role}_proj"));
        let width = self.config.hidden_size;
        let (queries, keys) = (self.dense(&query, input, width)?, self.dense(&key, input, width)?);
        let values = self.dense(&value, input, width)?;
        let to_position = self.position_term(&queries, &key, &distances.by_query, distances)?;
        let to_content = self.position_term(&keys, &query, &distances.by_key, distances)?;

        let settings =
            [("num_heads", Int(self.config.num_attention_heads as i64)), ("scale", Float(self.scale()))];
        let graph = &mut self.layers.graph;
        let to_content = graph.apply("Transpose", &[&to_content], &[("perm", Ints(&[0, 1, 3, 2]))]);
        let bias = graph.apply("Add", &[&to_position, &to_content], &[]);
        Ok(graph.apply_fused("MultiHeadAttention", &[&queries, &keys, &values, "", "", &bias], &settings))
    }

    /// Each token's `content` times the `projection` of its distance from each other token.
    fn position_term(
        &mut self,
        content: &str,
        projection: &str,
        buckets: &str,
        distances: &Distances,
    ) -> Result<String> {
        let Config { hidden_size: width, num_attention_heads: heads, .. } = self.config;
        let read = |part| self.layers.tensors.matrix(&format!("{projection}.{part}"), width);
        let (weights, bias) = (read("weight")?, read("bias")?);
        ensure!(weights.nrows() == width && bias.nrows() == 1, "its layer {projection} is not square");
        let positions = (weights.dot(&distances.embeddings.t()) + bias.t()) * self.scale();

        let graph = &mut self.layers.graph;
        let positions = graph.floats(&[heads, width / heads, positions.ncols()], &positions)?;
        let (last_axis, by_head) =
            (graph.integers(&[1], &[2]), graph.integers(&[4], &[0, 0, heads as i64, -1]));
        let positions =
            graph.apply("Slice", &[&positions, &distances.start, &distances.end, &last_axis], &[]);
        let content = graph.apply("Reshape", &[content, &by_head], &[]);
        let content = graph.apply("Transpose", &[&content], &[("perm", Ints(&[0, 2, 1, 3]))]);
        let by_bucket = graph.apply("MatMul", &[&content, &positions], &[]);
        Ok(graph.apply("GatherElements", &[&by_bucket, buckets], &[("axis", Int(3))]))
    }

    /// An attention score is the sum of three products.
    fn scale(&self) -> f32 {
        ((3 * self.config.hidden_size / self.config.num_attention_heads) as f32).sqrt().recip()
    }

    fn feed_forward(&mut self, layer: &str, attended: &str, input: &str) -> Result<String> {
        let Config { hidden_size: narrow, intermediate_size: wide, .. } = self.config;
        let attended = self.dense(&format!("{layer}.attention.output.dense"), attended, narrow)?;
        let attended =
            self.layers.add_and_normalize(&format!("{layer}.attention.output"), &attended, input)?;
        let widened = self.dense(&format!("{layer}.intermediate.dense"), &attended, narrow)?;
        let activated = self.layers.graph.apply_fused("Gelu", &[&widened], &[]);
        let narrowed = self.dense(&format!("{layer}.output.dense"), &activated, wide)?;
        self.layers.add_and_normalize(&format!("{layer}.output"), &narrowed, &attended)
    }

    fn classifier(&mut self, first_token: &str) -> Result<String> {
        let first_token = self.layers.graph.apply("Flatten", &[first_token], &[]);
        let pooled = self.layers.exact_dense("pooler.dense", &first_token)?;
        let pooled = self.layers.graph.apply_fused("Gelu", &[&pooled], &[]);
        self.layers.exact_dense("classifier", &pooled)
    }

    /// In int8, which DeBERTa survives only if its outliers do not set the scale for all else. A few tokens have
    /// huge activations, so each token is scaled by itself. A few columns have huge weights, so half of each
    /// column's size is moved to the input, which halves the error of the logits.
    fn dense(&mut self, name: &str, input: &str, width: usize) -> Result<String> {
        let weights = self.layers.tensors.matrix(&format!("{name}.weight"), width)?;
        let moved = weights.map_axis(Axis(0), |column| column.dot(&column).powf(0.25).max(f32::EPSILON));
        let mut matrix = Quantized::default();
        weights.rows().into_iter().for_each(|row| matrix.push(&(&row / &moved).to_vec(), PRODUCT_RANGE));
        let [weights, scales] = self.layers.factor(&matrix)?;
        let bias = self.layers.floats(&format!("{name}.bias"))?;

        let graph = &mut self.layers.graph;
        let moved = graph.floats(&[width], &moved)?;
        let input = graph.apply("Mul", &[input, &moved], &[]);
        let sizes = graph.apply("Abs", &[&input], &[]);
        let largest = graph.apply("ReduceMax", &[&sizes], &[("axes", Ints(&[-1]))]);
        let input = graph.apply("Div", &[&input, &largest], &[]);
        let product = graph.apply_fused("DynamicQuantizeMatMul", &[&input, &weights, &scales], &[]);
        let product = graph.apply("Mul", &[&product, &largest], &[]);
        Ok(graph.apply("Add", &[&product, &bias], &[]))
    }
}

/// The row of the positions' table for a distance.
fn bucket(distance: i64) -> i64 {
    let (exact, farthest) = ((BUCKETS / 2) as f64, (MOST_TOKENS - 1) as f64);
    let size = match distance.abs() as f64 {
        size if size <= exact => size,
        size => exact + ((size / exact).ln() / (farthest / exact).ln() * (exact - 1.0)).ceil(),
    };
    BUCKETS + distance.signum() * size as i64
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crate::models::transformer::Transformer;
    use crate::models::{ModelName, Models};
    use crate::notice::Notifier;
    use crate::workspace::UserConfig;

    /// The logits span about ten. int8 moves most by about a tenth, and those of a doubtful pair the most.
    const TOLERANCE: f32 = 1.0;
    const MEAN_TOLERANCE: f32 = 0.25;

    /// The expected ones are from transformers 5.17, in 32-bit floats. The longest pairs reach the shared buckets.
    #[test]
    fn the_logits_are_those_of_the_reference_implementation() {
        type Case = (String, String, Vec<f32>);
        let reference: BTreeMap<String, Vec<Case>> =
            serde_json::from_str(include_str!("../../tests/fixtures/deberta-logits.json")).unwrap();
        let models = Models::new(&UserConfig::default(), Notifier::new(drop));
        for (name, cases) in reference {
            let prepared = models.cache.prepare(&ModelName::Hub(name.clone())).unwrap();
            assert_eq!(prepared.card.is_multilingual, name.contains("mDeBERTa"));
            let model = Transformer::load(prepared, models.runtime.load().unwrap()).unwrap();
            let pairs: Vec<_> = cases.iter().map(|(first, second, _)| (&**first, &**second)).collect();
            let own: Vec<_> =
                model.read_pairs(&pairs).unwrap().into_iter().flat_map(|output| output.logits).collect();
            let expected: Vec<_> = cases.iter().flat_map(|(_, _, logits)| logits).collect();
            let errors: Vec<_> =
                own.iter().zip(&expected).map(|(own, theirs)| (own - *theirs).abs()).collect();
            assert!(
                own.len() == expected.len() && errors.iter().all(|error| *error < TOLERANCE),
                "{name}: {own:?}"
            );
            assert!(errors.iter().sum::<f32>() < MEAN_TOLERANCE * errors.len() as f32, "{name}: {own:?}");
        }
    }
}
