//! Messages that no correct peer sends are refused before they can index a table or use up the epochs.

use alloc::vec;
use core::time::Duration;

use mutex_core::{Flaw, NodeId};

use super::samples::*;
use crate::membership::message::*;
use crate::{Epoch, Error};

const STRANGER: NodeId = NodeId(4);
const TOO_HIGH: Epoch = Epoch(Epoch::MAX.0 + 1);
const BALLOT: Ballot = Ballot { epoch: Epoch(1), proposer: B, incarnation: NEW };

fn flaw_with(missed: Epoch, content: Content) -> Option<Flaw> {
    match membership().receive(B, Message { since: 0, missed, content }).err()? {
        Error::BadMessage { from: B, flaw } => Some(flaw),
        other => panic!("{other}"),
    }
}

fn flaw(content: Content) -> Option<Flaw> {
    flaw_with(Epoch::ZERO, content)
}

fn out_of_range(what: &'static str) -> Option<Flaw> {
    Flaw::out_of_range_if(true, what).err()
}

#[test]
fn a_heartbeat_names_only_nodes_of_the_roster_and_epochs_that_exist() {
    let flaw_of = |change: &dyn Fn(&mut Heartbeat)| {
        let mut beat = heartbeat(state(NEW, 1));
        change(&mut beat);
        flaw(Content::Heartbeat(beat.into()))
    };
    let relaying = |node, promised| {
        flaw_of(&|beat| beat.relayed.push((node, NodeState { promised, ..state(NEW, 1) })))
    };
    let reaching = |node| {
        flaw_of(&|beat| beat.contacts.push(Contact { node, incarnation: NEW, ran_after: None }))
    };
    assert_eq!(flaw_of(&|beat| beat.state.promised = TOO_HIGH), out_of_range("epoch"));
    assert_eq!([Epoch::MAX, TOO_HIGH].map(|e| relaying(D, e)), [None, out_of_range("epoch")]);
    assert_eq!([A, STRANGER].map(|n| relaying(n, Epoch(1))), [out_of_range("relayed node"); 2]);
    assert_eq!([D, STRANGER].map(reaching), [None, out_of_range("contact")]);
    assert_eq!(flaw_with(TOO_HIGH, Content::Goodbye(NEW)), out_of_range("epoch"));
}

#[test]
fn a_proposal_is_the_senders_own_and_is_whole() {
    let flaw_of = |change: fn(&mut Proposal)| {
        let mut proposal = Proposal {
            ballot: BALLOT,
            first_epoch: BALLOT.epoch,
            members: set(&[A, B, C]),
            home: A,
            incarnations: vec![OLD, NEW, NEW],
            is_forced: false,
            roster: Default::default(),
            introduces_change: false,
        };
        change(&mut proposal);
        flaw(Content::Propose(proposal))
    };
    let not_its_own = Some(Flaw::Impossible("it proposes another node's view"));
    assert_eq!(flaw_of(|_| {}), None);
    assert_eq!(flaw_of(|p| p.ballot.epoch = TOO_HIGH), out_of_range("epoch"));
    assert_eq!(flaw_of(|p| p.first_epoch = Epoch(2)), out_of_range("first epoch"));
    assert_eq!(flaw_of(|p| p.members = set(&[A, B, STRANGER])), out_of_range("list of members"));
    assert_eq!(flaw_of(|p| p.incarnations.truncate(2)), out_of_range("list of incarnations"));
    assert_eq!(flaw_of(|p| p.home = D), out_of_range("home"));
    assert_eq!(flaw_of(|p| p.ballot.proposer = C), not_its_own);
    assert_eq!(flaw_of(|p| p.ballot.incarnation = OLD), not_its_own);
}

#[test]
fn a_promise_makes_a_view_wait_for_a_lease_at_most() {
    let waiting = |ms| flaw(Content::Promise { ballot: BALLOT, wait: Duration::from_millis(ms) });
    assert_eq!([1000, 1001].map(waiting), [None, out_of_range("wait")]);
}

#[test]
fn an_answer_cannot_stretch_a_lease_with_a_time_still_to_come() {
    let answering = |sent, promised| {
        let roster = Default::default();
        flaw(Content::Ack(Ack { from: NEW, to: OLD, sent, promised, roster, excluded: None }))
    };
    let not_sent = Some(Flaw::Impossible("it answers a heartbeat that was not sent"));
    assert_eq!([at(0), at(1)].map(|sent| answering(sent, Epoch(1))), [None, not_sent]);
    assert_eq!(answering(at(0), TOO_HIGH), out_of_range("epoch"));
}
