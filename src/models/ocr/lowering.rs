//! Making the recogniser read lines that are 32 pixels high, which takes under half of the time that 48 take.
//!
//! It was trained at both heights. Only the export fixes one: in the input's shape, and in the pooling that folds
//! the last rows of features into one.

use prost::Message;

use crate::models::onnx::{Element, proto};

pub const HEIGHT: u32 = 32;
const INPUT: &str = "x";

/// Numbers of fields in `onnx.proto`.
const MODEL_GRAPH: usize = 7;
const GRAPH_NODE: usize = 1;
const GRAPH_INPUT: usize = 11;
const GRAPH_INFERRED_SHAPE: usize = 13;

/// Nothing, if the model has no such pooling.
pub fn lowered(model: &[u8]) -> Option<Vec<u8>> {
    let mut poolings = 0;
    let mut lower = |field, bytes: &[u8]| match field {
        GRAPH_NODE if let Some(node) = lowered_pooling(bytes) => {
            poolings += 1;
            Some(node.encode_to_vec())
        }
        GRAPH_INPUT if proto::Value::decode(bytes).is_ok_and(|input| input.name == INPUT) => {
            let axes = ["batch", "channels", "height", "width"];
            Some(proto::Value::new(INPUT, Element::Float, &axes).encode_to_vec())
        }
        GRAPH_INFERRED_SHAPE => None,
        _ => Some(bytes.to_vec()),
    };
    let model = edited(model, |field, bytes| match field {
        MODEL_GRAPH => edited(bytes, &mut lower),
        _ => Some(bytes.to_vec()),
    });
    model.filter(|_| poolings == 1)
}

fn lowered_pooling(node: &[u8]) -> Option<proto::Node> {
    let mut node = proto::Node::decode(node).ok().filter(|node| node.operator == "AveragePool")?;
    node.attributes.retain(|attribute| ["kernel_shape", "strides"].contains(&&*attribute.name));
    let folds_three_rows = node.attributes.iter().filter(|attribute| attribute.ints == [3, 2]).count() == 2;
    node.attributes.iter_mut().for_each(|attribute| attribute.ints = vec![2, 2]);
    folds_three_rows.then_some(node)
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
