use lamport_mutex::LamportMessage::{Release, Reply, Request};
use lamport_mutex::{Error, Event, Fence, Node, Protocol, Timestamp};
use mutex_core::COUNTER_LIMIT;
use mutex_sim::Script;

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(4, Node::<32>::new);
    let unasked = script.inject(1, 0, Reply(Timestamp(1))).unwrap_err();
    script.request(1).request(2).settle();
    let refusals = [
        (2, Request(Timestamp(9))),
        (3, Request(Timestamp(0))),
        (3, Request(Timestamp(u64::MAX))),
        (3, Release(Timestamp(9), Fence(0))),
        (2, Release(Timestamp(9), Fence(0))),
    ]
    .map(|(from, message)| script.inject(from, 1, message).unwrap_err().to_string());
    insta::assert_snapshot!(format!("{unasked}\n{}", refusals.join("\n")), @"
    the reply from node 1 is refused: this node has never asked
    the request from node 2 is refused: the sender's last request is still open
    the request from node 3 is refused: it arrives after a later message, so the link is not ordered
    the request from node 3 is refused: its timestamp is out of range
    the release from node 3 is refused: the sender has no open request
    the release from node 2 is refused: the sender's request is behind this node's
    ");
}

#[test]
fn an_exhausted_clock_stops_requests_but_not_releases() {
    let mut script = Script::new(2, Node::<32>::new);
    script.request(0).settle().inject(1, 0, Request(Timestamp(COUNTER_LIMIT))).unwrap();
    let exhausted = Err(Error::CounterExhausted { counter: "logical clock" });
    let node = script.node_mut(0);
    assert_eq!(node.handle(Event::Requeue, drop), exhausted);
    assert_eq!(node.handle(Event::Release, drop), Ok(()));
    assert_eq!(node.handle(Event::Request, drop), exhausted);
}
