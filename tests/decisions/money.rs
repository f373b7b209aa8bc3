//! Budgets, each worker's share of one, and prices.

use nightloop::model::budget::{Budget, Ledger, Spend};
use nightloop::model::usage::{Prices, Tokens, Usage};

use crate::events::usage;

const TWELVE_DOLLARS: Budget = Budget { usd: Some(12.0), tokens: None };
const EVERY_CLASS: Tokens =
    Tokens { input: 1_000_000, output: 2_000_000, cache_read: 4_000_000, cache_write: 8_000_000 };

#[test]
fn a_budget_is_reached_at_its_limit_though_prices_do_not_add_up_exactly() {
    let budget = Budget { usd: Some(1.0), tokens: Some(100) };
    let is_reached = |usd, tokens| budget.reached(Spend { usd, tokens }).is_some();
    assert!(!is_reached(0.9999, 99));
    assert!(is_reached([0.1; 10].iter().sum(), 0) && is_reached(1.5, 0));
    assert_eq!(budget.reached(Spend { usd: 0.0, tokens: 100 }).unwrap(), "100 tokens spent of 100");
    assert_eq!(Budget::default().reached(Spend { usd: 1e9, tokens: u64::MAX }), None);
}

#[test]
fn the_shares_of_all_workers_come_to_what_is_left_and_no_more() {
    let mut ledger = Ledger::default();
    assert_eq!([0, 1, 2].map(|worker| ledger.open(worker, 3, &TWELVE_DOLLARS)), [Some(4.0); 3]);

    ledger.close(0, &usage(Some(10), Some(1.0)));
    assert_eq!(ledger.open(0, 3, &TWELVE_DOLLARS), Some(3.0), "$1 is spent and $8 are set aside");

    ledger.close(0, &usage(Some(10), Some(5.0)));
    assert_eq!(ledger.open(0, 3, &TWELVE_DOLLARS), Some(0.0), "it overspent");
    assert_eq!(Ledger::default().open(0, 3, &Budget::default()), None);
}

#[test]
fn a_session_counts_while_it_runs_and_only_once_when_it_ends() {
    let mut ledger = Ledger::default();
    ledger.open(0, 2, &TWELVE_DOLLARS);
    ledger.update(0, usage(Some(10), Some(1.0)));
    ledger.update(0, usage(Some(20), Some(2.0)));
    assert_eq!(ledger.spent(), Spend { usd: 2.0, tokens: 20 });

    ledger.close(0, &usage(Some(30), Some(3.0)));

    assert_eq!(ledger.spent(), Spend { usd: 3.0, tokens: 30 });
}

#[test]
fn a_session_cut_off_before_it_gave_its_cost_is_not_free() {
    let spent = |sessions: &[Usage]| {
        let mut ledger = Ledger::default();
        for usage in sessions {
            ledger.open(0, 2, &TWELVE_DOLLARS);
            ledger.close(0, usage);
        }
        ledger.spent().usd
    };
    let paid = usage(Some(100), Some(3.0));
    assert_eq!(spent(&[usage(Some(1), None)]), 6.0, "with no price to go by, its whole share");
    assert_eq!(spent(&[usage(Some(100), Some(0.0)), usage(Some(1), None)]), 6.0, "nor is nothing a price");
    assert_eq!(spent(&[paid, usage(Some(50), None)]), 3.0 + 1.5, "at the run's price");
    assert_eq!(spent(&[paid, usage(Some(5000), None)]), 3.0 + 4.5, "and at most its share");
    assert_eq!(spent(&[usage(Some(0), None), usage(None, None)]), 0.0, "these never reached the model");
}

#[test]
fn every_class_of_token_counts() {
    assert_eq!((EVERY_CLASS.total(), EVERY_CLASS.plus(EVERY_CLASS).total()), (15_000_000, 30_000_000));
    assert_eq!(Tokens { input: u64::MAX, ..EVERY_CLASS }.total(), u64::MAX);
}

#[test]
fn prices_give_an_estimate_only_where_the_cli_gave_tokens_and_no_cost() {
    let prices = Prices { input: 3.0, output: 10.0, cache_read: Some(0.5), cache_write: None };
    let counted = Usage { tokens: Some(EVERY_CLASS), partial: true, ..Usage::default() };
    let cost_usd = Some(3.0 + 2.0 * 10.0 + 4.0 * 0.5 + 8.0 * 3.0);
    assert_eq!(counted.priced(Some(&prices)), Usage { cost_usd, estimated: true, ..counted });
    assert_eq!(counted.priced(None), counted);
    for usage in [usage(Some(5), Some(1.0)), usage(None, None)] {
        assert_eq!(usage.priced(Some(&prices)), usage);
    }
}
