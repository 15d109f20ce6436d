//! How long recovery takes in simulated time, and what it costs in messages.
//! `--nocapture` prints the figures.

use mutex_cluster::NodeId;
use mutex_sim::faults::{Link, Setup, Step};

use crate::stage::{Stage, primary};
use crate::{Token, lock, set};

/// Every holder at every size, at moments spread over a heartbeat, with and without drifting clocks.
fn slowest_takeover(fault: fn(NodeId) -> Step) -> f64 {
    let mut slowest = 0f64;
    for size in [3, 4, 5, 7] {
        for seed in 0..3 * size {
            let mut stage = Stage::new(Setup { seed: seed.into(), ..Setup::new(size) }, Token::new);
            let (holder, waiter) = (NodeId(seed % size), NodeId((seed + 1) % size));
            let drift = [0, -100_000, 100_000][usize::from(seed / size)];
            stage.0.roster().iter().for_each(|node| stage.step(Step::Drift(node, drift)));
            stage.acquire(holder);
            stage.request(waiter);
            stage.run(0.5 + 0.013 * f64::from(seed));
            stage.step(fault(holder));
            slowest = slowest.max(stage.enters(waiter, 3.0));
        }
    }
    println!("slowest takeover after {:?}: {slowest:.3} leases", fault(NodeId(0)));
    slowest
}

#[test]
fn the_next_grant_comes_within_1_2_leases_of_the_holders_death() {
    assert!(slowest_takeover(Step::Crash) <= 1.2);
    assert!(slowest_takeover(Step::Restart) <= 1.2);
}

#[test]
fn the_next_grant_comes_within_0_2_leases_of_a_goodbye() {
    assert!(slowest_takeover(Step::Leave) <= 0.2);
}

#[test]
fn one_broken_link_costs_one_change_of_view_and_its_repair_another() {
    for size in [3, 4, 5] {
        for (from, to) in (0..size).flat_map(|from| (0..size).map(move |to| (from, to))) {
            let (one, other) = (set(&[NodeId(from)]), set(&[NodeId(to)]));
            if from == to {
                continue;
            }
            let mut stage = primary(size);
            let views = stage.views();
            stage.step(if from < to { Step::OneWay } else { Step::Between }(one, other, Link::Cut));
            busy(&mut stage, 8);
            assert_eq!(stage.views(), views + 1, "{from} to {to} of {size}");
            stage.step(Step::Between(one, other, Link::Up));
            busy(&mut stage, 3);
            assert_eq!(stage.views(), views + 2, "{from} to {to} of {size}");
        }
    }
}

/// Storms heal everything before they demand progress. These faults stay.
#[test]
fn a_majority_that_can_talk_settles_and_grants_whichever_other_links_are_cut() {
    let mut rng = fastrand::Rng::with_seed(0);
    for size in [3, 4, 5, 7].repeat(15) {
        let mut stage = primary(size);
        let mut nodes: Vec<_> = (0..size).map(NodeId).collect();
        rng.shuffle(&mut nodes);
        let majority = set(&nodes[..=nodes.len() / 2]);
        for (&from, &to) in nodes.iter().flat_map(|from| nodes.iter().map(move |to| (from, to))) {
            if !majority.includes(set(&[from, to])) && rng.u8(..4) == 0 {
                stage.link(from, to, Link::Cut);
            }
        }
        busy(&mut stage, 5);
        let before = stage.0.counts();
        busy(&mut stage, 3);
        assert_eq!(stage.views(), before.views);
        assert!(stage.0.counts().grants > before.grants + 50);
    }
}

/// Every node keeps asking for the lock, so that who holds it changes all the time.
fn busy(stage: &mut Stage<crate::Primary>, leases: u32) {
    for _ in 0..leases * 20 {
        for node in stage.0.roster().iter() {
            if stage.holds(node) {
                stage.step(Step::Requeue(node, lock()));
            } else if stage.0.waiters(node, &lock()) == 0 {
                stage.step(Step::Request(node, lock()));
            }
        }
        stage.run(0.05);
    }
}

#[test]
fn an_idle_cluster_sends_twenty_messages_per_link_and_lease() {
    let mut stage = primary(5);
    let before = stage.0.counts().upkeep_messages;
    stage.run(10.0);
    assert_eq!(stage.0.counts().upkeep_messages - before, 20 * (5 * 4) * 10);
}
