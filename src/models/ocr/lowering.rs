//! Rewriting the recogniser's graph so that it takes a third of the time, for nearly the same text.
//!
//! It reads lines that are 32 pixels high instead of 48. Only the export fixes the height: in the input's shape, and
//! in the pooling that folds the last rows of features into one. And its large products are done in int8.

use std::collections::HashSet;

use prost::Message;

use crate::models::onnx::{Element, MICROSOFT, proto};

pub const HEIGHT: u32 = 32;
const INPUT: &str = "x";
/// Smaller products lie in the first layers, where int8 saves little.
const FEWEST_QUANTISED_WEIGHTS: usize = 70_000;
/// Seven bits, since AVX2's products of bytes saturate with eight.
const LARGEST_WEIGHT: f32 = 63.0;

/// Numbers of fields and of a type in `onnx.proto`.
const MODEL_GRAPH: usize = 7;
const GRAPH_NODE: usize = 1;
const GRAPH_INITIALIZER: usize = 5;
const GRAPH_INPUT: usize = 11;
const GRAPH_INFERRED_SHAPE: usize = 13;
const INTS: i32 = 7;

/// Nothing, if the model has no such pooling.
pub fn lowered(model: &[u8]) -> Option<Vec<u8>> {
    let graph = proto::Model::decode(model).ok()?.graph?;
    let mut added = proto::Graph::default();
    added.nodes.push(graph.nodes.iter().find_map(lowered_pooling)?);
    added.inputs.push(proto::Value::new(INPUT, Element::Float, &["batch", "channels", "height", "width"]));
    let quantised: HashSet<_> =
        graph.nodes.iter().filter_map(|node| quantise(node, &graph.initializers, &mut added)).collect();
    let replaced: HashSet<_> = added.nodes.iter().flat_map(|node| &node.outputs).collect();

    let stays = |field, bytes: &[u8]| match field {
        GRAPH_NODE => !proto::Node::decode(bytes)
            .is_ok_and(|node| node.outputs.iter().any(|name| replaced.contains(name))),
        GRAPH_INITIALIZER => {
            !proto::Tensor::decode(bytes).is_ok_and(|tensor| quantised.contains(&*tensor.name))
        }
        GRAPH_INPUT => !proto::Value::decode(bytes).is_ok_and(|input| input.name == INPUT),
        field => field != GRAPH_INFERRED_SHAPE,
    };
    let kept = edited(model, |field, bytes| match field {
        MODEL_GRAPH => edited(bytes, |field, bytes| stays(field, bytes).then(|| bytes.to_vec())),
        _ => Some(bytes.to_vec()),
    })?;
    // Protobuf merges messages that follow each other, and the runtime sorts the nodes.
    let operator_sets = vec![proto::OperatorSet { domain: MICROSOFT.to_owned(), version: 1 }];
    Some(
        [kept, proto::Model { graph: Some(added), operator_sets, ..Default::default() }.encode_to_vec()]
            .concat(),
    )
}

fn lowered_pooling(pooling: &proto::Node) -> Option<proto::Node> {
    let names = ["kernel_shape", "strides"];
    let folds_three_rows = |name: &&str| {
        pooling.attributes.iter().any(|attribute| attribute.name == *name && attribute.ints == [3, 2])
    };
    (pooling.operator == "AveragePool" && names.iter().all(folds_three_rows)).then(|| proto::Node {
        inputs: pooling.inputs.clone(),
        outputs: pooling.outputs.clone(),
        operator: pooling.operator.clone(),
        attributes: names.map(|name| ints(name, &[2, 2])).into(),
        domain: String::new(),
    })
}

/// Adds the int8 form of a matrix product, or of a convolution that is one. Returns the name of its old weights.
fn quantise<'a>(
    node: &'a proto::Node,
    tensors: &[proto::Tensor],
    graph: &mut proto::Graph,
) -> Option<&'a str> {
    let ([input, name], [output]) = (&node.inputs[..], &node.outputs[..]) else { return None };
    let tensor =
        tensors.iter().find(|tensor| tensor.name == *name && tensor.data_type == Element::Float as i32)?;
    let is_plain = node.attributes.iter().all(|attribute| {
        let usual = i64::from(attribute.name != "pads");
        attribute.ints.iter().chain(&attribute.int).all(|&value| value == usual)
    });
    let (is_convolution, rows, columns) = match (&*node.operator, &tensor.dims[..]) {
        ("Conv", &[columns, rows, 1, 1]) if is_plain => (true, rows as usize, columns as usize),
        ("MatMul", &[rows, columns]) => (false, rows as usize, columns as usize),
        _ => return None,
    };
    let floats = tensor.raw_data.as_chunks().0;
    if floats.len() < FEWEST_QUANTISED_WEIGHTS || rows.checked_mul(columns) != Some(floats.len()) {
        return None;
    }
    let weight = |row: usize, column: usize| {
        f32::from_le_bytes(floats[if is_convolution { column * rows + row } else { row * columns + column }])
    };
    let largest = |column| (0..rows).map(|row| weight(row, column).abs()).fold(f32::EPSILON, f32::max);
    let scales: Vec<_> = (0..columns).map(|column| largest(column) / LARGEST_WEIGHT).collect();
    let byte = |at: usize| (weight(at / columns, at % columns) / scales[at % columns]).round() as i8 as u8;

    let named = |role: &str| format!("{output}.{role}");
    let constant = |role, element: Element, shape: &[usize], raw_data| proto::Tensor {
        name: named(role),
        dims: shape.iter().map(|&size| size as i64).collect(),
        data_type: element as i32,
        raw_data,
        ..Default::default()
    };
    graph.initializers.extend([
        constant("weights", Element::Int8, &[rows, columns], (0..floats.len()).map(byte).collect()),
        constant(
            "scales",
            Element::Float,
            &[columns],
            scales.iter().flat_map(|scale| scale.to_le_bytes()).collect(),
        ),
    ]);
    let product = |input: String, output: String| proto::Node {
        inputs: vec![input, named("weights"), named("scales")],
        outputs: vec![output],
        operator: "DynamicQuantizeMatMul".to_owned(),
        domain: MICROSOFT.to_owned(),
        ..Default::default()
    };
    let transpose = |input: String, output: String, axes: &[i64]| proto::Node {
        inputs: vec![input],
        outputs: vec![output],
        operator: "Transpose".to_owned(),
        attributes: vec![ints("perm", axes)],
        ..Default::default()
    };
    if is_convolution {
        graph.nodes.extend([
            transpose(input.clone(), named("pixels"), &[0, 2, 3, 1]),
            product(named("pixels"), named("product")),
            transpose(named("product"), output.clone(), &[0, 3, 1, 2]),
        ]);
    } else {
        graph.nodes.push(product(input.clone(), output.clone()));
    }
    Some(name)
}

fn ints(name: &str, values: &[i64]) -> proto::Attribute {
    proto::Attribute { name: name.to_owned(), ints: values.to_vec(), kind: INTS, ..Default::default() }
}

/// A protobuf message with each field of bytes replaced or dropped. prost would lose the fields that kb does not know.
fn edited(mut message: &[u8], mut edit: impl FnMut(usize, &[u8]) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    const VARINT: usize = 0;
    const BYTES: usize = 2;
    let mut output = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let key = prost::decode_length_delimiter(&mut message).ok()?;
        let number = prost::decode_length_delimiter(&mut message).ok()?;
        let (number, bytes) = match key & 7 {
            VARINT => (number, Vec::new()),
            BYTES => match edit(key >> 3, message.split_off(..number)?) {
                Some(bytes) => (bytes.len(), bytes),
                None => continue,
            },
            _ => return None,
        };
        prost::encode_length_delimiter(key, &mut output).ok()?;
        prost::encode_length_delimiter(number, &mut output).ok()?;
        output.extend(bytes);
    }
    Some(output)
}
