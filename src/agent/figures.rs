//! The figures in a CLI's events. One that is missing or cannot be right is unknown, and never zero.

use serde_json::Value;

/// Far above any session's cost, and low enough that every sum is finite.
const MAX_USD: f64 = 1e9;

/// The counts at these JSON pointers. A class that is left out beside others was not used.
pub fn counts<const N: usize>(usage: &Value, pointers: [&str; N]) -> Option<[u64; N]> {
    let found = pointers.map(|pointer| usage.pointer(pointer)?.as_u64());
    found.iter().any(Option::is_some).then(|| found.map(Option::unwrap_or_default))
}

pub fn dollars(cost: &Value) -> Option<f64> {
    cost.as_f64().filter(|usd| (0.0..MAX_USD).contains(usd))
}
