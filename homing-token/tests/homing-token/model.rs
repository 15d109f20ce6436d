//! State counts are pinned: a drop means that a search has stopped reaching something.

use homing_token::Node;
use mutex_sim::trace::Step;
use mutex_sim::{Links, ModelCheck, Sometimes};

const CANCELLED_GRANT: Sometimes = Sometimes("a cancelled grant", Step::passes_grant_on);
const RECALL: Sometimes =
    Sometimes("a recall", |step| step.sent.iter().any(|sent| sent.message.kind == "recall"));

fn states(check: &ModelCheck) -> u64 {
    let report = check.run(Node::<4>::new).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(report.links, Links::Unordered);
    report.states
}

#[test]
fn three_nodes_that_each_ask_twice_with_cancels_and_requeues() {
    let mut check = ModelCheck::new(3);
    (check.requests, check.cancels, check.requeues) = (2, 2, 2);
    check.sometimes = vec![RECALL, CANCELLED_GRANT];
    insta::assert_snapshot!(states(&check), @"212956");
}

#[test]
fn four_nodes_with_a_cancel_and_two_requeues() {
    let mut check = ModelCheck::new(4);
    (check.cancels, check.requeues) = (1, 2);
    check.sometimes = vec![RECALL, CANCELLED_GRANT];
    insta::assert_snapshot!(states(&check), @"52644");
}
