use mutex_core::{ConfigError, Error, Fence, NodeId};
use mutex_sim::{Cluster, Command, Failure, Links, Monitor, Move, Schedule, Violation, schedules};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use quickcheck::{Gen, QuickCheck};

use crate::{Lamport, PrimarySite};

fn lamport_runs(links: Links, schedule: &Schedule) -> Result<(), Box<Failure>> {
    Cluster::new(3, Lamport::new).unwrap().with_links(links).run(schedule)
}

#[test]
fn proptest_tells_ordered_links_from_unordered() {
    let check = |links| {
        let config =
            Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        TestRunner::new(config).run(&schedules(), |schedule| Ok(lamport_runs(links, &schedule)?))
    };
    assert_eq!(check(Links::Ordered), Ok(()));
    let Err(TestError::Fail(reason, shrunk)) = check(Links::Unordered) else {
        panic!("no failure")
    };
    assert!(reason.message().contains("requests -> Request("), "{reason}");
    assert!(shrunk.moves.len() < 30, "{shrunk:?}");
}

#[test]
fn quickcheck_tells_ordered_links_from_unordered() {
    let check = |property: fn(Schedule) -> bool| {
        QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).quicktest(property)
    };
    assert!(check(|schedule| lamport_runs(Links::Ordered, &schedule).is_ok()).is_ok());
    assert!(check(|schedule| lamport_runs(Links::Unordered, &schedule).is_ok()).is_err());
}

#[test]
fn a_starved_link_delivers_nothing_until_it_heals() {
    let mut cluster = Cluster::new(3, PrimarySite::new).unwrap();
    for next in [Move::Request(1), Move::Starve(0), Move::Request(2), Move::Burst(0)] {
        cluster.play(next).unwrap();
    }
    assert_eq!(cluster.holder(), Some(NodeId(2)));
    assert_eq!(cluster.in_flight().len(), 1);
    cluster.play(Move::Heal).unwrap();
    cluster.play(Move::Deliver(0)).unwrap();
    assert!(cluster.in_flight().is_empty());
}

#[test]
fn a_broadcast_is_stored_once() {
    let mut cluster = Cluster::new(32, Lamport::new).unwrap();
    cluster.command(NodeId(5), Command::Request).unwrap();
    assert_eq!(std::rc::Rc::strong_count(&cluster.in_flight()[0].message), 31);
}

#[test]
fn misuse_is_reported_and_the_cluster_goes_on() {
    let mut cluster = Cluster::new(3, Lamport::new).unwrap();
    let refusal = Violation::Refused { node: NodeId(1), error: Error::NotHeld };
    assert_eq!(cluster.command(NodeId(1), Command::Release), Err(refusal));
    cluster.command(NodeId(1), Command::Request).unwrap();
    cluster.finish().unwrap();
    assert_eq!((cluster.entries(), cluster.messages_sent()), (1, 6));
}

#[test]
fn a_cluster_needs_the_nodes_that_it_asked_for() {
    assert_eq!(Cluster::new(0, Lamport::new).unwrap_err(), ConfigError::EmptyCluster);
    let all_the_same = Cluster::new(2, |_, size| Lamport::new(NodeId(0), size));
    assert!(matches!(all_the_same, Err(ConfigError::Invalid(_))));
}

#[test]
fn only_the_holder_can_free_the_monitor() {
    let (first, second) = (NodeId(0), NodeId(1));
    let mut monitor = Monitor::default();
    monitor.enter(first, Fence(1)).unwrap();
    monitor.leave(second);
    assert_eq!(monitor.enter(second, Fence(2)), Err(Violation::TwoHolders { first, second }));
}
