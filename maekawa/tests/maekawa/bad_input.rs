//! Each refusal names its cause. `Script::inject` checks that it changes and emits nothing.

use maekawa::MaekawaMessage::{self, Failed, Grant, Inquire, Release, Request, Yield};
use maekawa::{ConfigError, Error, Event, Fence, Node, NodeId, Protocol, Timestamp};
use mutex_core::COUNTER_LIMIT;

use crate::{Run, asking};

const GRANT: MaekawaMessage = Grant { fence: Fence(0), clock: Timestamp(1) };

#[track_caller]
fn assert_refused(run: &mut Run, (from, to): (u16, u16), message: MaekawaMessage, cause: &str) {
    let Err(Error::BadMessage { from: blamed, flaw, .. }) = run.inject(from, to, message) else {
        panic!("{message:?} was not refused as a bad message");
    };
    assert_eq!((blamed.0, flaw.to_string().as_str()), (from, cause));
}

#[test]
fn a_cluster_that_does_not_fit_is_refused() {
    assert_eq!(Node::<8>::new(NodeId(0), 0), Err(ConfigError::EmptyCluster));
    let too_large = ConfigError::AboveCapacity { cluster_size: 9, capacity: 8 };
    assert_eq!(Node::<8>::new(NodeId(0), 9), Err(too_large));
    let stranger = ConfigError::NoSuchNode { id: NodeId(3), cluster_size: 3 };
    assert_eq!(Node::<8>::new(NodeId(3), 3), Err(stranger));
}

#[test]
fn a_voter_refuses_what_cannot_occur() {
    let run = &mut asking(&[[3]; 4]);
    assert_refused(run, (0, 3), Release(Fence(0)), "its sender does not have the vote");
    assert_refused(run, (0, 3), Request(Timestamp(0)), "its timestamp is out of range");
    run.request(1).request(2).settle();
    assert_refused(run, (1, 3), Request(Timestamp(1)), "its sender has already asked");
    assert_refused(run, (2, 3), Request(Timestamp(9)), "its sender has already asked");
    assert_refused(run, (2, 3), Release(Fence(0)), "its sender does not have the vote");
    assert_refused(run, (2, 3), Yield, "its sender does not have the vote");
    assert_refused(run, (1, 3), Yield, "no inquiry is open");
    // The holder has left and asked again, so it has no vote to yield.
    run.request(0).settle().requeue(1).deliver_kind(1, 3, "request");
    assert_refused(run, (1, 3), Yield, "no inquiry is open");
    run.finish();
}

#[test]
fn a_requester_refuses_what_cannot_occur() {
    let run = &mut asking(&[[2, 3]; 4]);
    assert_refused(run, (2, 1), GRANT, "this node is not waiting for that vote");
    assert_refused(run, (2, 1), Inquire(Timestamp(1)), "its sender got no such request");
    run.request(1).request(0).deliver(1, 2).deliver(0, 2).deliver(2, 1).deliver(2, 1);
    assert_refused(run, (2, 1), GRANT, "this node is not waiting for that vote");
    assert_refused(run, (0, 1), GRANT, "this node is not waiting for that vote");
    assert_refused(run, (0, 1), Failed(Timestamp(1)), "its sender got no such request");
    assert_refused(run, (3, 1), Failed(Timestamp(0)), "its sender got no such request");
    assert_refused(run, (3, 1), Failed(Timestamp(2)), "its sender got no such request");
    assert_refused(run, (2, 1), Inquire(Timestamp(1)), "its sender has already inquired");
    run.finish();
}

#[test]
fn counters_above_the_limit_are_refused() {
    let run = &mut asking(&[[1]; 2]);
    let (clock, fence) = (Timestamp(COUNTER_LIMIT + 1), Fence(COUNTER_LIMIT + 1));
    run.request(0);
    assert_refused(run, (0, 1), Request(clock), "its timestamp is out of range");
    run.deliver(0, 1);
    assert_refused(run, (0, 1), Release(fence), "its fence is out of range");
    assert_refused(run, (1, 0), Grant { fence, clock: Timestamp(1) }, "its fence is out of range");
    assert_refused(run, (1, 0), Grant { fence: Fence(0), clock }, "its timestamp is out of range");
}

#[test]
fn a_clock_at_its_limit_stops_new_requests_but_not_a_release() {
    let mut run = asking(&[[1]; 2]);
    run.request(1).inject(0, 1, Request(Timestamp(COUNTER_LIMIT))).unwrap();
    let exhausted = Err(Error::CounterExhausted { counter: "logical clock" });
    assert_eq!(run.node(1).step::<Vec<_>>(Event::Requeue), exhausted);
    assert_eq!(run.release(1).node(1).step::<Vec<_>>(Event::Request), exhausted);
}
