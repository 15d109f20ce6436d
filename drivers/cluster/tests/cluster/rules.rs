//! One test for each rule of recovery, each staging the case that the rule exists for.

use std::time::Duration;

use mutex_cluster::{Blocked, Epoch};
use mutex_sim::faults::{Link, Step};

use crate::stage::{Stage, primary, token};
use crate::{A, B, C, D, E, Primary, lock, set};

/// B and C promise a view without A, which is not allowed to talk its way back in.
fn evict_a(stage: &mut Stage<Primary>) {
    stage.force(B, &[B, C]);
    stage.outbound(A, Link::Losing("propose"));
}

#[test]
fn a_node_that_has_just_started_takes_no_part_for_one_lease() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.isolate(A, Link::Cut);
    // Both forget the acknowledgements that A's lease rests on.
    stage.step(Step::Restart(B));
    stage.step(Step::Restart(C));
    stage.request(B);
    assert_eq!(stage.0.node(B).unwrap().readiness(), Err(Blocked::Starting));
    assert!(stage.enters(B, 1.5) > 0.99);
}

#[test]
fn a_node_without_an_epoch_hears_from_every_other_first() {
    let mut stage = primary(3);
    stage.isolate(C, Link::Cut);
    stage.settle(set(&[A, B]));
    (0..3).for_each(|_| stage.force(A, &[A, B]));
    stage.acquire(A);
    // B and C are a majority, but only A still knows how far the fences have come.
    stage.step(Step::Crash(A));
    stage.step(Step::Wipe(B));
    stage.step(Step::Restart(B));
    stage.isolate(C, Link::Up);
    stage.request(C);
    stage.run(4.0);
    assert_eq!(stage.0.node(B).unwrap().readiness(), Err(Blocked::Learning { missing: set(&[A]) }));
    stage.step(Step::Restart(A));
    stage.enters(C, 2.0);
}

#[test]
fn a_node_without_an_epoch_stores_the_highest_that_it_hears() {
    let mut stage = primary(3);
    stage.isolate(C, Link::Cut);
    stage.settle(set(&[A, B]));
    let highest = stage.0.stored(A);
    assert!(highest > stage.0.stored(C));
    stage.step(Step::Wipe(B));
    stage.step(Step::Restart(B));
    // C answers last, and is kept from a new view with A.
    stage.run(0.15);
    stage.step(Step::Between(set(&[B]), set(&[C]), Link::Up));
    stage.link(A, B, Link::Stalled);
    stage.run(0.11);
    stage.link(C, B, Link::Stalled);
    stage.run(0.11);
    stage.link(A, B, Link::Up);
    stage.run(0.01);
    stage.link(C, B, Link::Up);
    stage.within(0.3, |world| world.stored(B).is_some());
    assert_eq!(stage.0.stored(B), highest);
}

#[test]
fn learning_goes_round_again_when_a_peer_restarts_meanwhile() {
    let mut stage = primary(5);
    stage.step(Step::Wipe(A));
    stage.link(B, A, Link::Cut);
    stage.step(Step::Restart(A));
    stage.run(0.15);
    // C, D and E have answered. They move on, and B answers with no epoch at all.
    stage.force(C, &[B, C, D]);
    let highest = stage.0.stored(C);
    stage.step(Step::Wipe(B));
    stage.inbound(B, Link::Losing("heartbeat-ack"));
    stage.step(Step::Restart(B));
    stage.link(B, A, Link::Up);
    stage.within(0.5, |world| world.stored(A).is_some());
    assert!(stage.0.stored(A) >= highest);
}

#[test]
fn no_promise_is_sent_before_its_epoch_is_stored() {
    let mut stage = primary(3);
    let views = stage.views();
    stage.step(Step::SlowDisk(B, Duration::from_millis(600)));
    stage.force(A, &[A, B, C]);
    assert!(stage.within(1.0, |world| world.counts().views > views) > 0.58);
}

#[test]
fn a_member_enters_no_lock_in_an_earlier_view_again() {
    let mut stage = token(3);
    stage.acquire(A);
    stage.request(C);
    stage.link(A, C, Link::Stalled);
    stage.release(A);
    stage.request(B);
    // C reports no hold. Then the old view's token reaches it, while it has not seen the new one open.
    stage.link(B, C, Link::Losing("open"));
    stage.force(B, &[A, B, C]);
    stage.enters(B, 0.05);
    stage.link(A, C, Link::Up);
    stage.run(0.1);
    assert!(stage.holds(B) && !stage.holds(C));
}

#[test]
fn a_view_opens_only_when_outsiders_leases_have_run_out() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(B);
    evict_a(&mut stage);
    assert!(stage.enters(B, 1.1) > 0.85);
}

#[test]
fn a_view_waits_for_the_longest_of_its_members_times() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(B);
    // For the last half lease only C has acknowledged A.
    stage.link(A, B, Link::Losing("heartbeat"));
    stage.run(0.5);
    evict_a(&mut stage);
    assert!(stage.enters(B, 1.1) > 0.85);
}

#[test]
fn a_node_sees_a_view_open_only_if_it_is_its_last_promise() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(B);
    evict_a(&mut stage);
    stage.step(Step::Replay(Some("open")));
    assert!(stage.enters(B, 1.1) > 0.85);
}

#[test]
fn messages_of_an_older_view_are_dropped() {
    let mut stage = primary(3);
    stage.acquire(B);
    stage.release(B);
    stage.force(A, &[A, B, C]);
    stage.acquire(C);
    stage.request(B);
    // The old grant has the very place in its link's stream that B expects next.
    stage.step(Step::Replay(Some("grant")));
    stage.run(0.1);
    assert!(stage.holds(C) && !stage.holds(B));
}

#[test]
fn messages_of_a_newer_view_wait() {
    let mut stage = primary(3);
    stage.acquire(B);
    stage.request(C);
    let views = stage.views();
    // B's report and its release reach C before the proposal does.
    stage.link(A, C, Link::Stalled);
    stage.force(A, &[A, B, C]);
    stage.release(B);
    stage.link(A, C, Link::Up);
    stage.enters(C, 0.02);
    stage.run(1.0);
    assert_eq!(stage.views(), views + 1);
}

#[test]
fn a_reported_lock_stays_held() {
    let mut stage = primary(3);
    let fence = stage.acquire(C);
    stage.request(A);
    stage.force(A, &[A, B, C]);
    stage.run(2.0);
    assert_eq!(stage.0.hold(C, &lock()), Some(fence));
    stage.release(C);
    assert!(stage.holds(A));
}

#[test]
fn a_lock_stays_held_until_every_member_that_reported_it_is_done() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.isolate(A, Link::Stalled);
    stage.force(B, &[B, C]);
    // A reports its hold for a still later view, and loses it while that proposal is delayed.
    stage.run(0.55);
    stage.force(A, &[A, B, C]);
    stage.acquire(B);
    stage.request(C);
    stage.step(Step::Between(set(&[A]), set(&[B]), Link::Up));
    stage.run(0.01);
    stage.isolate(A, Link::Up);
    stage.settle(set(&[A, B, C]));
    stage.run(0.5);
    assert!(stage.holds(B) && !stage.holds(C));
    stage.release(B);
    assert!(stage.holds(C));
}

#[test]
fn a_release_is_announced_for_the_last_promise_even_before_it_opens() {
    let mut stage = primary(3);
    stage.acquire(B);
    stage.request(C);
    stage.link(C, A, Link::Stalled);
    stage.force(A, &[A, B, C]);
    stage.release(B);
    assert_eq!(stage.0.node(B).unwrap().view(), None);
    stage.link(C, A, Link::Up);
    stage.enters(C, 0.02);
}

#[test]
fn only_members_of_the_last_promise_are_acknowledged() {
    let mut stage = primary(3);
    stage.acquire(C);
    stage.request(A);
    // C's heartbeats still arrive, and are answered.
    stage.force(A, &[A, B]);
    stage.enters(A, 1.1);
    assert!(!stage.holds(C));
}

#[test]
fn an_acknowledgement_carries_the_highest_epoch_promised_without_its_receiver() {
    let mut stage = primary(3);
    stage.acquire(C);
    stage.request(A);
    stage.force(A, &[A, B]);
    stage.run(0.5);
    // B acknowledges C again, and the view without C opens all the same.
    stage.force(B, &[B, C]);
    stage.enters(A, 0.6);
    assert!(!stage.holds(C));
}

#[test]
fn after_a_restart_an_acknowledgement_assumes_any_earlier_promise() {
    [Step::Crash(C), Step::RestoreBackup(C)].into_iter().for_each(promise_and_forget);
}

fn promise_and_forget(stop: Step) {
    let mut stage = primary(5);
    stage.acquire(D);
    stage.request(B);
    stage.outbound(A, Link::Losing("propose"));
    stage.outbound(C, Link::Losing("propose"));
    // C promises a view without D and restarts. E gets the proposal late, and supports D meanwhile.
    stage.link(B, E, Link::Stalled);
    stage.force(B, &[B, C, E]);
    stage.step(stop);
    stage.step(Step::Restart(C));
    stage.run(1.3);
    stage.force(C, &[A, C, D]);
    assert!(stage.holds(D));
    stage.link(B, E, Link::Up);
    stage.enters(B, 1.1);
    assert!(!stage.holds(D));
}

#[test]
fn a_lease_runs_from_the_sending_of_a_heartbeat() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(B);
    stage.inbound(A, Link::Stalled);
    stage.run(0.11);
    evict_a(&mut stage);
    stage.run(0.5);
    stage.inbound(A, Link::Up);
    stage.enters(B, 0.6);
    assert!(!stage.holds(A));
}

#[test]
fn a_lease_is_shortened_by_the_drift_of_both_clocks() {
    let mut stage = primary(3);
    stage.step(Step::Drift(A, -100_000));
    stage.step(Step::Drift(B, 100_000));
    stage.step(Step::Drift(C, 100_000));
    stage.acquire(A);
    stage.request(B);
    evict_a(&mut stage);
    stage.within(1.0, |world| world.hold(A, &lock()).is_none());
    // The lease is no shorter than it has to be, either.
    assert!(stage.enters(B, 0.1) < 0.02);
}

#[test]
fn a_grant_is_kept_until_the_lease_runs() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(C);
    let views = stage.views();
    stage.inbound(C, Link::Losing("heartbeat-ack"));
    stage.freeze_everyone();
    stage.run(0.05);
    assert!(!stage.holds(A) && !stage.holds(C));
    stage.inbound(C, Link::Up);
    stage.enters(C, 0.1);
    assert_eq!(stage.views(), views);
}

#[test]
fn a_kept_grant_whose_waiter_has_gone_is_released() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(C);
    stage.request(B);
    stage.inbound(C, Link::Losing("heartbeat-ack"));
    stage.freeze_everyone();
    stage.run(0.05);
    assert!(!stage.holds(B));
    stage.step(Step::Cancel(C, lock()));
    stage.enters(B, 0.01);
}

#[test]
fn a_hold_is_lost_for_good_even_if_the_lease_returns() {
    let mut stage = primary(3);
    stage.acquire(B);
    let views = stage.views();
    stage.freeze_everyone();
    stage.run(2.0);
    assert!(stage.0.node(B).unwrap().lease().is_some() && !stage.holds(B));
    assert_eq!(stage.views(), views);
}

#[test]
fn a_lost_hold_is_released_to_the_algorithm() {
    let mut stage = primary(3);
    stage.acquire(B);
    stage.request(C);
    stage.freeze_everyone();
    stage.enters(C, 0.05);
}

#[test]
fn a_lost_hold_that_was_reported_is_announced() {
    let mut stage = primary(3);
    stage.acquire(B);
    stage.request(C);
    stage.force(A, &[A, B, C]);
    stage.freeze_everyone();
    stage.enters(C, 0.05);
}

#[test]
fn a_goodbye_speaks_for_its_own_incarnation_only() {
    let mut stage = primary(3);
    stage.step(Step::Leave(A));
    stage.step(Step::Restart(A));
    stage.settle(set(&[A, B, C]));
    stage.acquire(A);
    stage.request(B);
    stage.outbound(A, Link::Losing("heartbeat"));
    stage.step(Step::Replay(Some("goodbye")));
    stage.run(0.11);
    evict_a(&mut stage);
    assert!(stage.enters(B, 1.1) > 0.7);
}

#[test]
fn a_fence_orders_first_by_epoch() {
    let mut stage = primary(3);
    for _ in 0..5 {
        stage.acquire(B);
        stage.release(B);
    }
    let before = stage.epoch(B);
    stage.force(A, &[A, B, C]);
    assert!((before.0 + 1..=stage.epoch(B).0).contains(&Epoch::of(stage.acquire(B)).0));
}

#[test]
fn a_node_that_can_send_but_not_receive_does_not_stall_the_rest() {
    let mut stage = primary(3);
    stage.inbound(A, Link::Cut);
    stage.step(Step::Request(B, lock()));
    stage.settle(set(&[B, C]));
    let views = stage.views();
    stage.run(5.0);
    assert!(stage.holds(B));
    assert_eq!(stage.views(), views);
}

#[test]
fn a_node_promises_only_its_own_best_candidate() {
    let mut stage = primary(3);
    let epoch = stage.0.stored(B);
    // A's proposal to drop C reaches B only when the broken link that called for it is mended.
    stage.link(A, B, Link::Losing("propose"));
    stage.link(A, C, Link::Cut);
    stage.within(1.5, |world| world.stored(A) > epoch);
    stage.link(A, C, Link::Up);
    stage.run(0.25);
    stage.link(A, B, Link::Up);
    stage.step(Step::Replay(Some("propose")));
    stage.run(0.02);
    assert_eq!(stage.0.stored(B), epoch);
}
