//! The parts that the graphs of all encoders have, each written from the checkpoint's tensors of that name.

use std::path::Path;

use anyhow::{Context, Result};

use super::onnx::Setting::{Float, Int};
use super::onnx::{Element, GraphWriter};
use super::tensors::{Quantized, Tensors};

/// AVX2 adds two products of a byte and a weight in 16 bits. Weights within this cannot overflow it.
pub const PRODUCT_RANGE: f32 = 63.0;
const TABLE_RANGE: f32 = 127.0;

/// Each method returns the name of the value that it adds to the graph.
pub struct Layers {
    pub graph: GraphWriter,
    pub tensors: Tensors,
    /// Of layer normalisation.
    pub epsilon: f32,
}

impl Layers {
    pub fn new(safetensors: &Path, epsilon: f32, output: &Path) -> Result<Self> {
        let tensors = Tensors::open(safetensors).context("its safetensors file is damaged")?;
        Ok(Self { graph: GraphWriter::create(output)?, tensors, epsilon })
    }

    pub fn word_vectors(&mut self, ids: &str) -> Result<String> {
        let table = self.tensors.quantized("embeddings.word_embeddings.weight", TABLE_RANGE)?;
        let graph = &mut self.graph;
        let rows = graph.weight(Element::Int8, &[table.scales.len(), table.width], &table.values)?;
        let scales = graph.floats(&[table.scales.len(), 1], &table.scales)?;
        let words = graph.apply("Gather", &[&rows, ids], &[]);
        let words = graph.apply("Cast", &[&words], &[("to", Int(Element::Float as i64))]);
        let scales = graph.apply("Gather", &[&scales, ids], &[]);
        Ok(graph.apply("Mul", &[&words, &scales], &[]))
    }

    /// In int8, with one scale for the whole input.
    pub fn dense(&mut self, name: &str, input: &str) -> Result<String> {
        let matrix = self.tensors.quantized(&format!("{name}.weight"), PRODUCT_RANGE)?;
        let [weights, scales] = self.factor(&matrix)?;
        let bias = self.floats(&format!("{name}.bias"))?;
        Ok(self.graph.apply_fused("DynamicQuantizeMatMul", &[input, &weights, &scales, "", &bias], &[]))
    }

    /// A matrix and its scales, as `DynamicQuantizeMatMul` takes them.
    pub fn factor(&mut self, Quantized { values, scales, width }: &Quantized) -> Result<[String; 2]> {
        let transposed: Vec<u8> =
            (0..*width).flat_map(|column| values.iter().skip(column).step_by(*width).copied()).collect();
        let weights = self.graph.weight(Element::Int8, &[*width, scales.len()], &transposed)?;
        Ok([weights, self.graph.floats(&[scales.len()], scales)?])
    }

    pub fn exact_dense(&mut self, name: &str, input: &str) -> Result<String> {
        let [weights, bias] = self.weight_and_bias(name)?;
        Ok(self.graph.apply("Gemm", &[input, &weights, &bias], &[("transB", Int(1))]))
    }

    pub fn add_and_normalize(&mut self, owner: &str, input: &str, skip: &str) -> Result<String> {
        let [scale, shift] = self.weight_and_bias(&format!("{owner}.LayerNorm"))?;
        let epsilon = [("epsilon", Float(self.epsilon))];
        Ok(self.graph.apply_fused("SkipLayerNormalization", &[input, skip, &scale, &shift], &epsilon))
    }

    pub fn weight_and_bias(&mut self, name: &str) -> Result<[String; 2]> {
        Ok([self.floats(&format!("{name}.weight"))?, self.floats(&format!("{name}.bias"))?])
    }

    pub fn floats(&mut self, name: &str) -> Result<String> {
        let mut values = Vec::new();
        let shape = self.tensors.for_each_row(name, |row| values.extend_from_slice(row))?;
        self.graph.floats(&shape, &values)
    }
}
