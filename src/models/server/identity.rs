//! Which model a server has. It says only a name, which can be given to another model at any time.

use serde::{Deserialize, Serialize};

use crate::models::LEAST_COSINE_OF_SAME_MODEL;
use crate::workspace::Prefixes;

/// A model's vector for this text tells it from others. Indexes record that vector, so the text must never change.
pub const PROBE: &str = "Which model reads this sentence, and how does it place 1,240 in 上海?";

/// What an index keeps of the served model that made its vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub(super) prefixes: Prefixes,
    /// The probe's vector, as a signed byte for each number, in hexadecimal.
    probe: String,
}

impl Identity {
    pub(super) fn new(prefixes: Prefixes, probe: &[f32]) -> Self {
        let largest = probe.iter().map(|part| part.abs()).fold(0.0, f32::max);
        let byte = |part: &f32| format!("{:02x}", (part / largest * f32::from(i8::MAX)).round() as i8);
        Self { prefixes, probe: probe.iter().map(byte).collect() }
    }

    /// Whether the two would give a passage the same vector.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.prefixes.passage == other.prefixes.passage && is_same_direction(&self.probe(), &other.probe())
    }

    pub(super) fn probe(&self) -> Vec<f32> {
        let byte = |at: usize| u8::from_str_radix(self.probe.get(at..at + 2)?, 16).ok();
        (0..).step_by(2).map_while(byte).map(|byte| f32::from(byte.cast_signed())).collect()
    }
}

pub fn is_same_direction(one: &[f32], other: &[f32]) -> bool {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let cosine = dot(one, other) / (dot(one, one) * dot(other, other)).sqrt();
    one.len() == other.len() && cosine >= LEAST_COSINE_OF_SAME_MODEL
}
