//! What a session consumed, as its CLI reported it. What was not reported is absent, never zero.

use serde::{Deserialize, Serialize};

/// Four classes that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Usage {
    pub tokens: Option<Tokens>,
    pub cost_usd: Option<f64>,
    /// The cost is worked out from the config's `prices`.
    pub estimated: bool,
    /// The session was cut off, and this is what it had reported until then.
    pub partial: bool,
}

impl Tokens {
    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_read, self.cache_write].into_iter().fold(0, u64::saturating_add)
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

/// Dollars for a million tokens. Cached tokens with no price of their own cost as much as input.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Prices {
    /// In the order of the classes in [`Tokens`].
    pub fn each(&self) -> [f64; 4] {
        [self.input, self.output, self.cache_read.unwrap_or(self.input), self.cache_write.unwrap_or(self.input)]
    }
}

impl Usage {
    pub fn cost_in_words(&self) -> Option<String> {
        self.cost_usd.map(|cost| format!("${cost:.4}{}", if self.estimated { " (estimate)" } else { "" }))
    }

    /// With a cost estimated from `prices`, if the CLI reported none.
    pub fn priced(self, prices: Option<&Prices>) -> Self {
        let (Some(prices), Some(Tokens { input, output, cache_read, cache_write }), None) =
            (prices, self.tokens, self.cost_usd)
        else {
            return self;
        };
        let cost: f64 = [input, output, cache_read, cache_write]
            .into_iter()
            .zip(prices.each())
            .map(|(count, price)| count as f64 * price)
            .sum();
        Self { cost_usd: Some(cost / 1e6), estimated: true, ..self }
    }
}
