//! Runs that deadlock or admit two holders under the usual descriptions of the algorithm.

use insta::assert_snapshot;
use maekawa::{Fence, Protocol, Status};

use crate::asking;

#[test]
fn trap_dropping_an_inquire_that_comes_before_the_failed() {
    let mut run = asking(&[[0, 1], [1, 2], [2, 0]]);
    run.request(0).request(1).request(2);
    run.note("n1 and n2 have voted for themselves, and now inquire of themselves");
    run.deliver(0, 1).deliver(1, 2).deliver(2, 0);
    run.note("n2 must remember its inquiry to yield now").deliver(0, 2).finish();
    assert_snapshot!(run, @r"
    n0 requests -> request to n1
    n1 requests -> request to n2
    n2 requests -> request to n0
    # n1 and n2 have voted for themselves, and now inquire of themselves
    n1 gets request from n0
    n2 gets request from n1
    n0 gets request from n2 -> failed to n2
    # n2 must remember its inquiry to yield now
    n2 gets failed from n0 -> grant to n1
    n1 gets grant from n2 -> enters with fence 1
    n1 releases -> release to n2; grant to n0
    n2 gets release from n1
    n0 gets grant from n1 -> enters with fence 2
    n0 releases -> release to n1; grant to n2
    n1 gets release from n0
    n2 gets grant from n0 -> enters with fence 3
    n2 releases -> release to n0
    n0 gets release from n2
    ");
}

#[test]
fn trap_not_failing_the_displaced_head() {
    let mut run = asking(&[[0, 1, 2], [1, 2, 3], [2, 3, 0], [3, 0, 1]]);
    run.request(0).request(1).request(2).deliver(0, 1).deliver(1, 2);
    run.note("n0 displaces n1 from the head of n2's queue").deliver(0, 2);
    run.note("only this makes n1 yield its own vote to n0").deliver_kind(2, 1, "failed");
    assert_snapshot!(run.settle(), @r"
    n0 requests -> request to n1, n2
    n1 requests -> request to n2, n3
    n2 requests -> request to n0, n3
    n1 gets request from n0
    n2 gets request from n1
    # n0 displaces n1 from the head of n2's queue
    n2 gets request from n0 -> failed to n1
    # only this makes n1 yield its own vote to n0
    n1 gets failed from n2 -> grant to n0
    n3 gets request from n1 -> grant to n1
    n0 gets request from n2 -> failed to n2
    n3 gets request from n2 -> failed to n2
    n0 gets grant from n1
    n1 gets grant from n3
    n2 gets failed from n0 -> grant to n0
    n2 gets failed from n3
    n0 gets grant from n2 -> enters with fence 1
    ");
    assert_eq!(run.holder(), Some(0));
    run.finish();
}

#[test]
fn trap_an_inquire_about_an_earlier_request() {
    let mut run = asking(&[[1, 2], [2, 0], [0, 1]]);
    run.request(0).request(1).deliver(0, 1).deliver(1, 0).deliver(0, 1).deliver(1, 0);
    run.deliver(1, 2).deliver(0, 2).deliver(2, 1);
    run.note("n1 leaves and asks again, with n2's inquiry still on its way");
    run.release(1).request(1).deliver(1, 2).deliver(1, 2);
    let before = run.node(1).clone();
    run.note("n1 must not yield: n2's vote is with n0").deliver(2, 1);
    assert_eq!(*run.node(1), before);
    run.deliver(2, 1);
    assert_snapshot!(run, @r"
    n0 requests -> request to n1, n2
    n1 requests -> request to n0, n2
    n1 gets request from n0 -> grant to n0
    n0 gets request from n1 -> grant to n1
    n1 gets grant from n0
    n0 gets grant from n1
    n2 gets request from n1 -> grant to n1
    n2 gets request from n0 -> inquire to n1
    n1 gets grant from n2 -> enters with fence 1
    # n1 leaves and asks again, with n2's inquiry still on its way
    n1 releases -> release to n0, n2
    n1 requests -> request to n0, n2
    n2 gets release from n1 -> grant to n0
    n2 gets request from n1 -> failed to n1
    # n1 must not yield: n2's vote is with n0
    n1 gets inquire from n2
    n1 gets failed from n2
    ");
    run.finish();
}

#[test]
fn trap_an_inquire_that_overtakes_its_grant() {
    let mut run = asking(&[[1, 2], [2, 0], [0, 1]]);
    run.request(0).request(1).request(2).deliver(0, 1).deliver(2, 1).deliver(1, 2);
    run.deliver(1, 2)
        .deliver(2, 0)
        .deliver(1, 0)
        .note("n2 has failed, but has no vote to yield yet");
    run.deliver_kind(0, 2, "inquire").note("now it has").deliver_kind(0, 2, "grant");
    assert_snapshot!(run, @r"
    n0 requests -> request to n1, n2
    n1 requests -> request to n0, n2
    n2 requests -> request to n0, n1
    n1 gets request from n0 -> grant to n0
    n1 gets request from n2 -> failed to n2
    n2 gets request from n1 -> grant to n1
    n2 gets failed from n1
    n0 gets request from n2 -> grant to n2
    n0 gets request from n1 -> inquire to n2
    # n2 has failed, but has no vote to yield yet
    n2 gets inquire from n0
    # now it has
    n2 gets grant from n0 -> yield to n0
    ");
    run.finish();
}

#[test]
fn trap_a_failed_that_its_grant_overtook() {
    let mut run = asking(&[[0, 1, 2]; 3]);
    run.request(0).settle().request(1).clear_transcript();
    run.deliver(1, 0).release(0).deliver_kind(0, 1, "grant");
    run.note("this must not undo the grant").deliver_kind(0, 1, "failed").settle();
    assert_snapshot!(run, @r"
    n0 gets request from n1 -> failed to n1
    n0 releases -> release to n1, n2; grant to n1
    n1 gets grant from n0
    # this must not undo the grant
    n1 gets failed from n0
    n2 gets request from n1 -> failed to n1
    n1 gets release from n0
    n2 gets release from n0 -> grant to n1
    n1 gets failed from n2
    n1 gets grant from n2 -> enters with fence 2
    ");
    assert_eq!(run.holder(), Some(1));
}

#[test]
fn trap_a_request_that_overtakes_its_senders_release() {
    let mut run = asking(&[[1], [1]]);
    run.request(0).settle().release(0).request(0).deliver_kind(0, 1, "request").settle();
    assert_snapshot!(run, @r"
    n0 requests -> request to n1
    n1 gets request from n0 -> grant to n0
    n0 gets grant from n1 -> enters with fence 1
    n0 releases -> release to n1
    n0 requests -> request to n1
    n1 gets request from n0 -> failed to n0
    n1 gets release from n0 -> grant to n0
    n0 gets failed from n1
    n0 gets grant from n1 -> enters with fence 2
    ");
}

#[test]
fn trap_using_the_timestamp_as_the_fence() {
    let mut run = asking(&[[2]; 3]).detailed();
    run.request(1).settle().release(1).settle().clear_transcript();
    run.request(1).settle().note("an earlier timestamp enters later, and needs a larger fence");
    run.request(0).settle().release(1).settle();
    assert_snapshot!(run, @r"
    n1 requests -> Request(Timestamp(2)) to n2
    n2 gets Request(Timestamp(2)) from n1 -> Grant { fence: Fence(1), clock: Timestamp(2) } to n1
    n1 gets Grant { fence: Fence(1), clock: Timestamp(2) } from n2 -> enters with fence 2
    # an earlier timestamp enters later, and needs a larger fence
    n0 requests -> Request(Timestamp(1)) to n2
    n2 gets Request(Timestamp(1)) from n0 -> Inquire(Timestamp(2)) to n1
    n1 gets Inquire(Timestamp(2)) from n2
    n1 releases -> Release(Fence(2)) to n2
    n2 gets Release(Fence(2)) from n1 -> Grant { fence: Fence(2), clock: Timestamp(2) } to n0
    n0 gets Grant { fence: Fence(2), clock: Timestamp(2) } from n2 -> enters with fence 3
    ");
    assert_eq!(run.node(0).status(), Status::Held(Fence(3)));
}

#[test]
fn a_requester_that_has_not_failed_keeps_an_inquired_vote() {
    let mut run = asking(&[[2, 3]; 4]);
    run.request(1).request(0).deliver(1, 2).deliver(0, 2).deliver(2, 1).deliver(2, 1);
    run.deliver(1, 3).deliver(3, 1);
    assert_snapshot!(run, @r"
    n1 requests -> request to n2, n3
    n0 requests -> request to n2, n3
    n2 gets request from n1 -> grant to n1
    n2 gets request from n0 -> inquire to n1
    n1 gets grant from n2
    n1 gets inquire from n2
    n3 gets request from n1 -> grant to n1
    n1 gets grant from n3 -> enters with fence 1
    ");
    run.finish();
}

#[test]
fn a_cancelled_request_passes_its_votes_on() {
    let mut run = asking(&[[2]; 3]);
    run.request(0).request(1).cancel(0).settle();
    assert_snapshot!(run, @r"
    n0 requests -> request to n2
    n1 requests -> request to n2
    n0 cancels
    n2 gets request from n0 -> grant to n0
    n2 gets request from n1 -> failed to n1
    n0 gets grant from n2 -> release to n2; passes the grant on
    n1 gets failed from n2
    n2 gets release from n0 -> grant to n1
    n1 gets grant from n2 -> enters with fence 1
    ");
}
