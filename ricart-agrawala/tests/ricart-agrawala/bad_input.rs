use mutex_core::COUNTER_LIMIT;
use mutex_sim::Script;
use ricart_agrawala::RicartAgrawalaMessage::{Reply, Request};
use ricart_agrawala::{Error, Event, Fence, Node, Protocol, Timestamp};

use crate::conformance::bounded;

#[test]
fn refusals_name_their_cause() {
    let mut script = Script::new(3, bounded);
    script.request(1).request(2).settle();
    let refusals = [
        (2, Request(Timestamp(2))),
        (0, Request(Timestamp(0))),
        (0, Request(Timestamp(5))),
        (0, Reply(Fence(0))),
    ]
    .map(|(from, message)| script.inject(from, 1, message).unwrap_err().to_string());
    insta::assert_snapshot!(refusals.join("\n"), @"
    the request from node 2 is refused: the sender's last request is still open
    the request from node 0 is refused: it is earlier than a request that its sender has permitted
    the request from node 0 is refused: its timestamp is out of range
    the reply from node 0 is refused: no request awaits it
    ");
}

#[test]
fn the_clock_has_a_limit() {
    let mut script = Script::new(2, Node::<32>::new);
    assert!(script.inject(1, 0, Request(Timestamp(COUNTER_LIMIT + 1))).is_err());
    script.inject(1, 0, Request(Timestamp(COUNTER_LIMIT))).unwrap();
    let refusal = script.node_mut(0).handle(Event::Request, drop);
    assert_eq!(refusal, Err(Error::CounterExhausted { counter: "logical clock" }));
}
