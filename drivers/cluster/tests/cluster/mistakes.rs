//! An operator's slips, which must give neither lasting double holds nor fences that go back.

use std::time::Duration;

use mutex_cluster::{Blocked, Fence, LeftOut, Members, NodeId};
use mutex_sim::Violation;
use mutex_sim::faults::{Breach, Link, Step};

use crate::stage::{Stage, primary};
use crate::{A, B, C, D, E, Primary, lock, set};

const YEAR: i64 = 365 * 24 * 60 * 60;

fn readiness(stage: &Stage<Primary>, node: NodeId) -> Result<(), Blocked> {
    stage.0.node(node).unwrap().readiness()
}

fn restart_all(stage: &mut Stage<Primary>, stop: fn(NodeId) -> Step) {
    [A, B, C].into_iter().for_each(|node| stage.step(stop(node)));
    [A, B, C].into_iter().for_each(|node| stage.step(Step::Restart(node)));
}

#[test]
fn a_hold_from_before_a_clock_stopped_ends_at_the_first_message() {
    for (holder, waiter) in [(A, B), (C, A)] {
        let mut stage = primary(3);
        stage.acquire(holder);
        stage.step(Step::StopClock(holder));
        stage.isolate(holder, Link::Cut);
        stage.acquire(waiter);
        stage.step(Step::Resume(holder));
        stage.run(0.05);
        assert!(stage.holds(holder) && stage.holds(waiter));
        stage.isolate(holder, Link::Up);
        stage.within(0.11, |world| world.hold(holder, &lock()).is_none());
        assert_eq!(stage.0.counts().missed_views, 1);
        stage.request(holder);
        stage.settle(stage.0.roster());
        stage.release(waiter);
        stage.enters(holder, 0.01);
    }
}

#[test]
fn fences_grow_when_every_stored_epoch_is_lost_or_restored() {
    for stop in [Step::Wipe, Step::RestoreBackup] {
        let mut stage = primary(3);
        let before = stage.acquire(A);
        restart_all(&mut stage, stop);
        assert!(stage.acquire(A) > before);
    }
}

/// A and B give a fence that C knows nothing of. Then A is down, and B has forgotten it.
fn forget_a_fence(stage: &mut Stage<Primary>) -> Fence {
    stage.step(Step::Crash(C));
    stage.settle(set(&[A, B]));
    stage.force(A, &[A, B]);
    let fence = stage.acquire(B);
    stage.step(Step::Crash(A));
    stage.step(Step::RestoreBackup(B));
    stage.step(Step::Restart(B));
    stage.step(Step::Restart(C));
    fence
}

#[test]
fn fences_grow_when_one_stored_epoch_goes_back_while_a_node_is_down() {
    let mut stage = primary(3);
    let before = forget_a_fence(&mut stage);
    assert!(stage.acquire(B) > before);
}

#[test]
fn fences_go_back_if_the_wall_clocks_do_as_well() {
    let mut stage = primary(3);
    [A, B, C].into_iter().for_each(|node| stage.step(Step::WallClock(node, -YEAR)));
    forget_a_fence(&mut stage);
    stage.request(B);
    let breach = *stage.0.run(Duration::from_secs(3)).unwrap_err().breach;
    assert!(matches!(breach, Breach::Lock { violation: Violation::StaleFence { .. }, .. }));
}

#[test]
fn one_wall_clock_that_is_far_off_moves_no_epoch() {
    for error in [50 * YEAR, -50 * YEAR] {
        let mut stage = primary(3);
        let epoch = stage.epoch(A);
        stage.step(Step::WallClock(A, error));
        stage.run(1.0);
        stage.force(A, &[A, B, C]);
        assert!((1000..2000).contains(&(stage.epoch(A).0 - epoch.0)));
    }
}

#[test]
fn a_larger_roster_takes_no_part_while_the_old_one_runs() {
    let mut stage = primary(3);
    let fence = stage.acquire(A);
    for node in [D, E, C] {
        stage.step(Step::Reconfigure(node, 5));
        stage.request(node);
    }
    stage.run(10.0);
    assert_eq!(stage.0.hold(A, &lock()), Some(fence));
    for node in [C, D, E] {
        assert_eq!(readiness(&stage, node), Err(Blocked::OtherRoster));
    }
    // Once the old roster has stopped, the new one runs.
    stage.step(Step::Reconfigure(B, 5));
    stage.step(Step::Reconfigure(A, 5));
    stage.within(7.0, |world| world.is_ready_with(A, Members::all(5)) && world.counts().grants > 1);
}

#[test]
fn a_node_that_only_hears_of_the_old_roster_takes_no_part_either() {
    let mut stage = primary(3);
    stage.step(Step::Between(set(&[A, B]), set(&[C, E]), Link::Cut));
    [C, D, E].into_iter().for_each(|node| stage.step(Step::Reconfigure(node, 5)));
    // Only those who send to C's address are heard by the larger roster.
    stage.step(Step::Between(set(&[A, B]), set(&[C]), Link::Up));
    stage.run(3.0);
    assert_eq!(readiness(&stage, E), Err(Blocked::OtherRoster));
}

#[test]
fn one_node_with_another_roster_stops_nobody() {
    let mut stage = primary(5);
    let fence = stage.acquire(B);
    stage.step(Step::Reconfigure(A, 3));
    stage.run(5.0);
    assert_eq!(stage.0.hold(B, &lock()), Some(fence));
    assert_eq!(readiness(&stage, A), Err(Blocked::OtherRoster));
}

#[test]
fn of_two_rosters_that_ran_apart_one_stops_and_the_other_passes_its_fences() {
    let mut stage = primary(3);
    let (old, new) = (set(&[A, B]), set(&[C, D, E]));
    stage.step(Step::Between(old, new, Link::Cut));
    new.iter().for_each(|node| stage.step(Step::Reconfigure(node, 5)));
    stage.settle(new);
    stage.force(C, &[C, D, E]);
    let fence = stage.acquire(D);
    stage.step(Step::Between(old, new, Link::Up));
    stage.within(0.25, |world| world.hold(D, &lock()).is_none());
    stage.run(5.0);
    assert!(new.iter().all(|node| readiness(&stage, node) == Err(Blocked::OtherRoster)));
    assert!(stage.acquire(A) > fence);
}

/// A second A starts on the first spare machine, where `nodes` find it.
fn start_twin(stage: &mut Stage<Primary>, nodes: &[NodeId]) -> NodeId {
    let twin = stage.0.spare().iter().next().unwrap();
    stage.step(Step::Twin { of: A, on: twin });
    stage.step(Step::Redirect { nodes: set(nodes), id: A, to: twin });
    twin
}

#[test]
fn an_id_that_peers_find_in_two_processes_is_not_counted() {
    let mut stage = primary(3);
    stage.acquire(A);
    stage.request(B);
    let twin = start_twin(&mut stage, &[C]);
    stage.request(twin);
    stage.within(0.7, |world| world.hold(A, &lock()).is_none());
    // The simulator checks that A's user gets the time it was promised.
    stage.enters(B, 2.0);
    stage.run(3.0);
    assert_eq!([A, twin].map(|node| readiness(&stage, node)), [Err(Blocked::Twin); 2]);
    assert!(stage.0.node(B).unwrap().left_out().eq([(A, LeftOut::Twin)]));
    stage.step(Step::Crash(twin));
    stage.step(Step::Redirect { nodes: set(&[C]), id: A, to: A });
    stage.settle(set(&[A, B, C]));
}

#[test]
fn a_node_whose_lease_ended_early_says_no_goodbye_while_its_users_may_be_at_work() {
    let mut stage = primary(3);
    stage.acquire(A);
    start_twin(&mut stage, &[C]);
    stage.within(0.7, |world| world.hold(A, &lock()).is_none());
    stage.step(Step::Leave(A));
    stage.run(0.05);
    assert!(!stage.0.node(B).unwrap().suspects().contains(A));
}

#[test]
fn a_twin_costs_no_hold_that_a_majority_supports_without_it() {
    let mut stage = primary(5);
    let fence = stage.acquire(B);
    start_twin(&mut stage, &[E]);
    stage.run(4.0);
    assert!(stage.0.is_ready_with(B, set(&[B, C, D, E])));
    assert_eq!(stage.0.hold(B, &lock()), Some(fence));
}

#[test]
fn two_views_that_share_a_twin_both_end_their_holds_when_they_meet() {
    let mut stage = primary(3);
    stage.step(Step::Between(set(&[B]), set(&[C]), Link::Cut));
    let twin = start_twin(&mut stage, &[C]);
    stage.run(4.0);
    assert!([A, B, C, twin].iter().all(|&node| readiness(&stage, node).is_ok()));
    stage.step(Step::Request(B, lock()));
    stage.step(Step::Request(C, crate::name("other")));
    stage.run(0.1);
    stage.step(Step::Between(set(&[B]), set(&[C]), Link::Up));
    stage.within(0.6, |world| world.counts().lost_holds == 2);
    stage.settle(set(&[B, C]));
}

#[test]
fn a_view_that_opens_after_the_next_one_ends_no_hold() {
    let mut stage = primary(3);
    let fence = stage.acquire(A);
    // Nobody has acknowledged C for a while, so only the view without A has to wait.
    stage.outbound(C, Link::Losing("heartbeat"));
    stage.run(0.55);
    stage.force(C, &[B, C]);
    stage.force(B, &[A, B]);
    stage.outbound(C, Link::Up);
    stage.step(Step::Between(set(&[C]), set(&[B]), Link::Cut));
    stage.within(1.1, |world| world.node(C).unwrap().view().is_some());
    stage.run(1.0);
    assert_eq!((stage.0.hold(A, &lock()), stage.0.counts().missed_views), (Some(fence), 0));
}
