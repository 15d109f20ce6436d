//! Every algorithm over 30% loss with repeats, reordering, damage and partitions that heal.

use std::cell::Cell;
use std::num::NonZeroU16;

use mutex_core::Tree;
use mutex_link::{Config, Fault, Incarnation, MAX_FRAME, MIN_FRAME, NodeId};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::network::{Network, with_frames_of};
use crate::protocols::Aged;
use crate::station::{Station, roomy, tight};
use crate::users::{busy_tick, serve_everyone};

const CAP: usize = 13;
const CASES: u32 = 100;

/// A stretch of time with one load and one state of the network.
#[derive(Clone, Debug)]
struct Phase {
    ticks: u64,
    load: f64,
    outage: Outage,
}

#[derive(Clone, Copy, Debug)]
enum Outage {
    None,
    /// Nodes whose bit is set are cut off from the others.
    Partition(u16),
    /// One node is not heard, so that its peers' outboxes fill.
    Mute(usize),
    Deaf(usize),
    OneWay(usize, usize),
}

impl Outage {
    fn cuts(self, from: usize, to: usize, size: usize) -> bool {
        match self {
            Self::None => false,
            Self::Partition(side) => (side >> from ^ side >> to) & 1 == 1,
            Self::Mute(node) => from == node % size,
            Self::Deaf(node) => to == node % size,
            Self::OneWay(a, b) => (from, to) == (a % size, b % size),
        }
    }
}

fn phase() -> impl Strategy<Value = Phase> {
    let outage = prop_oneof![
        4 => Just(Outage::None),
        1 => any::<u16>().prop_map(Outage::Partition),
        1 => (0..CAP).prop_map(Outage::Mute),
        1 => (0..CAP).prop_map(Outage::Deaf),
        2 => (0..CAP, 0..CAP).prop_map(|(from, to)| Outage::OneWay(from, to)),
    ];
    let load = prop::sample::select(&[0.002, 0.02, 0.2][..]);
    (1..3_000u64, load, outage).prop_map(|(ticks, load, outage)| Phase { ticks, load, outage })
}

fn run(network: &mut Network, phases: &[Phase], frame_size: usize) {
    let size = network.size();
    for phase in phases {
        let directions = (0..size).flat_map(|from| (0..size).map(move |to| (from, to)));
        network.cut = directions.filter(|&(from, to)| phase.outage.cuts(from, to, size)).collect();
        (0..phase.ticks).for_each(|_| busy_tick(network, phase.load));
    }
    network.cut.clear();
    serve_everyone(network);
    assert!(network.grants.is_sorted_by(|a, b| a.1 < b.1), "fences: {:?}", network.grants);
    assert!(network.history.iter().all(|datagram| datagram.bytes.len() <= frame_size));
    let faults = network.reports.iter().filter_map(|report| report.2);
    assert!(faults.clone().all(|fault| fault == Fault::Silent), "{:?}", network.reports);
    assert_eq!(faults.count() * 2, network.reports.len(), "every silence ends");
}

fn conforms(boot: fn(NodeId, u16, Incarnation, Config) -> Box<dyn Station>) {
    let size = prop_oneof![4 => 2..=5u16, 1 => 1..=CAP as u16];
    let frame_size = prop_oneof![Just(MIN_FRAME), MIN_FRAME..64, Just(MAX_FRAME)];
    let scenarios = (size, frame_size, any::<u64>(), prop::collection::vec(phase(), 1..12));
    let hand_offs = Cell::new(0);
    let outcome =
        TestRunner::new(crate::cases(CASES)).run(&scenarios, |(size, frame_size, seed, phases)| {
            let config = with_frames_of(frame_size);
            let mut network =
                Network::new(size, move |id, n| boot(id, size, n, config)).in_storm(seed);
            run(&mut network, &phases, frame_size);
            let changes = network.grants.windows(2).filter(|pair| pair[0].0 != pair[1].0).count();
            hand_offs.set(hand_offs.get() + changes);
            Ok(())
        });
    outcome.unwrap();
    assert!(hand_offs.get() > 10 * CASES as usize, "only {} hand-offs", hand_offs.get());
}

macro_rules! conformance {
    ($($name:ident: $algorithm:ident = |$id:ident, $size:ident| $node:expr;)+) => {$(
        mod $name {
            #[allow(unused_imports, reason = "only some constructors name a variant")]
            use ::$algorithm::*;
            type Node = ::$algorithm::Node<{ super::CAP }>;

            #[test]
            fn conforms_with_the_usual_buffers() {
                super::conforms(|$id, $size, boot, config| super::roomy::<Node>($node.unwrap(), boot, config));
            }

            #[test]
            fn conforms_with_the_smallest_buffers_and_the_longest_messages() {
                super::conforms(|$id, $size, boot, config| {
                    super::tight!(super::Aged<Node>)(super::Aged { node: $node.unwrap() }, boot, config)
                });
            }
        }
    )+};
}

conformance! {
    lamport: lamport_mutex = |id, size| Node::new(id, size);
    lamport_omitted_replies: lamport_mutex = |id, size| Node::with_variant(id, size, Variant::OmittedReplies);
    ricart_agrawala_textbook: ricart_agrawala = |id, size| Node::new(id, size);
    ricart_agrawala_retained: ricart_agrawala = |id, size| Node::with_variant(id, size, Variant::RetainedPermissions);
    ricart_agrawala_bounded: ricart_agrawala = |id, size| Node::with_variant(id, size, Variant::BoundedNumbers);
    maekawa_default: maekawa = |id, size| Node::new(id, size);
    suzuki_kasami_textbook: suzuki_kasami = |id, size| Node::new(id, size);
    suzuki_kasami_bounded: suzuki_kasami = |id, size| Node::with_variant(id, size, Variant::BoundedNumbers { window: super::WINDOW });
    raymond_balanced: raymond = |id, size| Node::new(id, size);
    neilsen_mizuno_star: neilsen_mizuno = |id, size| Node::new(id, size);
    path_reversal: neilsen_mizuno = |id, size| Node::with_tree(id, &super::line(size), Variant::PathReversal);
    primary_site_default: primary_site = |id, size| Node::new(id, size);
}

const WINDOW: NonZeroU16 = NonZeroU16::new(2).unwrap();

fn line(size: u16) -> Tree<CAP> {
    Tree::line(size).unwrap()
}

#[test]
fn a_large_cluster_meets_and_serves_everyone() {
    type Node = raymond::Node<70>;
    let boot = |id, boot| tight!(Node)(Node::new(id, 70).unwrap(), boot, Config::default());
    let mut network = Network::new(70, boot).in_storm(1);
    serve_everyone(&mut network);
    assert_eq!(network.grants.len(), 70);
}

#[test]
fn the_largest_default_message_fits_the_usual_buffers_and_the_smallest_frames() {
    let node = |id| suzuki_kasami::Node::<32>::new(id, 32).unwrap();
    let mut network =
        Network::new(32, move |id, boot| roomy(node(id), boot, with_frames_of(MIN_FRAME)))
            .in_storm(1);
    run(&mut network, &[Phase { ticks: 20_000, load: 0.01, outage: Outage::None }], MIN_FRAME);
    assert!(network.grants.len() > 40);
}
