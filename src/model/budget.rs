//! Limits on spend, and how much of them is left.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::usage::Usage;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Budget {
    pub usd: Option<f64>,
    pub tokens: Option<u64>,
}

/// What is known to have been spent: every class of token, and estimated cost too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub usd: f64,
    pub tokens: u64,
}

impl Spend {
    pub fn plus(self, usage: &Usage) -> Self {
        Self {
            usd: self.usd + usage.cost_usd.unwrap_or(0.0),
            tokens: self.tokens.saturating_add(usage.tokens.map_or(0, |tokens| tokens.total())),
        }
    }
}

impl Budget {
    /// Says which limit `spent` has reached, if any.
    pub fn reached(&self, spent: Spend) -> Option<String> {
        // Sums of prices are not exact, and a hair under the limit must not buy another session.
        let usd = self
            .usd
            .filter(|limit| spent.usd >= limit - 1e-9)
            .map(|limit| format!("${:.4} counted against ${limit}", spent.usd));
        usd.or_else(|| {
            self.tokens
                .filter(|&limit| spent.tokens >= limit)
                .map(|limit| format!("{} tokens spent of {limit}", spent.tokens))
        })
    }
}

/// A run's spend, with that of sessions still under way.
#[derive(Debug, Default)]
pub struct Ledger {
    ended: Spend,
    /// By worker: usage so far, and the dollars set aside for it.
    live: HashMap<usize, (Usage, f64)>,
}

impl Ledger {
    /// Starts a session's account, and returns its share of the dollars left. The shares of all
    /// `workers` never come to more than the budget, which is how a CLI that reports its cost only
    /// at the end is held to it.
    pub fn open(&mut self, worker: usize, workers: usize, budget: &Budget) -> Option<f64> {
        let set_aside: f64 = self.live.values().map(|(_, share)| share).sum();
        let free_workers = u32::try_from(workers.saturating_sub(self.live.len()).max(1)).unwrap_or(u32::MAX);
        let share = budget.usd.map(|usd| (usd - self.ended.usd - set_aside).max(0.0) / f64::from(free_workers));
        self.live.insert(worker, (Usage::default(), share.unwrap_or(0.0)));
        share
    }

    pub fn update(&mut self, worker: usize, usage: Usage) {
        self.live.entry(worker).or_default().0 = usage;
    }

    /// A session that used tokens and was cut off before it gave their cost is not free. It is counted
    /// at the run's price a token so far or, if there is none yet, at the `most` that it was allowed.
    pub fn assumed_cost(&self, usage: &Usage, most: f64) -> Option<f64> {
        let tokens =
            usage.tokens.map(|tokens| tokens.total()).filter(|&tokens| tokens > 0 && usage.cost_usd.is_none())?;
        let at_the_runs_price = self.ended.usd * tokens as f64 / self.ended.tokens as f64;
        Some(if self.ended.usd > 0.0 { at_the_runs_price.min(most) } else { most })
    }

    pub fn close(&mut self, worker: usize, usage: &Usage) {
        let share = self.live.remove(&worker).map_or(0.0, |(_, share)| share);
        self.ended.usd += self.assumed_cost(usage, share).unwrap_or(0.0);
        self.ended = self.ended.plus(usage);
    }

    pub fn spent(&self) -> Spend {
        self.live.values().fold(self.ended, |spent, (usage, _)| spent.plus(usage))
    }
}
