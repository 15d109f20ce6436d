//! Every algorithm under random faults.

use std::num::NonZeroU16;

use mutex_cluster::{NodeId, Protocol};
use mutex_core::ConfigError;
use mutex_sim::Violation;
use mutex_sim::faults::{Breach, Counts, Link, Setup, Step, Storms, World};

use crate::outsider::{Quirk, outsider};
use crate::{Homing, Primary, Token};

fn survives<P: Protocol>(
    first_seed: u64,
    make: impl Fn(NodeId, u16) -> Result<P, ConfigError> + Copy + 'static,
) {
    for size in [3, 4, 5, 7] {
        let first = first_seed + 100 * u64::from(size);
        let counts = Storms::new(size, make).run(first..first + 60).unwrap().counts;
        assert!(counts.grants > 2000 && counts.lost_holds > 20 && counts.views > 150, "{counts:?}");
    }
}

#[test]
fn lamport() {
    use lamport_mutex::{Node, Variant};
    survives(0, Node::<8>::new);
    survives(1000, |id, size| Node::<8>::with_variant(id, size, Variant::OmittedReplies));
}

#[test]
fn ricart_agrawala() {
    use ricart_agrawala::{Node, Variant};
    survives(2000, Node::<8>::new);
    survives(3000, |id, size| Node::<8>::with_variant(id, size, Variant::RetainedPermissions));
    survives(4000, |id, size| Node::<8>::with_variant(id, size, Variant::BoundedNumbers));
}

#[test]
fn maekawa() {
    survives(5000, maekawa::Node::<8>::new);
}

#[test]
fn suzuki_kasami() {
    let bounded = suzuki_kasami::Variant::BoundedNumbers { window: NonZeroU16::MIN };
    survives(6000, Token::new);
    survives(7000, move |id, size| Token::with_variant(id, size, bounded));
}

#[test]
fn raymond() {
    survives(8000, raymond::Node::<8>::new);
}

#[test]
fn neilsen_mizuno() {
    survives(9000, neilsen_mizuno::Node::<8>::new);
}

#[test]
fn primary_site() {
    survives(10_000, Primary::new);
}

#[test]
fn homing_token() {
    survives(11_000, homing_token::Node::<8>::new);
}

#[test]
fn one_node_and_two() {
    for size in [1, 2] {
        assert!(Storms::new(size, Token::new).run(0..100).unwrap().counts.grants > 2000);
    }
}

#[test]
fn thirty_three_nodes() {
    let counts = Storms::new(33, suzuki_kasami::Node::<64>::new).run(0..6).unwrap().counts;
    assert!(counts.grants > 500 && counts.views > 15, "{counts:?}");
}

#[test]
fn the_roster_changes_amid_all_faults() {
    for size in [1, 2, 3, 4, 5] {
        let counts =
            Storms::new(size, Homing::new).with_roster_changes().run(0..80).unwrap().counts;
        assert!(counts.roster_changes > 160 && counts.grants > 2400, "{counts:?}");
    }
}

#[test]
fn one_storm_has_every_kind_of_user_and_goes_up_to_what_is_assumed() {
    let storms = Storms::new(3, Homing::new).with_every_kind().with_clients().with_roster_changes();
    let totals = storms.run(0..120).unwrap();
    let Counts { roster_changes, twins, relearned_rosters, .. } = totals.counts;
    let all = [roster_changes, twins, relearned_rosters, totals.mixed.joint_grants];
    assert!(all.iter().all(|&count| count > 30) && totals.clients.moved_holds > 30, "{totals:?}");
    assert!(totals.counts.stopped_twins > 0 && totals.counts.returned_disks > 0, "{totals:?}");
}

#[test]
fn storms_hit_every_kind_that_they_name_and_reach_every_defence() {
    let totals = Storms::new(5, Token::new).run(0..300).unwrap();
    assert!(totals.hits().all(|(_, hits)| hits > 0), "{totals:?}");
    let counts = totals.counts;
    assert!(counts.probations > 0 && counts.missed_views > 0 && counts.twins > 0, "{counts:?}");
}

#[test]
fn a_fault_that_hits_no_message_is_a_failure() {
    let mut world = World::new(Setup::new(3), Token::new).unwrap();
    world.step(Step::OneWay(world.roster(), world.roster(), Link::Losing("hartbeat"))).unwrap();
    world.run(Setup::new(3).lease).unwrap();
    assert_eq!(*world.check_hits().unwrap_err().breach, Breach::NoHit { kind: "hartbeat" });
}

#[test]
fn a_flood_of_messages_is_a_failure() {
    let mut world = World::new(Setup::new(3), Token::new).unwrap();
    world.run(100 * Setup::new(3).lease).unwrap();
    (0..1100).for_each(|_| world.step(Step::Replay(None)).unwrap());
    assert!(matches!(*world.run(Setup::new(3).lease).unwrap_err().breach, Breach::Flood { .. }));
}

#[test]
fn equal_seeds_give_equal_runs() {
    let storms = Storms::new(5, Token::new);
    assert_eq!(storms.run(0..5).unwrap(), storms.run(0..5).unwrap());
    assert_ne!(storms.run(0..5).unwrap(), storms.run(5..10).unwrap());
}

#[test]
fn storms_catch_an_algorithm_that_admits_two() {
    let failure = Storms::new(3, outsider(Quirk::EveryoneIsPrimary)).run(0..10).unwrap_err();
    assert!(matches!(
        *failure.breach,
        Breach::Lock { violation: Violation::TwoHolders { .. } | Violation::StaleFence { .. }, .. }
    ));
    assert!(failure.to_string().contains(&format!("seed {}: lock", failure.seed)));
}

#[test]
fn storms_catch_an_algorithm_that_gets_stuck() {
    let failure = Storms::new(3, outsider(Quirk::SendsNoRelease)).run(0..10).unwrap_err();
    assert!(matches!(*failure.breach, Breach::Stuck { .. }), "{failure}");
}

#[test]
fn storms_refuse_a_size_that_the_cluster_or_the_algorithm_cannot_have() {
    for size in [0, 9, 65] {
        let failure = Storms::new(size, Token::new).run(0..1).unwrap_err();
        assert!(matches!(*failure.breach, Breach::Start(_)));
    }
}
