//! How many tokens were used, and what they cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Anthropic charges this much more for input that it writes to the five-minute cache.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

/// The tokens of one or more calls to a language model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: usize,
    /// The part of the input that the provider read from its cache.
    pub cached_tokens: usize,
    /// The part of the input that the provider wrote to its cache at a surcharge.
    pub cache_write_tokens: usize,
    /// All output, reasoning included.
    pub output_tokens: usize,
    /// The server reported no counts, so some of these are kb's estimate.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens += other.input_tokens;
        self.cached_tokens += other.cached_tokens;
        self.cache_write_tokens += other.cache_write_tokens;
        self.output_tokens += other.output_tokens;
        self.estimated |= other.estimated;
    }
}

/// What a million tokens cost, in the user's currency.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    /// Input that is not cached.
    pub input: f64,
    /// Input read from the provider's cache; as `input` if not given.
    pub cached_input: Option<f64>,
    /// Output, reasoning included.
    pub output: f64,
}

impl Prices {
    pub(super) fn of(&self, usage: &Usage) -> f64 {
        let uncached = usage.input_tokens.saturating_sub(usage.cached_tokens) as f64;
        let input = (uncached + CACHE_WRITE_SURCHARGE * usage.cache_write_tokens as f64) * self.input;
        let cached = usage.cached_tokens as f64 * self.cached_input.unwrap_or(self.input);
        (input + cached + usage.output_tokens as f64 * self.output) / 1e6
    }
}

/// A count that a server reported. Absurd ones are capped, so that sums cannot overflow.
pub(super) fn count(value: &serde_json::Value) -> Option<usize> {
    value.as_u64().map(|count| count.min(1 << 30) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_token_has_its_own_price() {
        let prices = Prices { input: 4.0, cached_input: Some(0.4), output: 20.0 };
        let usage = Usage {
            input_tokens: 3_000_000,
            cached_tokens: 1_000_000,
            cache_write_tokens: 1_000_000,
            output_tokens: 500_000,
            estimated: false,
        };
        assert!((prices.of(&usage) - (4.0 + 0.4 + 5.0 + 10.0)).abs() < 1e-9);
    }
}
