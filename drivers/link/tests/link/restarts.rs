//! A restart never makes a second token or a second vote.

use mutex_link::{Config, Error, Fault, Fence, MIN_FRAME, NodeId};
use proptest::prelude::*;

use crate::network::{Network, Weather, with_frames_of};
use crate::station::roomy;
use crate::users::{busy_tick, serve_everyone};

const LONG: u64 = 5_000;

/// Node 0 starts with the token, and all that a node knows of it is the way there.
fn token_line(size: u16) -> Network {
    let node =
        move |id| raymond::Node::<13>::with_tree(id, &raymond::Tree::line(size).unwrap()).unwrap();
    Network::new(size, move |id, boot| roomy(node(id), boot, Config::default()))
}

fn voters(size: u16) -> Network {
    let node = move |id| maekawa::Node::<13>::new(id, size).unwrap();
    Network::new(size, move |id, boot| roomy(node(id), boot, with_frames_of(MIN_FRAME)))
}

/// Every node asks as soon as it may, and keeps what it gets.
fn everyone_asks(network: &mut Network) {
    for _ in 0..LONG {
        for id in 0..network.size() {
            if network.node(id).can_request() {
                network.user(id).request().unwrap();
            }
        }
        network.tick();
    }
}

fn take(network: &mut Network, id: usize) {
    network.user(id).request().unwrap();
    network.settle();
    assert_eq!(network.holders(), [id]);
}

#[test]
fn the_node_with_the_token_grants_nothing_until_every_peer_has_accepted_it() {
    let mut network = token_line(3);
    network.connect_only(&[(0, 1), (1, 2)]);
    network.run(LONG);
    assert_eq!(network.user(0).request(), Err(Error::NotAccepted { peer: NodeId(2) }));
    network.cut.clear();
    network.settle();
    take(&mut network, 0);
}

#[test]
fn a_restarted_token_maker_is_refused_and_reported() {
    let mut network = token_line(3).settled();
    take(&mut network, 2);
    network.restart(0);
    everyone_asks(&mut network);
    assert_eq!(network.holders(), [2]);
    network.reports.sort_by_key(|&(by, of, _)| (by, of));
    let (restarted, refused) = (Some(Fault::Restarted), Some(Fault::Refused));
    assert_eq!(
        network.reports,
        [(0, 1, refused), (0, 2, refused), (1, 0, restarted), (2, 0, restarted)]
    );
}

#[test]
fn a_restarted_voter_does_not_vote_again() {
    for voter in 1..7 {
        let mut network = voters(7).settled();
        take(&mut network, 0);
        network.restart(voter);
        everyone_asks(&mut network);
        assert_eq!(network.holders(), [0]);
    }
}

#[test]
fn one_survivor_keeps_out_all_the_others() {
    let mut network = token_line(4).settled();
    take(&mut network, 3);
    (0..3).for_each(|id| network.restart(id));
    everyone_asks(&mut network);
    assert_eq!(network.holders(), [3]);
}

/// Each node here is accepted by every peer, though not all by the same boots. If that were enough, the
/// token would go from the first boot of node 0 through node 1 to node 2, while node 0 makes another.
#[test]
fn a_token_does_not_pass_along_a_chain_of_restarts_during_the_handshake() {
    let mut network = token_line(3);
    network.connect_only(&[(0, 1), (0, 2)]);
    network.run(LONG);
    network.restart(2);
    network.connect_only(&[(0, 1), (1, 2)]);
    network.run(LONG);
    if network.user(1).request().is_ok() {
        network.run(LONG);
        network.user(1).cancel().unwrap();
    }
    network.restart(0);
    network.connect_only(&[(0, 2), (1, 2)]);
    network.run(LONG);
    if network.user(2).request().is_ok() {
        network.run(LONG);
    }
    network.restart(1);
    network.cut.clear();
    everyone_asks(&mut network);
    assert_eq!(network.holders(), [0]);
}

#[test]
fn a_restart_before_the_cluster_is_complete_does_no_harm() {
    let mut network = token_line(3);
    network.connect_only(&[(0, 1)]);
    for id in [0, 1, 0] {
        network.run(1_000);
        network.restart(id);
    }
    network.cut.clear();
    serve_everyone(&mut network);
    assert_eq!(network.reports, []);
}

#[test]
fn a_late_answer_from_an_earlier_boot_does_not_replace_the_later_one() {
    let mut network = token_line(3);
    network.connect_only(&[(0, 1)]);
    network.run(1_000);
    let stale = network.history.clone();
    network.restart(1);
    network.run(1_000);
    network.connect_only(&[(0, 2), (1, 2)]);
    stale
        .iter()
        .filter(|datagram| datagram.to == 0)
        .for_each(|datagram| _ = network.deliver(datagram));
    network.run(1_000);
    assert!(network.node(2).can_request(), "nodes 0 and 1 show node 2 the same session");
}

#[test]
fn restarting_the_nodes_one_by_one_starts_the_cluster_afresh() {
    let mut network = token_line(3).settled();
    take(&mut network, 1);
    for id in 0..3 {
        network.restart(id);
        network.run(LONG);
    }
    take(&mut network, 2);
    assert_eq!(network.grants, [(1, Fence(1)), (2, Fence(1))]);
}

#[test]
fn a_restarted_cluster_ignores_every_datagram_of_its_last_run() {
    let mut network = token_line(3).settled();
    serve_everyone(&mut network);
    let stale = network.history.clone();
    (0..3).for_each(|id| network.restart(id));
    for _ in 0..10 {
        stale.iter().for_each(|datagram| _ = network.deliver(datagram));
        network.run(100);
    }
    network.settle();
    assert!(
        (0..3).all(|id| network.node(id).ledger().handled.iter().all(|tally| tally.count == 0))
    );
    serve_everyone(&mut network);
    assert_eq!(network.reports, []);
}

proptest! {
    #![proptest_config(crate::cases(2_000))]

    /// Most pauses are about as long as a handshake, so restarts fall into every part of one.
    #[test]
    fn no_schedule_of_restarts_gives_two_holders(
        size in 2..=4u16,
        votes: bool,
        seed: u64,
        steps in prop::collection::vec((0..4usize, 0..400u64, any::<(u16, u16)>()), 1..30),
    ) {
        let mut network = if votes { voters(size) } else { token_line(size) }.in_storm(seed);
        network.weather = Weather { loss: 0.1, replay: 0.5, ..Weather::STORM };
        let size = usize::from(size);
        for (node, ticks, (cuts, more_cuts)) in steps {
            network.restart(node % size);
            let is_cut = |pair: &usize| (cuts & more_cuts) >> pair & 1 == 1;
            network.cut = (0..16).filter(is_cut).map(|pair| (pair / 4, pair % 4)).collect();
            (0..ticks).for_each(|_| busy_tick(&mut network, 0.05));
        }
        network.cut.clear();
        (0..size).for_each(|id| network.restart(id));
        serve_everyone(&mut network);
    }
}
