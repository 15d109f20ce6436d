//! When the lowest member of an open view introduces a change of roster, and when it must not.

use super::samples::*;
use crate::membership::Membership;
use crate::membership::changes::Changes;
use crate::membership::health::HealthReport;
use crate::membership::message::NodeState;
use crate::roster::Edit;
use crate::{Epoch, Members, Note, RosterChange, RosterChangeError};

fn round_of_three(node: &mut Membership, millis: u64) {
    round(node, millis, &[(B, member()), (C, member())]);
}

fn mark(node: &Membership) -> Option<Epoch> {
    node.roster().version().pending
}

#[test]
fn a_pending_change_is_introduced_again_only_from_a_later_view() {
    for (theirs, after, promised) in [(4, 5, 6), (5, 5, 5), (9, 9, 5)] {
        let mut node = running(membership());
        node.on_roster(&roster().with_pending(Epoch(theirs), Edit::Remove(D)));
        round_of_three(&mut node, 1100);
        assert_eq!((mark(&node), node.promises.epoch()), (Some(Epoch(after)), Epoch(promised)));
    }
}

#[test]
fn no_change_is_introduced_from_a_view_that_is_no_longer_the_best() {
    let mut node = running(membership());
    node.on_roster(&roster().with_pending(Epoch(4), Edit::Remove(D)));
    round(&mut node, 1100, &[(B, member()), (C, NodeState { is_available: false, ..member() })]);
    assert_eq!(mark(&node), Some(Epoch(4)));
}

#[test]
fn a_node_gives_the_others_a_lease_to_make_its_own_removal() {
    let mut node = running(membership());
    node.on_roster(&roster().with_pending(Epoch(4), Edit::Remove(A)));
    node.on_decided(node.roster().version());
    node.review();
    node.stored(Epoch(5)).unwrap();
    let is_introduced_again = |&now: &u64| {
        round_of_three(&mut node, now);
        mark(&node) == Some(Epoch(5))
    };
    assert_eq!((1100..4000).step_by(100).find(is_introduced_again), Some(3200));
}

#[test]
fn a_new_node_that_is_sick_or_has_a_twin_gets_no_vote() {
    let without = roster().with_pending(Epoch(1), Edit::Remove(D)).successor();
    let joining = without.with_pending(Epoch(2), Edit::Add(D, "e".into())).successor();
    let well = NodeState { view_sizes: member().view_sizes, ..state(OLD, 0) };
    let health = HealthReport { has_slow_disk: true, ..well.health };
    let gets_vote = |state| {
        let mut node = running(membership());
        node.on_roster(&joining);
        round(&mut node, 1100, &[(D, state), (B, member()), (C, member())]);
        node.roster().pending() == Some(&Edit::GiveVote(D))
    };
    let states = [well, NodeState { health, ..well }, NodeState { twins: set(&[D]), ..well }];
    assert_eq!(states.map(gets_vote), [true, false, false]);
}

#[test]
fn a_change_is_refused_if_the_algorithm_could_not_run_in_a_bare_majority() {
    let result = |change| {
        let mut node = running(Membership { changes: Changes::new(Some(3..=5)), ..membership() });
        round_of_three(&mut node, 1100);
        node.request_change(change)
    };
    assert_eq!(result(RosterChange::Add("e".into())), Ok(()));
    let too_small = RosterChangeError::Algorithm { size: 2 };
    assert_eq!(result(RosterChange::Remove("d".into())), Err(too_small));
}

#[test]
fn a_removed_node_says_so_once_and_keeps_its_old_roster() {
    let mut node = running(membership());
    for _ in 0..2 {
        node.on_roster(&roster().with_pending(Epoch(5), Edit::Remove(A)).successor());
        assert_eq!((count_notes(&node, Note::Removed), node.lease()), (1, None));
    }
    assert_eq!(node.roster().ids(), Members::all(4));
}
