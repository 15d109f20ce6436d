//! Which view a node prefers, given what everyone has said of themselves.

use mutex_core::NodeId;

use super::samples::*;
use crate::membership::message::{NodeState, Phase};
use crate::membership::peers::Peers;
use crate::membership::policy::{Policy, choose_home};
use crate::{Epoch, LeftOut, Members};

/// The states of `A` to `D`, all well and in no view until `change` says otherwise.
fn peers(change: impl FnOnce(&mut [NodeState; 4])) -> Peers {
    let (mut peers, mut states) = (Peers::new(&config()), [state(OLD, 1); 4]);
    change(&mut states);
    [A, B, C, D].into_iter().zip(states).for_each(|(node, state)| peers.record(at(0), node, state));
    peers
}

fn policy(change: impl FnOnce(&mut [NodeState; 4])) -> Policy {
    let mut policy = Policy::new(&config());
    policy.reconsider(at(0), Members::all(4), roster().quorum(), &peers(change));
    policy
}

/// Which end of a broken link between `A` and `D` is left out.
fn left_out(change: impl FnOnce(&mut [NodeState; 4])) -> Members {
    let policy = policy(|states| {
        change(states);
        states[0].reaches = set(&[A, B, C]);
    });
    Members::all(4) - policy.best().unwrap()
}

fn in_view(epoch: u64, members: &[NodeId]) -> NodeState {
    NodeState { promised: Epoch(epoch), members: set(members), ..member() }
}

#[test]
fn of_two_majorities_the_one_with_a_holder_is_best_and_else_the_one_with_lower_ids() {
    assert_eq!(left_out(|_| {}), set(&[D]));
    assert_eq!(left_out(|states| states[0].holds_locks = true), set(&[D]));
    assert_eq!(left_out(|states| states[3].holds_locks = true), set(&[A]));
}

#[test]
fn the_latest_view_that_anyone_is_in_is_kept() {
    for knows in 1..4 {
        let only_one_knows = |states: &mut [NodeState; 4]| {
            *states = [in_view(5, &[A, B, C]); 4];
            states[knows] = in_view(6, &[B, C, D]);
        };
        assert_eq!(left_out(only_one_knows), set(&[A]));
    }
    let restarted = NodeState { promised: Epoch(9), phase: Phase::Outside, ..state(OLD, 1) };
    let view = in_view(6, &[B, C, D]);
    assert_eq!(left_out(|states| *states = [restarted, view, restarted, view]), set(&[A]));
}

#[test]
fn a_sick_node_is_done_without_at_once_and_one_that_may_return_after_a_while() {
    let when = |policy: &Policy| {
        [0, 199, 200].map(|now| policy.does_without(at(now), D, roster().quorum()))
    };
    let sick = policy(|states| states[3].health.has_slow_disk = true);
    assert_eq!((when(&sick), sick.on_probation()), ([true; 3], set(&[D])));
    let away = policy(|states| states[3].is_available = false);
    assert_eq!((when(&away), away.on_probation()), ([false, false, true], Members::NONE));
    assert_eq!(when(&policy(|_| {})), [false; 3]);
}

#[test]
fn a_node_can_be_spared_only_if_a_healthy_majority_remains() {
    let can_spare_b = |slow_disks: usize| {
        let policy = policy(|states| {
            states.iter_mut().rev().take(slow_disks).for_each(|s| s.health.has_slow_disk = true)
        });
        policy.can_spare(B, roster().quorum())
    };
    assert_eq!([0, 1, 2].map(can_spare_b), [true, false, false]);
}

#[test]
fn a_bad_link_is_blamed_on_the_end_that_has_other_trouble() {
    let policy = policy(|states| {
        states[1].health.unreliable = set(&[C]);
        states[3].health.troubled = set(&[B]);
    });
    assert_eq!([B, C].map(|node| policy.sick().reason(node)), [Some(LeftOut::Unreliable), None]);
}

#[test]
fn a_node_is_passed_over_as_the_home_only_if_most_of_the_others_find_it_slow() {
    let home = |size, complaints: usize| {
        let peers = peers(|states| {
            states[1..=complaints].iter_mut().for_each(|state| state.health.slow = set(&[A]))
        });
        choose_home(Members::all(size), &peers).unwrap()
    };
    assert_eq!([home(3, 1), home(3, 2), home(4, 1), home(4, 2)], [A, B, A, B]);
}
