//! Writing an ONNX graph. Its weights go to a file beside it, which the runtime maps into memory
//! instead of reading, and so shares between workers.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use prost::Message;

use super::checkpoint::{GRAPH, WEIGHTS};

/// The domain of ONNX Runtime's fused operators.
pub const MICROSOFT: &str = "com.microsoft";
/// That of every graph which kb writes.
pub const GRAPH_NAME: &str = "kb";
const ALIGNMENT: usize = 64;

#[derive(Clone, Copy)]
pub enum Element {
    Float = 1,
    Int8 = 3,
    Int64 = 7,
}

pub enum Setting {
    Int(i64),
    Ints(&'static [i64]),
    Float(f32),
}

/// Builds a graph. Each method returns the name of the value that it adds.
pub struct GraphWriter {
    graph: proto::Graph,
    weights: BufWriter<File>,
    written: usize,
}

impl GraphWriter {
    pub fn create(folder: &Path) -> Result<Self> {
        let graph = proto::Graph { name: GRAPH_NAME.to_owned(), ..Default::default() };
        Ok(Self { graph, weights: BufWriter::new(File::create(folder.join(WEIGHTS))?), written: 0 })
    }

    pub fn input(&mut self, name: &str) -> String {
        self.graph.inputs.push(proto::Value::new(name, Element::Int64, &["batch", "tokens"]));
        name.to_owned()
    }

    pub fn weight(&mut self, element: Element, shape: &[usize], bytes: &[u8]) -> Result<String> {
        let entry = |key: &str, value: String| proto::KeyValue { key: key.to_owned(), value };
        let external_data = vec![
            entry("location", WEIGHTS.to_owned()),
            entry("offset", self.written.to_string()),
            entry("length", bytes.len().to_string()),
        ];
        let padded = bytes.len().next_multiple_of(ALIGNMENT);
        self.weights.write_all(bytes)?;
        self.weights.write_all(&[0; ALIGNMENT][..padded - bytes.len()])?;
        self.written += padded;
        Ok(self.tensor(
            element,
            shape,
            proto::Tensor { external_data, data_location: 1, ..Default::default() },
        ))
    }

    pub fn floats<'a>(
        &mut self,
        shape: &[usize],
        values: impl IntoIterator<Item = &'a f32>,
    ) -> Result<String> {
        let bytes: Vec<u8> = values.into_iter().flat_map(|value| value.to_le_bytes()).collect();
        self.weight(Element::Float, shape, &bytes)
    }

    /// A few integers, inside the graph so that shapes can be inferred from them.
    pub fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        self.tensor(
            Element::Int64,
            shape,
            proto::Tensor { int64_data: values.to_vec(), ..Default::default() },
        )
    }

    fn tensor(&mut self, element: Element, shape: &[usize], data: proto::Tensor) -> String {
        let name = format!("w{}", self.graph.initializers.len());
        let dims = shape.iter().map(|&size| size as i64).collect();
        self.graph.initializers.push(proto::Tensor {
            name: name.clone(),
            dims,
            data_type: element as i32,
            ..data
        });
        name
    }

    /// A standard operator. An empty input leaves that optional input out.
    pub fn apply(&mut self, operator: &str, inputs: &[&str], settings: &[(&str, Setting)]) -> String {
        self.node("", operator, inputs, settings)
    }

    pub fn apply_fused(&mut self, operator: &str, inputs: &[&str], settings: &[(&str, Setting)]) -> String {
        self.node(MICROSOFT, operator, inputs, settings)
    }

    fn node(
        &mut self,
        domain: &str,
        operator: &str,
        inputs: &[&str],
        settings: &[(&str, Setting)],
    ) -> String {
        let output = format!("v{}", self.graph.nodes.len());
        let attribute = |(name, setting): &(&str, Setting)| {
            let named = proto::Attribute { name: (*name).to_owned(), ..Default::default() };
            match *setting {
                Setting::Float(value) => proto::Attribute { float: Some(value), kind: 1, ..named },
                Setting::Int(value) => proto::Attribute { int: Some(value), kind: 2, ..named },
                Setting::Ints(values) => proto::Attribute { ints: values.to_vec(), kind: 7, ..named },
            }
        };
        self.graph.nodes.push(proto::Node {
            inputs: inputs.iter().map(|&input| input.to_owned()).collect(),
            outputs: vec![output.clone()],
            operator: operator.to_owned(),
            attributes: settings.iter().map(attribute).collect(),
            domain: domain.to_owned(),
        });
        output
    }

    /// Makes the last value the graph's output, and writes the graph.
    pub fn finish(mut self, output: &str, axes: &[&str], folder: &Path) -> Result<()> {
        if let Some(last) = self.graph.nodes.last_mut() {
            last.outputs = vec![output.to_owned()];
        }
        self.graph.outputs.push(proto::Value::new(output, Element::Float, axes));
        self.weights.flush()?;
        let operator_sets = [("", 17), (MICROSOFT, 1)]
            .map(|(domain, version)| proto::OperatorSet { domain: domain.to_owned(), version });
        let model =
            proto::Model { ir_version: 8, graph: Some(self.graph), operator_sets: operator_sets.into() };
        Ok(std::fs::write(folder.join(GRAPH), model.encode_to_vec())?)
    }
}

/// The fields of `onnx.proto` that kb writes, under their numbers there.
#[rustfmt::skip]
pub mod proto {
    use prost::Message;

    #[derive(Message)]
    pub struct Model {
        #[prost(int64, tag = "1")] pub ir_version: i64,
        #[prost(message, optional, tag = "7")] pub graph: Option<Graph>,
        #[prost(message, repeated, tag = "8")] pub operator_sets: Vec<OperatorSet>,
    }

    #[derive(Message)]
    pub struct OperatorSet {
        #[prost(string, tag = "1")] pub domain: String,
        #[prost(int64, tag = "2")] pub version: i64,
    }

    #[derive(Message)]
    pub struct Graph {
        #[prost(message, repeated, tag = "1")] pub nodes: Vec<Node>,
        #[prost(string, tag = "2")] pub name: String,
        #[prost(message, repeated, tag = "5")] pub initializers: Vec<Tensor>,
        #[prost(message, repeated, tag = "11")] pub inputs: Vec<Value>,
        #[prost(message, repeated, tag = "12")] pub outputs: Vec<Value>,
    }

    #[derive(Message)]
    pub struct Node {
        #[prost(string, repeated, tag = "1")] pub inputs: Vec<String>,
        #[prost(string, repeated, tag = "2")] pub outputs: Vec<String>,
        #[prost(string, tag = "4")] pub operator: String,
        #[prost(message, repeated, tag = "5")] pub attributes: Vec<Attribute>,
        #[prost(string, tag = "7")] pub domain: String,
    }

    #[derive(Message)]
    pub struct Attribute {
        #[prost(string, tag = "1")] pub name: String,
        #[prost(float, optional, tag = "2")] pub float: Option<f32>,
        #[prost(int64, optional, tag = "3")] pub int: Option<i64>,
        #[prost(int64, repeated, tag = "8")] pub ints: Vec<i64>,
        #[prost(int32, tag = "20")] pub kind: i32,
    }

    #[derive(Message)]
    pub struct Tensor {
        #[prost(int64, repeated, tag = "1")] pub dims: Vec<i64>,
        #[prost(int32, tag = "2")] pub data_type: i32,
        #[prost(int64, repeated, tag = "7")] pub int64_data: Vec<i64>,
        #[prost(string, tag = "8")] pub name: String,
        #[prost(bytes = "vec", tag = "9")] pub raw_data: Vec<u8>,
        #[prost(message, repeated, tag = "13")] pub external_data: Vec<KeyValue>,
        #[prost(int32, tag = "14")] pub data_location: i32,
    }

    #[derive(Message)]
    pub struct KeyValue {
        #[prost(string, tag = "1")] pub key: String,
        #[prost(string, tag = "2")] pub value: String,
    }

    #[derive(Message)]
    pub struct Value {
        #[prost(string, tag = "1")] pub name: String,
        #[prost(message, optional, tag = "2")] kind: Option<Kind>,
    }

    #[derive(Message)]
    struct Kind { #[prost(message, optional, tag = "1")] tensor: Option<TensorKind> }

    #[derive(Message)]
    struct TensorKind {
        #[prost(int32, tag = "1")] element: i32,
        #[prost(message, optional, tag = "2")] shape: Option<Shape>,
    }

    #[derive(Message)]
    struct Shape { #[prost(message, repeated, tag = "1")] axes: Vec<Axis> }

    #[derive(Message)]
    struct Axis { #[prost(string, tag = "2")] name: String }

    impl Value {
        pub fn new(name: &str, element: super::Element, axes: &[&str]) -> Self {
            let shape = Shape { axes: axes.iter().map(|&name| Axis { name: name.to_owned() }).collect() };
            let tensor = TensorKind { element: element as i32, shape: Some(shape) };
            Self { name: name.to_owned(), kind: Some(Kind { tensor: Some(tensor) }) }
        }
    }
}
