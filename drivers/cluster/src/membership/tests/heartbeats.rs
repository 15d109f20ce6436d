//! What a node concludes from heartbeats, their answers and their absence.

use alloc::vec::Vec;

use mutex_core::NodeId;

use super::samples::*;
use crate::calls::Keeper;
use crate::membership::Membership;
use crate::membership::health::HealthReport;
use crate::membership::message::{Contact, Content, Heartbeat, NodeState};
use crate::roster::{Edit, Version};
use crate::{Blocked, Epoch, LeftOut, Members};

fn health(node: &Membership) -> HealthReport {
    node.health.report(node.now, None, Members::NONE)
}

#[test]
fn a_fault_of_a_link_is_a_strike_only_if_it_holds_up_a_view() {
    let earns_probation = |mut node: Membership, peer, fault: fn(&mut Membership, NodeId)| {
        for now in [1000, 2000, 3000] {
            node.read_clock(at(now));
            fault(&mut node, peer);
        }
        assert_eq!(health(&node).troubled, set(&[peer]));
        health(&node).unreliable.contains(peer)
    };
    assert!(earns_probation(running(membership()), B, Membership::messages_lost));
    assert!(earns_probation(promised(membership()), B, Membership::link_lost));
    assert!(!earns_probation(running(membership()), B, Membership::link_lost));
    assert!(!earns_probation(running(membership()), D, Membership::messages_lost));
}

#[test]
fn a_gap_in_one_processs_heartbeats_is_trouble() {
    let is_trouble = |next| {
        let mut node = membership();
        for state in [state(OLD, 1), next] {
            hear(&mut node, B, Content::Heartbeat(heartbeat(state).into()));
        }
        health(&node).troubled.contains(B)
    };
    let next = [state(OLD, 1), state(OLD, 2), state(OLD, 3), state(NEW, 3)];
    assert_eq!(next.map(is_trouble), [false, false, true, false]);
}

/// The id of a removed node is given out again, and that node may still run.
#[test]
fn two_processes_with_one_id_are_twins_only_under_one_generation_of_the_roster() {
    let finds_twin = |generation| {
        let mut node = membership();
        node.on_roster(&roster().with_pending(Epoch(1), Edit::Remove(D)).successor());
        let state = NodeState { roster: Version { generation, pending: None }, ..state(OLD, 1) };
        let contacts = [Contact { node: A, incarnation: NEW, ran_after: Some(OLD) }].into();
        hear(&mut node, B, Content::Heartbeat(Heartbeat { contacts, ..heartbeat(state) }.into()));
        node.peers.twins(node.now).contains(A)
    };
    assert_eq!([0, 1, 3].map(finds_twin), [false, true, false]);
}

#[test]
fn a_members_goodbye_brings_the_next_view_at_once() {
    let mut node = running(membership());
    round(&mut node, 1100, &[(B, member()), (C, member()), (D, state(OLD, 0))]);
    assert_eq!(node.promises.epoch(), Epoch(5));
    hear(&mut node, C, Content::Goodbye(OLD));
    assert_eq!((node.promises.epoch(), node.promises.members()), (Epoch(6), set(&[A, B, D])));
}

#[test]
fn a_keeper_has_answered_only_if_that_process_answered_a_later_heartbeat() {
    let node = running(membership());
    let has_answered =
        |(incarnation, since)| node.has_answered_since(Keeper { node: B, incarnation }, at(since));
    assert_eq!([(OLD, 999), (OLD, 1000), (NEW, 999)].map(has_answered), [true, false, false]);
}

#[test]
fn peers_hear_at_once_of_the_first_failure_of_a_write_and_not_of_each() {
    let mut node = membership();
    node.read_clock(at(1000));
    hear(&mut node, B, Content::Propose(proposal(5, [OLD; 3])));
    let beats = [(); 2].map(|()| {
        node.store_failed();
        node.beats
    });
    assert_eq!((beats, node.peers.state(A).unwrap().is_available), ([1, 1], false));
}

#[test]
fn a_node_whose_lease_ended_early_is_not_said_to_be_starting() {
    let mut node = running(membership());
    node.on_missed(Epoch(6));
    assert_eq!((node.lease(), node.obstacle()), (None, Some(Blocked::NoLease)));
}

#[test]
fn a_node_that_answers_is_left_out_for_a_reason_of_its_own() {
    let leaving = roster().with_pending(Epoch(1), Edit::Remove(D));
    let joining = leaving.successor().with_pending(Epoch(2), Edit::Add(D, "e".into())).successor();
    for (roster, state, why) in [
        (roster(), NodeState { is_available: false, ..state(OLD, 0) }, LeftOut::Unavailable),
        (roster(), NodeState { reaches: set(&[A, B, D]), ..state(OLD, 0) }, LeftOut::BrokenLink),
        (leaving, state(OLD, 0), LeftOut::Leaving),
        (joining, state(OLD, 0), LeftOut::Joining),
    ] {
        let mut node = running(membership());
        node.on_roster(&roster);
        round(&mut node, 1100, &[(B, member()), (C, member()), (D, state)]);
        assert_eq!(Vec::from_iter(node.left_out()), [(D, why)]);
    }
}
