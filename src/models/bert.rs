//! A BERT or RoBERTa checkpoint as an int8 graph of ONNX Runtime's fused operators.
//!
//! The graph takes one text at a time. With no padding it needs no attention mask, and a text's
//! vector cannot depend on its neighbours in a batch.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Deserialize;

use super::checkpoint::Head;
use super::onnx::Setting::{Float, Int};
use super::onnx::{Element, GraphWriter};

/// AVX2 adds two products of a byte and a weight in 16 bits. Weights within this cannot overflow it.
const PRODUCT_RANGE: f32 = 63.0;
const TABLE_RANGE: f32 = 127.0;
/// The word table of a multilingual model is 384 MB, so tensors are read this many rows at a time.
const ROWS_AT_ONCE: usize = 4096;
const LARGEST_HEADER: u64 = 16 << 20;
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
    let tensors = Tensors::open(safetensors).context("its safetensors file is damaged")?;
    let mut bert = Bert { graph: GraphWriter::create(output)?, tensors, config };
    let mut hidden = bert.embeddings()?;
    for layer in 0..bert.config.num_hidden_layers {
        hidden = bert.layer(&format!("encoder.layer.{layer}"), &hidden)?;
    }
    match head {
        Head::None => bert.graph.finish("last_hidden_state", &["batch", "tokens", "hidden"], output),
        Head::Classifier => {
            bert.classifier(&hidden)?;
            bert.graph.finish("logits", &["batch", "labels"], output)
        }
        Head::Span => {
            bert.span_head(&hidden)?;
            bert.graph.finish("logits", &["tokens", "ends"], output)
        }
    }
}

struct Bert {
    graph: GraphWriter,
    tensors: Tensors,
    config: Config,
}

impl Bert {
    fn embeddings(&mut self) -> Result<String> {
        let [ids, _, mut types] =
            ["input_ids", "attention_mask", "token_type_ids"].map(|name| self.graph.input(name));
        let table = self.tensors.quantized("embeddings.word_embeddings.weight", TABLE_RANGE)?;
        let rows = self.graph.weight(Element::Int8, &[table.scales.len(), table.width], &table.values)?;
        let scales = self.graph.weight(Element::Float, &[table.scales.len(), 1], &to_bytes(&table.scales))?;
        let mut position_table = self.floats("embeddings.position_embeddings.weight")?;
        let type_table = self.floats("embeddings.token_type_embeddings.weight")?;

        let graph = &mut self.graph;
        if self.config.is_roberta() {
            let [first, end, zero] =
                [FIRST_ROBERTA_POSITION, i64::MAX, 0].map(|n| graph.integers(&[1], &[n]));
            position_table = graph.apply("Slice", &[&position_table, &first, &end], &[]);
            // It knows one token type, whatever its tokenizer says.
            types = graph.apply("Mul", &[&types, &zero], &[]);
        }
        let words = graph.apply("Gather", &[&rows, &ids], &[]);
        let words = graph.apply("Cast", &[&words], &[("to", Int(Element::Float as i64))]);
        let scales = graph.apply("Gather", &[&scales, &ids], &[]);
        let words = graph.apply("Mul", &[&words, &scales], &[]);
        let (zero, length) =
            (graph.integers(&[1], &[0]), graph.apply("Shape", &[&ids], &[("start", Int(1))]));
        let positions = graph.apply("Slice", &[&position_table, &zero, &length], &[]);
        let placed = graph.apply("Add", &[&words, &positions], &[]);
        let types = graph.apply("Gather", &[&type_table, &types], &[]);
        self.add_and_normalize("embeddings", &placed, &types)
    }

    fn layer(&mut self, layer: &str, input: &str) -> Result<String> {
        let mut project = |role: &str| self.dense(&format!("{layer}.attention.self.{role}"), input);
        let (queries, keys, values) = (project("query")?, project("key")?, project("value")?);
        let heads = [("num_heads", Int(self.config.num_attention_heads))];
        let attended = self.graph.apply_fused("MultiHeadAttention", &[&queries, &keys, &values], &heads);
        let attended = self.dense(&format!("{layer}.attention.output.dense"), &attended)?;
        let attended = self.add_and_normalize(&format!("{layer}.attention.output"), &attended, input)?;

        let widened = self.dense(&format!("{layer}.intermediate.dense"), &attended)?;
        let activated = self.graph.apply_fused("Gelu", &[&widened], &[]);
        let narrowed = self.dense(&format!("{layer}.output.dense"), &activated)?;
        self.add_and_normalize(&format!("{layer}.output"), &narrowed, &attended)
    }

    /// The first token through the pooler and the classifier, in floats since they run once a text.
    fn classifier(&mut self, hidden: &str) -> Result<String> {
        let first = self.graph.integers(&[], &[0]);
        let first = self.graph.apply("Gather", &[hidden, &first], &[("axis", Int(1))]);
        let (pooler, classifier) = match self.config.is_roberta() {
            true => ("classifier.dense", "classifier.out_proj"),
            false => ("pooler.dense", "classifier"),
        };
        let pooled = self.exact_dense(pooler, &first)?;
        let pooled = self.graph.apply("Tanh", &[&pooled], &[]);
        self.exact_dense(classifier, &pooled)
    }

    /// For each token, the logits that an answer starts there and that it ends there.
    fn span_head(&mut self, hidden: &str) -> Result<String> {
        let only_text = self.graph.integers(&[], &[0]);
        let tokens = self.graph.apply("Gather", &[hidden, &only_text], &[]);
        self.exact_dense("qa_outputs", &tokens)
    }

    fn dense(&mut self, name: &str, input: &str) -> Result<String> {
        let Quantized { values, scales, width } =
            self.tensors.quantized(&format!("{name}.weight"), PRODUCT_RANGE)?;
        let transposed: Vec<u8> =
            (0..width).flat_map(|column| values.iter().skip(column).step_by(width).copied()).collect();
        let weights = self.graph.weight(Element::Int8, &[width, scales.len()], &transposed)?;
        let scales = self.graph.weight(Element::Float, &[scales.len()], &to_bytes(&scales))?;
        let bias = self.floats(&format!("{name}.bias"))?;
        Ok(self.graph.apply_fused("DynamicQuantizeMatMul", &[input, &weights, &scales, "", &bias], &[]))
    }

    fn exact_dense(&mut self, name: &str, input: &str) -> Result<String> {
        let (weights, bias) =
            (self.floats(&format!("{name}.weight"))?, self.floats(&format!("{name}.bias"))?);
        Ok(self.graph.apply("Gemm", &[input, &weights, &bias], &[("transB", Int(1))]))
    }

    fn add_and_normalize(&mut self, owner: &str, input: &str, skip: &str) -> Result<String> {
        let scale = self.floats(&format!("{owner}.LayerNorm.weight"))?;
        let shift = self.floats(&format!("{owner}.LayerNorm.bias"))?;
        let epsilon = [("epsilon", Float(self.config.layer_norm_eps.unwrap_or(1e-12)))];
        Ok(self.graph.apply_fused("SkipLayerNormalization", &[input, skip, &scale, &shift], &epsilon))
    }

    fn floats(&mut self, name: &str) -> Result<String> {
        let mut bytes = Vec::new();
        let shape = self.tensors.for_each_row(name, |row| bytes.extend(to_bytes(row)))?;
        self.graph.weight(Element::Float, &shape, &bytes)
    }
}

fn to_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// A matrix as signed bytes, with a scale for each row.
struct Quantized {
    values: Vec<u8>,
    scales: Vec<f32>,
    width: usize,
}

struct Tensors {
    file: File,
    metadata: Metadata,
    data_start: u64,
}

impl Tensors {
    fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact(&mut length)?;
        let length = u64::from_le_bytes(length).min(LARGEST_HEADER);
        let metadata: Metadata = serde_json::from_reader(std::io::BufReader::new((&file).take(length)))?;
        ensure!(8 + length + metadata.data_len() as u64 == file.metadata()?.len(), "it is cut short");
        Ok(Self { file, metadata, data_start: 8 + length })
    }

    fn quantized(&self, name: &str, range: f32) -> Result<Quantized> {
        let mut matrix = Quantized { values: Vec::new(), scales: Vec::new(), width: 0 };
        matrix.values.reserve_exact(self.find(name)?.shape.iter().product());
        self.for_each_row(name, |row| {
            let scale =
                row.iter().fold(f32::MIN_POSITIVE * range, |largest, value| largest.max(value.abs())) / range;
            matrix.values.extend(row.iter().map(|value| (value / scale).round() as i8 as u8));
            matrix.scales.push(scale);
            matrix.width = row.len();
        })?;
        Ok(matrix)
    }

    /// Visits a tensor along its last axis, and returns its shape.
    fn for_each_row(&self, name: &str, mut visit: impl FnMut(&[f32])) -> Result<Vec<usize>> {
        let info = self.find(name)?;
        let (size, decode): (usize, fn(&[u8]) -> f32) = match info.dtype {
            Dtype::F32 => (4, |b| f32::from_le_bytes([b[0], b[1], b[2], b[3]])),
            Dtype::F16 => (2, |b| f16::from_le_bytes([b[0], b[1]]).to_f32()),
            Dtype::BF16 => (2, |b| bf16::from_le_bytes([b[0], b[1]]).to_f32()),
            other => bail!("its tensor {name} holds {other:?}, not floats"),
        };
        let width = info
            .shape
            .last()
            .copied()
            .filter(|&width| width > 0)
            .with_context(|| format!("its tensor {name} is empty"))?;
        let (mut at, end) = info.data_offsets;
        (&self.file).seek(SeekFrom::Start(self.data_start + at as u64))?;
        while at < end {
            let mut bytes = vec![0; (end - at).min(ROWS_AT_ONCE * width * size)];
            (&self.file).read_exact(&mut bytes)?;
            bytes.chunks_exact(size).map(decode).collect::<Vec<_>>().chunks(width).for_each(&mut visit);
            at += bytes.len();
        }
        Ok(info.shape.clone())
    }

    /// A model with a head keeps its body under its family's name.
    fn find(&self, name: &str) -> Result<&TensorInfo> {
        let found =
            ["", "bert.", "roberta."].iter().find_map(|body| self.metadata.info(&format!("{body}{name}")));
        found.with_context(|| format!("it has no tensor {name}"))
    }
}
