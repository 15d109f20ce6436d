//! Wrong configurations, wrong peers and wrong bytes.

use mutex_link::{
    Config, ConfigError, Error, Fault, Incarnation, Link, MAX_BOOT_COUNT, MAX_FRAME, NodeId,
    Protocol, Receipt, Slot, Status, smallest_inbox, smallest_outbox,
};
use proptest::prelude::*;
use ricart_agrawala::{Event, Variant};

use crate::board::{Board, Drive, Network, network, with_frames_of};
use crate::protocols::{Order, Puppet, Treeless};
use crate::station::{Boot, roomy};

type Node = ricart_agrawala::Node<13>;

fn usual(id: NodeId, boot: u32) -> Board {
    roomy(Node::new(id, 2).unwrap(), Boot::Uncounted(boot), Config::default())
}

/// What node 0, which is as usual, reports of another node 1, and what that reports back.
fn faults_with(other: fn(NodeId, u32) -> Board) -> [Fault; 2] {
    let mut network =
        network(2, move |id, boot| if id.0 == 0 { usual(id, boot) } else { other(id, boot) });
    network.pass(5_000);
    assert!(!network.link(0).can_request() && !network.link(1).can_request());
    assert!(network.sent().len() < 300, "a cluster that cannot start backs off");
    let [(0, 1, Some(ours)), (1, 0, Some(theirs))] = network.reports()[..] else {
        panic!("one report each is expected: {:?}", network.reports());
    };
    [ours, theirs]
}

#[test]
fn another_cluster_size_is_refused_by_name() {
    let faults = faults_with(|id, boot| {
        roomy(raymond::Node::<13>::new(id, 3).unwrap(), Boot::Uncounted(boot), Config::default())
    });
    assert_eq!(faults, [(2, 3), (3, 2)].map(|(ours, theirs)| Fault::ClusterSize { ours, theirs }));
}

#[test]
fn another_algorithm_is_refused_by_name() {
    let faults = faults_with(|id, boot| {
        roomy(raymond::Node::<13>::new(id, 2).unwrap(), Boot::Uncounted(boot), Config::default())
    });
    assert_eq!(faults, ["ricart-agrawala", "raymond"].map(|ours| Fault::Algorithm { ours }));
}

#[test]
fn another_configuration_is_refused_by_name() {
    let faults = faults_with(|id, boot| {
        roomy(
            Node::with_variant(id, 2, Variant::BoundedNumbers).unwrap(),
            Boot::Uncounted(boot),
            Config::default(),
        )
    });
    assert_eq!(faults, [Fault::Configuration; 2]);
}

#[test]
fn nodes_that_disagree_on_whether_there_is_a_tree_are_refused() {
    let mut network = network(2, |id, n| {
        let (node, boot) = (raymond::Node::<2>::new(id, 2).unwrap(), Boot::Uncounted(n));
        match id.0 {
            0 => roomy(node, boot, Config::default()),
            _ => roomy(Treeless { node }, boot, Config::default()),
        }
    });
    network.pass(1_000);
    let differs = Some(Fault::Configuration);
    assert_eq!(network.reports(), [(0, 1, differs), (1, 0, differs)]);
}

#[test]
fn a_refused_node_joins_once_it_is_put_right() {
    let mut network = network(2, |id, boot| match (id, boot) {
        (NodeId(1), 0) => roomy(
            raymond::Node::<13>::new(id, 2).unwrap(),
            Boot::Uncounted(boot),
            Config::default(),
        ),
        _ => usual(id, boot),
    });
    network.pass(1_000);
    network.reset(1);
    network.serve_everyone();
    let mismatch = Some(Fault::Algorithm { ours: "ricart-agrawala" });
    assert_eq!(network.reports(), [(0, 1, mismatch), (0, 1, None)]);
}

/// A frame from node 1 to node 0, with the checksum that the documentation describes.
fn sealed(context: &[u64], body: &[u8]) -> Vec<u8> {
    let context = context.iter().flat_map(|value| value.to_le_bytes());
    let covered: Vec<u8> =
        [1, 0, 0, 0].into_iter().chain(context).chain(body.iter().copied()).collect();
    let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(&covered);
    [body, &checksum.to_le_bytes()].concat()
}

fn deliver(network: &mut Network, datagram: &[u8]) -> Receipt {
    network.link_mut(0).receive(NodeId(1), datagram)
}

#[test]
fn another_wire_version_is_refused_by_name_and_told_ours() {
    let mut network = network(2, usual).settled();
    network.connect_only(&[]);
    let before = network.sent().len();
    deliver(&mut network, &sealed(&[], &[0, 1, 1, 9, 9, 9, 9, 9, 9, 9, 9]));
    network.pass(100);
    assert_eq!(network.reports(), [(0, 1, Some(Fault::WireVersion { theirs: 1 }))]);
    let replies: Vec<_> =
        network.sent()[before..].iter().map(|datagram| &datagram.bytes[..3]).collect();
    assert_eq!(replies, [[0, 2, 0]]);
}

#[test]
fn capacities_and_frame_sizes_need_not_agree() {
    let mut network = network(2, |id, boot| match id.0 {
        0 => roomy(
            suzuki_kasami::Node::<13>::new(id, 2).unwrap(),
            Boot::Uncounted(boot),
            with_frames_of(8),
        ),
        _ => roomy(
            suzuki_kasami::Node::<32>::new(id, 2).unwrap(),
            Boot::Uncounted(boot),
            Config::default(),
        ),
    });
    network.serve_everyone();
    assert_eq!(network.reports(), []);
}

#[test]
fn the_constructor_names_what_is_wrong() {
    const OUT: usize = smallest_outbox::<Node>();
    const IN: usize = smallest_inbox::<Node>();
    let (node, boot, good) =
        (|| Node::new(NodeId(0), 3).unwrap(), Incarnation(0), Config::default());

    let error = Link::new(node(), boot, good, vec![Slot::<{ OUT - 1 }, IN>::new(); 3]).err();
    assert_eq!(error, Some(ConfigError::OutboxTooSmall { given: OUT - 1, needed: OUT }));
    let error = Link::new(node(), boot, good, vec![Slot::<OUT, { IN - 1 }>::new(); 3]).err();
    assert_eq!(error, Some(ConfigError::InboxTooSmall { given: IN - 1, needed: IN }));
    let error = Link::new(node(), boot, good, vec![Slot::<OUT, IN>::new(); 2]).err();
    assert_eq!(error, Some(ConfigError::TooFewSlots { given: 2, needed: 3 }));

    let build = |node, config| Link::new(node, boot, config, vec![Slot::<OUT, IN>::new(); 3]).err();
    assert_eq!(build(node(), good), None);
    assert_eq!(
        build(node(), with_frames_of(7)),
        Some(ConfigError::FrameTooSmall { frame_size: 7 })
    );
    for bad in [
        Config { timeout: 0, ..good },
        Config { timeout: 501, ..good },
        Config { patience: 500, ..good },
    ] {
        assert!(matches!(build(node(), bad), Some(ConfigError::Timing { .. })));
    }
    let given = MAX_BOOT_COUNT + 1;
    let error =
        Link::with_boot_count(node(), 0, given, good, vec![Slot::<OUT, IN>::new(); 3]).err();
    assert_eq!(error, Some(ConfigError::BootCountTooLarge { given }));
    let mut used = node();
    used.handle(Event::Request, drop).unwrap();
    assert_eq!(build(used, good), Some(ConfigError::NodeInUse));
}

fn puppets(on_request: Vec<(NodeId, Order)>) -> Network {
    let node = move |id| Puppet::new(id, 2, on_request.clone(), vec![]);
    network(2, move |id, boot| roomy(node(id), Boot::Uncounted(boot), Config::default())).settled()
}

#[test]
fn nothing_is_handled_after_a_message_that_the_algorithm_refuses() {
    let mut network = puppets(
        [Order::Answer(0), Order::Refuse, Order::Answer(0)].map(|order| (NodeId(1), order)).into(),
    );
    network.link_mut(0).request().unwrap();
    network.pass(20_000);
    assert_eq!(network.link(1).ledger().handled[0].count, 1);
    let [(0, 1, Some(Fault::Silent)), (1, 0, Some(Fault::Step(cause)))] = network.reports()[..]
    else {
        panic!("{:?}", network.reports());
    };
    assert_eq!(cause.to_string(), "the order from node 0 is refused: it says so");

    network.link_mut(0).release().unwrap();
    network.reset(0);
    network.settle();
    assert!(network.link(1).can_request(), "a reset of either node ends a final fault");
}

#[test]
fn a_step_that_sends_to_no_peer_is_refused_whole() {
    for to in [NodeId(0), NodeId(2)] {
        let mut network = puppets(vec![(NodeId(1), Order::Answer(0)), (to, Order::Answer(0))]);
        assert_eq!(network.link_mut(0).request(), Err(Error::Misaddressed { to }));
        network.settle();
        assert_eq!(network.link(0).status(), Status::Idle);
    }
}

/// Node 0 once it runs, and how to make its peer's segments.
fn ready_pair() -> (Network, impl Fn(u64, u64, &[u8]) -> Vec<u8>) {
    let network = network(2, usual).settled();
    let accept = network.sent().iter().find(|datagram| datagram.bytes[0] == 3).unwrap();
    let session = u64::from_le_bytes(accept.bytes[2..10].try_into().unwrap());
    let streamed = |from| {
        let segments = network.sent().iter().filter(|it| it.from.0 == from && it.bytes[0] >= 0x80);
        segments.map(|it| it.bytes.len() as u64 - 7).sum::<u64>()
    };
    let (received, sent) = (streamed(1), streamed(0));
    let segment = move |offset: u64, ack: u64, payload: &[u8]| {
        let (offset, ack) = (received + offset, sent + ack);
        let header = (1 << 23 | (offset % 4096) << 11 | (ack % 2048)).to_be_bytes();
        sealed(&[session, offset, ack], &[&header[5..], payload].concat())
    };
    (network, segment)
}

#[test]
fn a_message_that_does_not_decode_is_reported() {
    for payload in [&[2, 99][..], &[3, 99], &[0], &[1], &[6, 0, 1, 0], &[0xff; 11]] {
        let (mut network, segment) = ready_pair();
        assert_eq!(deliver(&mut network, &segment(0, 0, payload)), Receipt::Taken);
        network.pass(1);
        assert_eq!(network.reports(), [(0, 1, Some(Fault::Unreadable))], "{payload:?}");
    }
}

#[test]
fn a_datagram_for_another_pair_of_nodes_is_discarded() {
    let boot = |id, n| roomy(Node::new(id, 3).unwrap(), Boot::Uncounted(n), Config::default());
    let mut network = network(3, boot);
    network.serve_everyone();
    for datagram in network.sent().to_vec() {
        let third = NodeId(3 - datagram.from.0 - datagram.to.0);
        for (from, to) in
            [(datagram.from, third), (third, datagram.to), (datagram.to, datagram.from)]
        {
            assert_eq!(
                network.link_mut(to.index()).receive(from, &datagram.bytes),
                Receipt::Discarded
            );
        }
    }
}

proptest! {
    #![proptest_config(crate::cases(300))]

    #[test]
    fn arbitrary_bytes_change_nothing(
        ticks_before in 0..8u64,
        datagrams in prop::collection::vec((0..3u16, prop_oneof![0..20usize, 0..2 * MAX_FRAME], any::<u64>()), 1..40),
    ) {
        let mut network = network(2, usual);
        network.pass(ticks_before);
        for (from, len, seed) in datagrams {
            let mut bytes = vec![0; len];
            fastrand::Rng::with_seed(seed).fill(&mut bytes);
            let expected = match bytes[..] {
                _ if from != 1 => Receipt::NotAPeer,
                [0x20..0x28, ..] if len <= 8 => Receipt::Taken,
                _ => Receipt::Discarded,
            };
            prop_assert_eq!(network.link_mut(0).receive(NodeId(from), &bytes), expected);
        }
        network.serve_everyone();
        prop_assert_eq!(network.reports(), []);
    }

    /// Random bytes hardly ever pass the checksum, so these come with the right one.
    #[test]
    fn arbitrary_frames_with_a_good_checksum_never_panic(
        frames in prop::collection::vec(
            (prop_oneof![0..12u64, 0..2_000u64], 0..8u64, prop::collection::vec(prop_oneof![0..8u8, any::<u8>()], 0..16)),
            1..40,
        ),
    ) {
        let (mut network, segment) = ready_pair();
        network.connect_only(&[]);
        network.link_mut(0).request().unwrap();
        prop_assert_eq!(deliver(&mut network, &segment(1, 0, &[1])), Receipt::Taken);
        for (offset, ack, bytes) in frames {
            deliver(&mut network, &segment(offset, ack, &bytes));
            deliver(&mut network, &sealed(&[], &bytes));
            network.pass(3);
        }
    }
}
