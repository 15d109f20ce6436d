//! What a node may promise, and which acknowledgements may support a lease.

use alloc::vec;

use super::samples::*;
use crate::membership::Effect;
use crate::membership::learning::Learning;
use crate::membership::lease::{GivenAcks, Lease};
use crate::membership::message::{Ack, Content, Message, Proposal};
use crate::membership::promises::Promises;
use crate::roster::Version;
use crate::{Boot, Epoch};

#[test]
fn even_a_forced_view_must_be_later_of_a_majority_of_this_roster_and_with_this_process() {
    let promised = |now, proposals: &[Proposal]| {
        let mut node = membership();
        node.read_clock(at(now));
        for content in proposals.iter().cloned().map(Content::Propose) {
            node.receive(B, Message { since: 0, missed: Epoch::ZERO, content }).unwrap();
        }
        node.effects.iter().filter(|effect| matches!(effect, Effect::Promised(..))).count()
    };
    let good = || proposal(5, [OLD; 3]);
    assert_eq!(promised(999, &[good()]), 0, "an earlier run's acknowledgements may still count");
    assert_eq!(promised(1000, &[good(), good(), proposal(4, [OLD; 3])]), 1);
    for bad in [
        proposal(5, [NEW, OLD, OLD]),
        Proposal { members: set(&[A, B]), incarnations: vec![OLD; 2], ..good() },
        Proposal { roster: Version { generation: 1, pending: None }, ..good() },
        Proposal { introduces_change: true, ..good() },
    ] {
        assert_eq!(promised(1000, core::slice::from_ref(&bad)), 0, "{bad:?}");
    }
}

#[test]
fn a_member_is_told_the_last_epoch_that_may_have_been_promised_without_it() {
    let boot = Boot { now: at(0), incarnation: OLD, stored: Some(Epoch(2)) };
    let mut promises = Promises::new(&config(), &boot, &roster());
    promises.promise(proposal(5, [OLD; 3]));
    promises.promise(proposal(9, [OLD, OLD, NEW]));
    let excluded = [(B, OLD), (C, NEW), (C, OLD)].map(|(id, run)| promises.excluded(id, run));
    assert_eq!(excluded, [Some(Epoch(4)), Some(Epoch(5)), None]);
}

#[test]
fn learning_takes_two_rounds_of_fresh_answers_from_every_voter() {
    let mut learning = Learning::new(&config());
    // Whether it is over once every peer has answered, at `sent` + 10.
    let mut round = |from, sent, generation| {
        let (promised, version) = (Epoch(1), Version { generation, pending: None });
        let ack = Ack { from, to: OLD, sent: at(sent), promised, roster: version, excluded: None };
        let done = [B, C, D].map(|peer| learning.hear(at(sent + 10), peer, &ack, &roster()));
        assert_eq!(done[..2], [false; 2]);
        done[2]
    };
    assert!(!round(OLD, 0, 0));
    assert!(!round(OLD, 10, 0), "asked before the first round ended");
    assert!(!round(OLD, 100, 1), "a later roster may have more voters");
    assert!(!round(NEW, 200, 0), "a restart may have lost an epoch");
    assert!(round(NEW, 300, 0));
}

#[test]
fn a_lease_is_refuted_by_any_view_after_the_one_in_which_it_began() {
    for (missed, is_refuted) in [(4, false), (5, false), (6, true)] {
        let mut lease = Lease::new(&config(), roster().quorum());
        lease.saw_open(Epoch(5));
        let moved = [A, B, C, D].map(|by| lease.count(at(10), by, at(0), Epoch(5)).is_some());
        assert_eq!(moved, [false, false, true, false]);
        lease.saw_open(Epoch(7));
        assert_eq!(lease.is_refuted_by(Epoch(missed)), is_refuted);
    }
}

#[test]
fn a_goodbye_ends_only_the_acknowledgements_given_to_its_sender() {
    let mut given = GivenAcks::new(&config());
    given.give(at(100), B, NEW);
    given.forget(B, OLD);
    assert_eq!(given.end_outside(|_, _| false), at(1100));
    given.forget(B, NEW);
    assert_eq!(given.end_outside(|_, _| false), at(0));
}
