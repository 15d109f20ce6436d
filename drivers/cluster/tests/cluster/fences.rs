//! Fences that a double holds exactly, and how they are dealt to views.

use std::time::Duration;

use mutex_cluster::{Boot, Cluster, Config, Epoch, Fence, Limits, Note};
use mutex_sim::faults::{Link, Step};

use crate::bench::{Bench, boot};
use crate::stage::primary;
use crate::{A, B, C, Primary, lock, set};

const YEAR: i64 = 365 * 24 * 60 * 60;
const TODAY: Duration = Duration::from_secs(1_800_000_000);
const LEASE: Duration = Duration::from_millis(100);

#[test]
fn no_wall_clock_leads_to_a_fence_that_a_double_would_round() {
    for years in [0, 40, 60, 61, 62, 64, 100, 1000, 1_000_000_000] {
        let mut stage = primary(3);
        [A, B, C].into_iter().for_each(|node| stage.step(Step::WallClock(node, years * YEAR)));
        stage.run(0.2);
        stage.step(Step::Crash(C));
        stage.settle(set(&[A, B]));
        stage.force(A, &[A, B]);
        let fence = stage.acquire(B).0;
        assert!(fence < (1 << 53) - (1 << 48));
        // The simulator begins in 2027.
        assert_eq!(fence > 1 << 52, (40..=61).contains(&years), "{years}");
    }
}

#[test]
fn every_epoch_of_the_first_release_converts_to_one_that_has_its_last_fence() {
    for stored in [0, 4242, (1 << 22) - 1, 1 << 22, 1 << 30, (1 << 36) - 1] {
        let (epoch, next_fence) = (Epoch::from_first_release(stored), (stored + 1) << 27);
        assert_eq!(Epoch::of(Fence(next_fence - 1)), epoch);
        assert_eq!(Epoch::of(Fence(next_fence)).0, epoch.0 + 1);
        assert_eq!(epoch.0 == stored, stored < 1 << 22);
    }
    assert!(Epoch::from_first_release(u64::MAX) > Epoch::MAX);
}

#[test]
fn a_member_refuses_a_view_whose_fences_overlap_those_of_its_last_promise() {
    let mut stage = primary(3);
    stage.step(Step::Between(set(&[A]), set(&[C]), Link::Stalled));
    stage.force(A, &[A, B]);
    // It has not heard of that view, so it offers the same fences under a higher epoch.
    stage.force(C, &[B, C]);
    assert!(stage.0.stored(C) > stage.0.stored(A));
    assert_eq!(stage.0.stored(B), stage.0.stored(A));
}

/// A cluster of one with a short lease, which starts when its wall clock reads `reading`.
fn alone(reading: Duration, stored: Epoch) -> Bench<Primary> {
    let config = Config { lease: LEASE, ..Config::new(A, 1) };
    let node = Cluster::new(config, Boot { stored: Some(stored), ..boot(0) }, Primary::new);
    let mut bench = Bench::of(vec![node.unwrap()]);
    bench.nodes[0].set_wall_clock(bench.now, reading);
    while bench.nodes[0].readiness().is_err() {
        bench.now = bench.now + LEASE / 10;
        bench.call(A, |node, now, out| node.tick(now, out));
        bench.flush();
    }
    bench.notes.clear();
    bench
}

/// Takes the lock again and again, once in each `period`. Returns the last fence.
fn relock(bench: &mut Bench<Primary>, grants: u32, period: Duration) -> Fence {
    let name = lock();
    (0..grants).fold(Fence(0), |last, _| {
        bench.now = bench.now + period;
        let (ticket, fence) = bench.acquire(A, &name);
        bench.release(A, &name, ticket).unwrap();
        assert!(fence > last && Epoch::of(fence) <= bench.epoch());
        fence
    })
}

fn views(bench: &Bench<Primary>) -> usize {
    bench.notes.iter().filter(|note| matches!(note, Note::ViewOpened(_))).count()
}

fn warnings(bench: &Bench<Primary>) -> usize {
    bench.notes.iter().filter(|note| matches!(note, Note::AheadOfClock(_))).count()
}

#[test]
fn three_million_grants_a_second_need_ever_fewer_views_and_survive_the_loss_of_the_epoch() {
    let mut bench = alone(TODAY, Epoch::ZERO);
    // Views of equal length would have to change four times.
    let last = relock(&mut bench, 560_000, Duration::from_nanos(333));
    assert_eq!((views(&bench), warnings(&bench)), (2, 0));
    let reading = TODAY + Duration::from_nanos(bench.now.0);
    assert!(bench.epoch() <= Epoch::floor(reading));
    assert!(alone(reading, Epoch::ZERO).acquire(A, &lock()).1 > last);
}

#[test]
fn a_busy_lock_gets_eight_times_the_fences_with_each_view_while_the_clock_is_behind() {
    let mut bench = alone(TODAY, Epoch::floor(TODAY * 2 - Duration::from_secs(1)));
    relock(&mut bench, 4096 * (1 + 8 + 8), Duration::from_micros(1));
    assert_eq!(views(&bench), 2);
}

#[test]
fn views_that_outrun_the_wall_clock_are_reported_once() {
    let mut bench = alone(TODAY, Epoch::ZERO);
    for (views, expected) in [(49, 0), (100, 1)] {
        (0..views).for_each(|_| bench.change_view());
        assert_eq!(warnings(&bench), expected);
    }
}

#[test]
fn without_a_wall_clock_each_view_has_one_epoch() {
    let mut bench = Bench::ready(3, Limits::default(), Primary::new);
    let before = bench.epoch();
    bench.change_view();
    assert_eq!(bench.acquire(A, &lock()).1, Fence(((before.0 + 1) << 27) + 1));
}
