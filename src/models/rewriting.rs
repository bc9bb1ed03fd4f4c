//! Quicker forms of the graphs that kb writes.
//!
//! They are made as a model loads, since a fingerprint names the stored graph, and another would cost every index its
//! vectors. They round differently, as another processor does.

use std::path::Path;

use prost::Message;

use super::onnx::proto::{Attribute, Graph, Model, Node, Tensor};
use super::onnx::{Element, GRAPH_NAME};

/// A graph that kb wrote keeps its weights elsewhere, and is far smaller than this.
const LARGEST_OWN_GRAPH: u64 = 1 << 20;
const RESIDUAL_NORM: &str = "SkipLayerNormalization";

/// Nothing for a publisher's own graph, which has fields that kb would lose.
pub fn quicker(graph: &Path) -> Option<Vec<u8>> {
    graph.metadata().ok().filter(|file| file.len() <= LARGEST_OWN_GRAPH)?;
    let mut model = Model::decode(&*std::fs::read(graph).ok()?).ok()?;
    let graph = model.graph.as_mut().filter(|graph| graph.name == GRAPH_NAME)?;
    keep_first_token_in_last_layer(graph);
    graph.nodes = std::mem::take(&mut graph.nodes).into_iter().flat_map(unfused).collect();
    Some(model.encode_to_vec())
}

/// The fused operator is a scalar loop, seven times slower than these two. With `Add`, the runtime would fuse them again.
fn unfused(node: Node) -> Vec<Node> {
    let ([input, skip, scale, shift], RESIDUAL_NORM) = (&node.inputs[..], &*node.operator) else {
        return vec![node];
    };
    let sum = format!("{input}+{skip}");
    let norm = standard("LayerNormalization", &[&sum, scale, shift], node.outputs);
    vec![standard("Sum", &[input, skip], vec![sum]), Node { attributes: node.attributes, ..norm }]
}

/// A BERT classifier reads only the first token, so in the last layer the others need only their keys and values.
fn keep_first_token_in_last_layer(graph: &mut Graph) -> Option<()> {
    let nodes = &mut graph.nodes;
    let attention = nodes.iter().rposition(|node| node.operator == "MultiHeadAttention")?;
    let is_first_token = |node: &Node| {
        node.operator == "Gather" && matches!(node.attributes[..], [Attribute { int: Some(1), .. }])
    };
    let [queries, _keys, _values] = &nodes[attention].inputs[..] else { return None };
    let projection = nodes.iter().position(|node| node.outputs.contains(queries))?;
    let residual = attention + nodes[attention..].iter().position(|node| node.operator == RESIDUAL_NORM)?;
    let layer_input = nodes[projection].inputs.first()?.clone();
    if !nodes[residual..].iter().any(is_first_token) || nodes[residual].inputs.get(1) != Some(&layer_input) {
        return None;
    }
    let [zero, one, first_token] = ["zero", "one", "first_token"].map(str::to_owned);
    nodes[projection].inputs[0].clone_from(&first_token);
    nodes[residual].inputs[1].clone_from(&first_token);
    nodes.insert(projection, standard("Slice", &[&layer_input, &zero, &one, &one], vec![first_token]));
    graph.initializers.extend([(zero, 0), (one, 1)].map(|(name, value)| Tensor {
        name,
        dims: vec![1],
        data_type: Element::Int64 as i32,
        int64_data: vec![value],
        ..Tensor::default()
    }));
    Some(())
}

fn standard(operator: &str, inputs: &[&String], outputs: Vec<String>) -> Node {
    let inputs = inputs.iter().map(|&input| input.clone()).collect();
    Node { inputs, outputs, operator: operator.to_owned(), ..Node::default() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::checkpoint::GRAPH;
    use crate::models::transformer::{Transformer, Worker};
    use crate::models::{LEAST_COSINE_OF_SAME_MODEL, ModelName, Models};
    use crate::notice::Notifier;
    use crate::store::dot;
    use crate::workspace::UserConfig;

    const MOST_LOGIT_SHIFT: f32 = 0.3;
    const QUESTION: &str = "How long do I have to ask for a refund?";
    const PASSAGES: [&str; 4] = [
        "Refunds are granted within 14 days of purchase. After that, write to billing, who may offer a credit.",
        "Invoices are due in March.",
        "fn drain(pool: &mut Pool) { pool.idle.clear() }",
        "退款须在购买后十四天内申请。",
    ];

    fn models() -> Models {
        Models::new(&UserConfig::default(), Notifier::new(drop))
    }

    #[test]
    fn a_reranker_drops_the_other_tokens_and_keeps_its_logits() {
        let prepared = models().cache.prepare(&ModelName::default_reranker()).unwrap();
        let rewritten = quicker(&prepared.folder.join(GRAPH)).unwrap();
        let nodes = Model::decode(&*rewritten).unwrap().graph.unwrap().nodes;
        let count = |operator: &str| nodes.iter().filter(|node| node.operator == operator).count();
        // The first slice is of the positions.
        assert_eq!((count("Slice"), count(RESIDUAL_NORM)), (2, 0));

        let [stored, rewritten] = [None, Some(rewritten)].map(|graph| {
            let model = Transformer::with_graph(prepared.clone(), graph, models().runtime.load().unwrap(), 1);
            model.unwrap().read_pairs(&PASSAGES.map(|passage| (QUESTION, passage))).unwrap()
        });
        for (stored, rewritten) in stored.iter().zip(&rewritten) {
            let (stored, rewritten) = (stored.logits[0], rewritten.logits[0]);
            assert!((stored - rewritten).abs() < MOST_LOGIT_SHIFT, "{stored} became {rewritten}");
        }
    }

    #[test]
    fn an_embedder_still_gives_the_vectors_that_indexes_hold() {
        let prepared = models().cache.prepare(&ModelName::english()).unwrap();
        let [stored, rewritten] = [None, quicker(&prepared.folder.join(GRAPH))].map(|graph| {
            let model = Transformer::with_graph(prepared.clone(), graph, models().runtime.load().unwrap(), 1);
            let mean_token = |worker: &mut Worker, text: &&str| {
                let outputs = worker.run(&worker.tokenizer.encode(text, prepared.card.max_tokens)?)?;
                let (shape, tokens) = outputs[0].try_extract_tensor::<f32>()?;
                let width = shape[2] as usize;
                Ok((0..width).map(|at| tokens.iter().skip(at).step_by(width).sum()).collect::<Vec<f32>>())
            };
            model.unwrap().map(&PASSAGES, PASSAGES, mean_token).unwrap()
        });
        for (stored, rewritten) in stored.iter().zip(&rewritten) {
            let cosine = dot(stored, rewritten) / (dot(stored, stored) * dot(rewritten, rewritten)).sqrt();
            assert!(cosine >= LEAST_COSINE_OF_SAME_MODEL, "{cosine}");
        }
    }
}
