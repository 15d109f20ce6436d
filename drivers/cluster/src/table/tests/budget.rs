//! The bound on the memory of idle locks.

use super::*;
use crate::table::budget::Level::{Full, Over, Within};
use crate::table::budget::MemoryBudget;
use crate::table::message::ShareMessage;

#[test]
fn a_budget_is_tight_at_half_asks_for_a_view_when_spent_and_refuses_at_twice_its_size() {
    let mut budget = MemoryBudget::new(200);
    let steps = [(); 5].map(|()| (budget.take(100), budget.is_tight()));
    assert_eq!(steps, [(Within, false), (Within, true), (Over, true), (Over, true), (Full, true)]);
    budget.give_back(100);
    budget.exempt(101);
    assert_eq!(budget.take(100), Within);
}

/// If it did, each question could bring several more, and the messages would never end.
#[test]
fn a_question_about_an_unknown_lock_starts_no_search_for_locks_to_forget() {
    let limits = Limits { idle_bytes: 1, ..Limits::default() };
    let mut alone = Alone::with(limits, &homing_token::Node::<2>::new(NodeId(0), 2).unwrap());
    alone.report(HoldReport::Holding { name: lock(), mode: Mode::Shared }).unwrap();
    let mut alone = alone.run();
    alone.request("own", Mode::Exclusive).unwrap();
    let (unknown, mut sent) = (Name::new("unknown").unwrap(), 0);
    for id in 0..10 {
        let reclaim = Inquiry::Share(ShareMessage::Reclaim { id, waits_at: None });
        let out = &mut |output| sent += usize::from(matches!(output, Output::Send { .. }));
        let outbox = &mut Outbox { links: &mut alone.links, out };
        alone.table.on_inquiry(PEER, &unknown, reclaim, outbox).unwrap();
    }
    assert_eq!(sent, 10);
}
