//! Obsidian's canvases, which are JSON Canvas files: each card as a note of its own, and then the labelled arrows.

use serde::Deserialize;
use serde_json::Value;

use super::{Extraction, broken};
use crate::source::{FileType, Label, Skip};
use crate::text::single_spaced;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Canvas {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    #[serde(alias = "label", alias = "url", alias = "file")]
    text: String,
    subpath: String,
    x: f64,
    y: f64,
    width: f64,
    height: f64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Edge {
    from_node: String,
    to_node: String,
    label: String,
}

pub fn cards(json: &str) -> Result<Extraction, Skip> {
    let read = || {
        let mut canvas: Value = serde_json::from_str(json)?;
        let lists = canvas.as_object_mut().into_iter().flat_map(|canvas| canvas.values_mut());
        // Plug-ins write null for what a card or an arrow lacks.
        let items = lists.filter_map(Value::as_array_mut).flatten().filter_map(Value::as_object_mut);
        items.for_each(|item| item.retain(|_, value| !value.is_null()));
        serde_json::from_value(canvas)
    };
    let Canvas { mut nodes, edges } = read().map_err(|error| broken("a canvas", error))?;
    nodes.sort_by(|a, b| a.y.total_cmp(&b.y).then(a.x.total_cmp(&b.x)));
    let (groups, cards): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| node.kind == "group");
    let group_of = |card: &Node| {
        let around = groups.iter().enumerate().filter(|(_, group)| group.holds(card));
        around.min_by(|(_, a), (_, b)| a.width.total_cmp(&b.width)).map(|(at, _)| at)
    };
    let mut cards: Vec<_> = cards.into_iter().map(|card| (group_of(card), card)).collect();
    cards.sort_by_key(|(group, _)| *group);

    let mut extraction = Extraction::default();
    let mut add = |group: &str, text: String| {
        if !text.trim().is_empty() {
            extraction.enclose(Label::Card(single_spaced(group)), FileType::Markdown, text.into());
        }
    };
    cards.iter().for_each(|(group, card)| add(group.map_or("", |at| &groups[at].text), card.markdown()));
    let is_empty = |at: &usize| cards.iter().all(|(group, _)| *group != Some(*at));
    (0..groups.len()).filter(is_empty).for_each(|at| add("", groups[at].text.clone()));
    let name = |id: &str| nodes.iter().find(|node| node.id == id).map(Node::name).unwrap_or_default();
    let arrow = |edge: &Edge| {
        format!("- {} → {} → {}\n", name(&edge.from_node), single_spaced(&edge.label), name(&edge.to_node))
    };
    add("", edges.iter().filter(|edge| !edge.label.is_empty()).map(arrow).collect());
    Ok(extraction)
}

impl Node {
    fn holds(&self, card: &Self) -> bool {
        (self.x..=self.x + self.width).contains(&(card.x + card.width / 2.0))
            && (self.y..=self.y + self.height).contains(&(card.y + card.height / 2.0))
    }

    fn markdown(&self) -> String {
        if self.kind == "file" { format!("[[{}{}]]", self.text, self.subpath) } else { self.text.clone() }
    }

    /// Its first line.
    fn name(&self) -> String {
        self.text.trim_start_matches(['#', ' ', '\n']).lines().next().map(single_spaced).unwrap_or_default()
    }
}
