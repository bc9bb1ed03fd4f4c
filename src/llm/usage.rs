//! How many tokens were used, and what they cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::workspace::Prices;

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

impl Usage {
    pub(super) fn cost(&self, prices: Prices) -> f64 {
        let uncached = self.input_tokens.saturating_sub(self.cached_tokens) as f64;
        let input = (uncached + CACHE_WRITE_SURCHARGE * self.cache_write_tokens as f64) * prices.input;
        let cached = self.cached_tokens as f64 * prices.cached_input.unwrap_or(prices.input);
        (input + cached + self.output_tokens as f64 * prices.output) / 1e6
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
        assert!((usage.cost(prices) - (4.0 + 0.4 + 5.0 + 10.0)).abs() < 1e-9);
    }
}
