use mutex_core::Action::{Broadcast, Enter};
use mutex_core::Event::{Cancel, Receive, Release, Request, Requeue};
use mutex_core::Status::{Cancelled, Held, Idle, Waiting};
use mutex_core::*;

use crate::toy::Note::{self, Ask, Token};
use crate::toy::{after, node, token};

type Outcome = Result<(Status, Vec<Action<Note>>), Error>;

fn outcome(history: &[Event<Note>], event: Event<Note>) -> Outcome {
    let before = after(history);
    let (mut node, mut actions) = (before.clone(), Vec::new());
    let handled = node.handle(event.clone(), |action| actions.push(action));
    assert_eq!(before.step(event), handled.map(|()| (node.clone(), actions.clone())));
    assert!(handled.is_ok() || (node == before && actions.is_empty()));
    handled.map(|()| (node.status(), actions))
}

#[test]
fn idle_row() {
    assert_eq!(outcome(&[], Request), Ok((Waiting, vec![Broadcast(Ask)])));
    assert_eq!(outcome(&[], Release), Err(Error::NotHeld));
    assert_eq!(outcome(&[], Requeue), Err(Error::NotHeld));
    assert_eq!(outcome(&[], Cancel), Ok((Idle, vec![])));
}

#[test]
fn waiting_row() {
    let waiting = &[Request];
    assert_eq!(outcome(waiting, Request), Err(Error::AlreadyWaiting));
    assert_eq!(outcome(waiting, Release), Err(Error::NotHeld));
    assert_eq!(outcome(waiting, Requeue), Err(Error::NotHeld));
    assert_eq!(outcome(waiting, Cancel), Ok((Cancelled, vec![])));
    assert_eq!(outcome(waiting, token(7)), Ok((Held(Fence(8)), vec![Enter(Fence(8))])));
}

#[test]
fn cancelled_row() {
    let cancelled = &[Request, Cancel];
    assert_eq!(outcome(cancelled, Request), Ok((Waiting, vec![])));
    assert_eq!(outcome(cancelled, Release), Err(Error::NotHeld));
    assert_eq!(outcome(cancelled, Requeue), Err(Error::NotHeld));
    assert_eq!(outcome(cancelled, Cancel), Ok((Cancelled, vec![])));
    assert_eq!(outcome(cancelled, token(7)), Ok((Idle, vec![Broadcast(Token(Fence(7)))])));
}

#[test]
fn held_row() {
    let held = &[Request, token(7)];
    let passed = Broadcast(Token(Fence(8)));
    assert_eq!(outcome(held, Request), Err(Error::AlreadyHeld));
    assert_eq!(outcome(held, Release), Ok((Idle, vec![passed.clone()])));
    assert_eq!(outcome(held, Cancel), Ok((Idle, vec![passed.clone()])));
    assert_eq!(outcome(held, Requeue), Ok((Waiting, vec![passed, Broadcast(Ask)])));
}

#[test]
fn a_stranger_or_oneself_is_no_peer() {
    for from in [0, 2, u16::MAX].map(NodeId) {
        assert_eq!(outcome(&[], Receive { from, message: Ask }), Err(Error::NotAPeer { from }));
    }
}

#[test]
fn a_holder_refuses_word_of_a_later_grant() {
    let error = outcome(&[Request, token(7)], token(9)).unwrap_err();
    assert_eq!(
        error.to_string(),
        "the token from node 1 is refused: it tells of a grant after the one this node holds"
    );
}

#[test]
fn a_fence_above_the_limit_is_refused() {
    let flaw = Flaw::OutOfRange("fence");
    let refused = Err(Error::BadMessage { from: NodeId(1), kind: "token", flaw });
    assert_eq!(outcome(&[Request], token(COUNTER_LIMIT + 1)), refused);
    assert_eq!(outcome(&[Request], token(u64::MAX)), refused);
}

#[test]
fn an_exhausted_fence_stops_requests_but_not_releases() {
    let exhausted = Err(Error::CounterExhausted { counter: "fence" });
    let held = &[Request, token(COUNTER_LIMIT - 1)];
    assert_eq!(outcome(held, Requeue), exhausted);
    assert_eq!(outcome(held, Cancel).unwrap().0, Idle);
    assert_eq!(outcome(&[Request, token(COUNTER_LIMIT - 1), Release], Request), exhausted);
}

#[test]
fn a_clock_stops_with_room_for_every_node_to_finish() {
    let mut clock = Clock::default();
    clock.observe(Timestamp(COUNTER_LIMIT - (1 << 16) - 1));
    assert_eq!(clock.check_headroom(), Ok(()));
    clock.tick();
    assert_eq!(clock.check_headroom(), Err(Error::CounterExhausted { counter: "logical clock" }));
}

#[test]
fn a_bad_size_or_id_is_named() {
    assert_eq!(node(0, 0), Err(ConfigError::EmptyCluster));
    assert_eq!(node(0, 5), Err(ConfigError::AboveCapacity { cluster_size: 5, capacity: 4 }));
    assert_eq!(node(3, 3), Err(ConfigError::NoSuchNode { id: NodeId(3), cluster_size: 3 }));
}

#[test]
fn the_digest_depends_on_the_size_and_not_on_the_id() {
    let digest = |id, size| node(id, size).unwrap().config_digest();
    assert_eq!(digest(0, 3), digest(2, 3));
    assert_ne!(digest(0, 3), digest(0, 4));
    // Nodes of different releases and platforms compare it.
    let crc = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    assert_eq!(digest(0, 3), crc.checksum(b"toy\x03\0\0\0\0\0\0\0"));
}
