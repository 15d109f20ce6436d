//! A node's size, equality and snapshots.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};

use crc::{CRC_32_ISCSI, Crc};
use maekawa::MaekawaMessage::{Failed, Grant, Inquire, Release, Request, Yield};
use maekawa::{Action, Event, Fence, MaekawaMessage, Node, NodeId, Protocol};
use maekawa::{SnapshotError, Timestamp};

type Sent = Vec<Action<MaekawaMessage>>;

fn receive<const CAP: usize>(node: &mut Node<CAP>, from: u16, message: MaekawaMessage) -> Sent {
    let actions;
    (*node, actions) = node.step(Event::Receive { from: NodeId(from), message }).unwrap();
    actions
}

#[test]
fn a_node_with_room_for_8_fits_256_bytes() {
    assert!(size_of::<Node<8>>() <= 256, "{}", size_of::<Node<8>>());
}

/// Node 0, after node 1 got its vote and the requests queued for it.
fn voter_with_queue<const CAP: usize>(requests: &[(u64, u16)]) -> Node<CAP> {
    let mut voter = Node::new(NodeId(0), CAP as u16).unwrap();
    for &(timestamp, node) in [(3, 1)].iter().chain(requests) {
        receive(&mut voter, node, Request(Timestamp(timestamp)));
    }
    voter
}

fn assert_queue_forgets_arrival_order<const CAP: usize>() {
    let (mut rng, hasher) = (fastrand::Rng::with_seed(0), RandomState::new());
    for _ in 0..20 {
        let mut requests: Vec<_> = (2..CAP as u16).map(|node| (rng.u64(1..6), node)).collect();
        rng.shuffle(&mut requests);
        let mut voter = voter_with_queue::<CAP>(&requests);
        requests.sort_unstable();
        let sorted = voter_with_queue::<CAP>(&requests);
        assert_eq!((hasher.hash_one(&voter), &voter), (hasher.hash_one(&sorted), &sorted));

        let mut holder = 1;
        for (_, next) in requests {
            let sent = receive(&mut voter, holder, Release(Fence(0)));
            assert!(matches!(sent[..], [Action::Send { to, .. }] if to.0 == next), "{sent:?}");
            holder = next;
        }
    }
}

#[test]
fn the_order_of_arrival_affects_neither_equality_nor_the_order_of_grants() {
    assert_queue_forgets_arrival_order::<3>();
    assert_queue_forgets_arrival_order::<8>();
    assert_queue_forgets_arrival_order::<13>();
    assert_queue_forgets_arrival_order::<100>();
}

#[test]
fn an_inquiry_that_no_longer_matters_leaves_no_trace() {
    let grant = Grant { fence: Fence(0), clock: Timestamp(1) };
    let after = |messages: &[MaekawaMessage]| {
        let (mut node, _) =
            Node::<2>::new(NodeId(0), 2).unwrap().step::<Sent>(Event::Request).unwrap();
        messages.iter().for_each(|&message| _ = receive(&mut node, 1, message));
        node
    };
    assert_eq!(after(&[Inquire(Timestamp(1)), grant]), after(&[grant]));
    assert_eq!(after(&[grant, Inquire(Timestamp(1))]), after(&[grant]));
}

/// Node 2 of 7, in the middle of everything: it has voted for another, has a queue, and waits.
fn busy_node<const CAP: usize>() -> Node<CAP> {
    let mut node = Node::new(NodeId(2), 7).unwrap();
    receive(&mut node, 1, Request(Timestamp(4)));
    receive(&mut node, 6, Request(Timestamp(2)));
    node.handle(Event::Request, drop).unwrap();
    receive(&mut node, 3, Grant { fence: Fence(9), clock: Timestamp(7) });
    receive(&mut node, 5, Inquire(Timestamp(5)));
    node
}

const SAMPLE: &[u8] = include_bytes!("snapshot-1.bin");

#[test]
fn the_stored_sample_opens_whatever_the_cap() {
    assert_eq!(Node::<7>::restore(SAMPLE), Ok(busy_node()));
    assert_eq!(Node::<1024>::restore(SAMPLE), Ok(busy_node()));
    assert_eq!(postcard::to_stdvec(&busy_node::<32>()).unwrap(), SAMPLE);
    assert!(Node::<6>::restore(SAMPLE).is_err());
}

#[test]
fn a_snapshot_survives_a_self_describing_format() {
    let json = serde_json::to_string(&busy_node::<8>()).unwrap();
    assert_eq!(serde_json::from_str::<Node<8>>(&json).unwrap(), busy_node());
}

fn one_of_each(fence: Fence, clock: Timestamp) -> [MaekawaMessage; 6] {
    [Request(clock), Grant { fence, clock }, Failed(clock), Inquire(clock), Yield, Release(fence)]
}

#[test]
fn messages_keep_their_encoding() {
    let all = one_of_each(Fence(7), Timestamp(9));
    assert_eq!(postcard::to_stdvec(&all).unwrap(), [0, 9, 1, 7, 9, 2, 9, 3, 9, 4, 5, 7]);
}

/// The sample with one to three bytes replaced by one, and a checksum to match.
fn forgeries() -> impl Iterator<Item = Vec<u8>> {
    let content = &SAMPLE[..SAMPLE.len() - 4];
    let cuts = (1..=3).flat_map(|len| (len..=content.len()).map(move |end| (end - len, end)));
    cuts.flat_map(|cut| (0..10).map(move |byte| (cut, byte))).map(|((start, end), byte)| {
        let mut forged = [&content[..start], &[byte], &content[end..]].concat();
        forged.extend(Crc::<u32>::new(&CRC_32_ISCSI).checksum(&forged).to_le_bytes());
        forged
    })
}

#[test]
fn a_snapshot_that_breaks_an_invariant_is_refused_with_the_cause() {
    let causes = forgeries().filter_map(|forged| match Node::<8>::restore(&forged) {
        Err(SnapshotError::Invalid(flaw)) => Some(flaw.to_string()),
        _ => None,
    });
    let causes = Vec::from_iter(causes.collect::<BTreeSet<_>>());
    insta::assert_snapshot!(causes.join("\n"), @r"
    a free vote has a queue
    an inquiry should have been answered
    it disagrees with itself about its own vote
    its next quorum is out of range
    its open request is malformed
    its request at the voter is out of range
    its status disagrees with the algorithm's state
    the request that has the vote is queued for it too
    ");
}

#[test]
fn a_forged_snapshot_that_decodes_stays_valid_under_any_events() {
    let mut rng = fastrand::Rng::with_seed(0);
    let nodes: Vec<_> = forgeries().filter_map(|forged| Node::<8>::restore(&forged).ok()).collect();
    assert!(nodes.len() > 50, "{}", nodes.len());
    for mut node in nodes {
        for _ in 0..1000 {
            let all = one_of_each(Fence(rng.u64(..20)), Timestamp(rng.u64(..20)));
            let event = match all.get(rng.usize(..all.len() + 1)) {
                Some(&message) => Event::Receive { from: NodeId(rng.u16(..8)), message },
                None => rng.choice([Event::Request, Event::Requeue, Event::Cancel]).unwrap(),
            };
            if node.handle(event, drop).is_ok() {
                assert_eq!(Node::restore(&postcard::to_stdvec(&node).unwrap()).as_ref(), Ok(&node));
            }
        }
    }
}
