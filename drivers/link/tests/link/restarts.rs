//! After a reset the algorithm starts afresh, with no second token or vote, and with higher fences.

use fastrand::Rng;
use mutex_link::{Config, Error, Fault, Fence, MAX_BOOT_COUNT, MIN_FRAME, NodeId, Status};
use mutex_sim::Command::{Cancel, Release, Request};
use mutex_sim::Violation;
use mutex_sim::transport::{TransportMove, TransportSchedule};
use proptest::prelude::*;

use crate::board::{Drive, Network, network, with_frames_of};
use crate::protocols::{Ring, Strided};
use crate::station::{Boot, roomy};

const LONG: u64 = 5_000;

/// Node 0 starts with the token, and all that a node knows of it is the way there.
fn token_line(size: u16, boot: fn(NodeId, u32) -> Boot) -> Network {
    let node =
        move |id| raymond::Node::<13>::with_tree(id, &raymond::Tree::line(size).unwrap()).unwrap();
    network(size, move |id, n| roomy(node(id), boot(id, n), Config::default()))
}

fn voters(size: u16, boot: fn(NodeId, u32) -> Boot) -> Network {
    let node = move |id| maekawa::Node::<13>::new(id, size).unwrap();
    network(size, move |id, n| roomy(node(id), boot(id, n), with_frames_of(MIN_FRAME)))
}

fn uncounted(_: NodeId, n: u32) -> Boot {
    Boot::Uncounted(n)
}

/// Every node asks as soon as it may, and keeps what it gets.
fn everyone_asks(network: &mut Network) {
    for _ in 0..LONG / 5 {
        for id in 0..network.size() {
            network.play(TransportMove::Request(id)).unwrap();
        }
        network.pass(5);
    }
}

#[track_caller]
fn take(network: &mut Network, id: usize) -> Fence {
    network.user(id, Request);
    network.settle();
    let Status::Held(fence) = network.link(id).status() else { panic!("not granted") };
    fence
}

#[test]
fn the_node_with_the_token_grants_nothing_until_every_node_is_there() {
    let mut network = token_line(3, uncounted);
    network.connect_only(&[(0, 1)]);
    network.pass(LONG);
    assert_eq!(network.link_mut(0).request(), Err(Error::NotAccepted { peer: NodeId(1) }));
    assert_eq!(network.link_mut(1).request(), Err(Error::NotAccepted { peer: NodeId(2) }));
    network.heal();
    network.settle();
    assert_eq!(take(&mut network, 0), Fence(1));
}

#[test]
fn a_reset_is_reported_until_the_holder_has_finished_and_the_algorithm_runs_again() {
    let mut network = token_line(3, uncounted).settled();
    let fence = take(&mut network, 2);
    network.reset(0);
    everyone_asks(&mut network);
    assert_eq!(network.link(2).status(), Status::Held(fence));
    assert_eq!(network.reports(), [(1, 0, Some(Fault::Restarted))]);
    assert_eq!(network.link_mut(2).requeue(), Err(Error::NotAccepted { peer: NodeId(1) }));
    network.serve_everyone();
    assert_eq!(network.reports(), [(1, 0, Some(Fault::Restarted)), (1, 0, None)]);
}

#[test]
fn a_restarted_voter_does_not_vote_again() {
    for voter in 1..7 {
        let mut network = voters(7, uncounted).settled();
        take(&mut network, 0);
        network.reset(voter);
        everyone_asks(&mut network);
        assert_eq!(network.holder(), Some(NodeId(0)));
        network.serve_everyone();
    }
}

#[test]
fn one_survivor_keeps_out_all_the_others_and_keeps_fences_growing() {
    let mut network = token_line(4, uncounted).settled();
    take(&mut network, 3);
    (0..3).for_each(|id| network.reset(id));
    everyone_asks(&mut network);
    assert_eq!(network.holder(), Some(NodeId(3)));
    network.serve_everyone();
}

#[test]
fn a_waiter_is_served_when_the_holder_resets_and_one_that_gave_up_is_not() {
    let mut network = voters(3, uncounted).settled();
    take(&mut network, 1);
    [0, 2].into_iter().for_each(|id| network.user(id, Request));
    network.pass(100);
    network.reset(1);
    assert!(network.run_until(|network| network.link(0).node_status() == Status::Idle).unwrap());
    assert_eq!(network.link(0).status(), Status::Waiting);
    network.user(0, Cancel);
    network.settle();
    assert_eq!((network.holder(), network.entries().len()), (Some(NodeId(2)), 2));
}

#[test]
fn fences_pass_grants_that_only_the_reset_node_knew_of() {
    let mut network = token_line(2, uncounted).settled();
    for _ in 0..100 {
        take(&mut network, 0);
        network.user(0, Release);
    }
    network.reset(0);
    network.settle();
    assert!(take(&mut network, 1) > Fence(100));
}

#[test]
fn a_node_passes_on_what_it_remembers_while_another_is_still_down() {
    let mut network = voters(3, uncounted).settled();
    network.serve_everyone();
    network.connect_only(&[(0, 1)]);
    for id in [2, 0, 1] {
        network.reset(id);
        network.pass(LONG);
    }
    network.serve_everyone();
}

/// If pairs of boots could agree by themselves, the token would go from the first boot of node 0 through
/// node 1 to node 2, while node 0 makes another.
#[test]
fn a_token_does_not_pass_along_a_chain_of_resets() {
    let node = |id| suzuki_kasami::Node::<3>::new(id, 3).unwrap();
    let mut network = network(3, move |id, n| roomy(node(id), Boot::Counted(n), Config::default()));
    network.connect_only(&[(0, 1), (0, 2)]);
    for (reset, pairs) in [(2, [(0, 1), (1, 2)]), (0, [(0, 2), (1, 2)]), (1, [(0, 1), (0, 2)])] {
        everyone_asks(&mut network);
        network.reset(reset);
        network.connect_only(&pairs);
    }
    assert_eq!(network.entries(), []);
    network.heal();
    everyone_asks(&mut network);
    assert_eq!(network.entries().len(), 1);
}

#[test]
fn a_total_loss_of_power_sets_fences_back_unless_a_node_counts_its_boots() {
    let after_loss_of_power = |boot| {
        let mut network = token_line(3, boot);
        network.serve_everyone();
        (0..3).for_each(|id| network.reset(id));
        network.finish()
    };
    let outcome = after_loss_of_power(uncounted);
    assert!(matches!(outcome, Err(Violation::StaleFence { .. })), "{outcome:?}");
    after_loss_of_power(only_node_one_counts).unwrap();
}

fn only_node_one_counts(id: NodeId, n: u32) -> Boot {
    if id.0 == 1 { Boot::Counted(n) } else { Boot::Uncounted(n) }
}

#[test]
fn every_node_stores_the_highest_boot_count_and_a_double_holds_its_fences() {
    let boot = |id: NodeId, _| Boot::Counted(if id.0 == 2 { MAX_BOOT_COUNT } else { 5 });
    let mut network = token_line(3, boot).settled();
    let stored = [0, 1, 2].map(|id| network.node(NodeId(id)).stored_count);
    assert_eq!(stored, [Some(MAX_BOOT_COUNT), Some(MAX_BOOT_COUNT), None]);
    assert_eq!(take(&mut network, 0), Fence((1 << 53) - (1 << 32) + 1));
}

#[test]
fn a_new_board_is_not_taken_for_the_one_that_it_replaces() {
    let mut network = token_line(3, |_, n| Boot::NewBoard(n));
    for id in 0..3 {
        network.serve_everyone();
        network.reset(id);
    }
    network.serve_everyone();
}

#[test]
fn a_run_ends_before_its_fences_run_out() {
    for size in [1, 3] {
        let node =
            move |id| Strided { node: raymond::Node::<3>::new(id, size).unwrap(), shift: 21 };
        let mut network =
            network(size, move |id, n| roomy(node(id), Boot::Uncounted(n), Config::default()));
        network.keep_busy(LONG, 10, &mut Rng::with_seed(1));
        network.serve_everyone();
        assert!(network.entries().len() > 100);
        assert_eq!(network.reports(), []);
    }
}

#[test]
fn a_fence_that_no_run_has_room_for_is_refused() {
    let node = |id| Strided { node: raymond::Node::<1>::new(id, 1).unwrap(), shift: 24 };
    let mut board = roomy(node(NodeId(0)), Boot::Uncounted(0), Config::default());
    let exhausted = mutex_core::Error::CounterExhausted { counter: "fence" };
    assert_eq!(board.link.request(), Err(exhausted.into()));
}

#[test]
fn a_token_ring_is_started_in_every_run() {
    let mut network =
        network(3, |id, n| roomy(Ring::node(id, 3), Boot::Uncounted(n), Config::default()));
    for id in 0..3 {
        network.finish().unwrap();
        network.reset(id);
    }
    network.finish().unwrap();
    assert_eq!(network.entries().len(), 4 * 3);
}

#[test]
fn a_restarted_cluster_ignores_every_datagram_of_earlier_boots() {
    for survivors in 0..3 {
        let mut network = voters(3, |_, n| Boot::Counted(n));
        network.serve_everyone();
        let stale = network.sent().to_vec();
        (survivors..3).for_each(|id| network.reset(id));
        network.settle();
        let (reports, epoch) = (network.reports(), take(&mut network, 0).0 >> 24);
        network.user(0, Release);
        for datagram in stale.iter().cycle().take(3 * stale.len()) {
            network.inject(datagram.from, datagram.to, &datagram.bytes).unwrap();
            network.pass(1);
        }
        network.settle();
        assert_eq!((take(&mut network, 1).0 >> 24, network.reports()), (epoch, reports));
    }
}

proptest! {
    #![proptest_config(crate::cases(500))]

    /// Most pauses are about as long as a restart takes, so resets fall into every part of one.
    #[test]
    fn no_schedule_of_resets_gives_two_holders_or_a_lower_fence(
        size in 2..=4u16,
        votes: bool,
        seed: u64,
        steps in prop::collection::vec((0..4usize, 0..600u64, any::<(u16, u16, u16)>()), 1..20),
    ) {
        let make = if votes { voters } else { token_line };
        let (mut network, mut rng) = (make(size, only_node_one_counts), Rng::with_seed(seed));
        for (node, time, (a, b, c)) in steps {
            network.set_noise((rng.u8(..4) == 0).then_some(seed ^ time));
            network.reset(node % usize::from(size));
            network.heal();
            network.cut(|from, to| (a & b & c) >> (from.0 * 4 + to.0) & 1 == 1);
            network.keep_busy(time, 20, &mut rng);
        }
        network.serve_everyone();
    }
}

proptest! {
    #![proptest_config(crate::cases(100))]

    #[test]
    fn fences_grow_without_boot_counts_while_one_node_stays_up(
        survivor in 0..4u16,
        votes: bool,
        mut schedule: TransportSchedule,
    ) {
        schedule.moves.retain(|it| !matches!(it, TransportMove::Restart(pick) if pick % 4 == survivor));
        if votes { voters(4, uncounted) } else { token_line(4, uncounted) }.run(&schedule)?;
    }
}
