use mutex_core::COUNTER_LIMIT;
use mutex_sim::Script;
use suzuki_kasami::SuzukiKasamiMessage::{self, Ack, Request};
use suzuki_kasami::{Error, Event, Fence, Node, NodeId, Protocol, Token};

use crate::conformance::bounded;

fn token(served: &[u64], queued: &[u16]) -> SuzukiKasamiMessage {
    let token = Token::from_parts(served, queued.iter().copied().map(NodeId));
    SuzukiKasamiMessage::Token(token.unwrap(), Fence(0))
}

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(3, Node::<32>::new);
    script.request(0).request(1).settle();
    let refusals = [
        (0, 1, token(&[0, 0], &[])),
        (0, 1, token(&[0, 0, u64::MAX], &[])),
        (0, 1, token(&[0, 0, 0], &[3])),
        (0, 1, token(&[0, 0, 0], &[1])),
        (0, 2, token(&[0, 0, 0], &[])),
        (1, 2, Request(1)),
        (1, 0, Request(2)),
        (1, 2, Request(u64::MAX)),
        (0, 1, Ack),
    ]
    .map(|(from, to, message)| script.inject(from, to, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the token from node 0 is refused: its count of request numbers is out of range
    the token from node 0 is refused: its request number is out of range
    the token from node 0 is refused: its queued id is out of range
    the token from node 0 is refused: its queued id is out of range
    the token from node 0 is refused: no request awaits it
    the request from node 1 is refused: its number is not new
    the request from node 1 is refused: the sender's last request is still open
    the request from node 1 is refused: its request number is out of range
    the ack from node 0 is refused: no window awaits it
    ");
}

#[test]
fn a_bounded_number_must_be_in_the_open_window() {
    let mut script = Script::new(3, bounded(2));
    let refusals =
        [3, 4].map(|number| script.inject(1, 2, Request(number)).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 1 is refused: its number is outside the open window
    the request from node 1 is refused: its request number is out of range
    ");
}

#[test]
fn a_replayed_token_is_refused() {
    let mut script = Script::new(2, Node::<32>::new);
    let old = script.request(1).deliver(1, 0).cluster().in_flight()[0].message.clone();
    script.finish().request(0).finish().request(1);
    assert!(script.inject(0, 1, (*old).clone()).is_err());
}

#[test]
fn an_exhausted_request_number_stops_requests() {
    // Only a snapshot can give a node's own number this value.
    let fresh = postcard::to_stdvec(&Node::<32>::new(NodeId(1), 2).unwrap()).unwrap();
    let (content, _checksum) = fresh.split_at(fresh.len() - 4);
    let (before, after) = content.split_at(content.len() - 5);
    let mut bytes = [before, &postcard::to_stdvec(&COUNTER_LIMIT).unwrap(), &after[1..]].concat();
    bytes.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(&bytes).to_le_bytes());
    let refusal = Node::<32>::restore(&bytes).unwrap().handle(Event::Request, drop);
    assert_eq!(refusal, Err(Error::CounterExhausted { counter: "request number" }));
}
