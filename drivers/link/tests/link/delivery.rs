//! What goes on the wire, and when.

use mutex_link::{
    Config, Fault, Incarnation, Link, MAX_FRAME, MIN_FRAME, NodeId, Output, Receipt, Slot,
};

use crate::network::{Datagram, Network, with_frames_of};
use crate::protocols::{Order, Puppet};
use crate::station::{roomy, station};

fn ricart_agrawala(size: u16) -> Network {
    let node = move |id| ricart_agrawala::Node::<13>::new(id, size).unwrap();
    Network::new(size, move |id, boot| roomy(node(id), boot, Config::default()))
}

/// Two nodes past their handshake. Node 0 sends one message of this length on each request.
fn sender_of(len: usize, frame_size: usize) -> Network {
    let node = move |id| Puppet::new(id, 2, vec![(NodeId(1), Order::filler(len))], vec![]);
    let boot = move |id, boot| station::<_, 4096, 4096>(node(id), boot, with_frames_of(frame_size));
    let mut network = Network::new(2, boot).settled();
    network.history.clear();
    network
}

fn sent_by(network: &Network, node: usize) -> Vec<&Datagram> {
    network.history.iter().filter(|datagram| datagram.from == node).collect()
}

#[test]
fn the_wire_format_is_that_of_the_sample() {
    let node = |id| Puppet::new(id, 2, vec![(NodeId(1), Order::Answer(1))], vec![]);
    let mut network =
        Network::new(2, move |id, boot| roomy(node(id), boot, with_frames_of(MIN_FRAME))).settled();
    network.user(0).request().unwrap();
    network.settle();
    let line = |datagram: &Datagram| {
        format!("{} to {}: {:02x?}\n", datagram.from, datagram.to, datagram.bytes)
    };
    let transcript: String = network.history.iter().map(line).collect();
    assert!(transcript.lines().eq(include_str!("wire-version-1.txt").lines()), "{transcript}");
}

#[test]
fn a_small_message_costs_eight_bytes() {
    for len in [2, 127] {
        let mut network = sender_of(len, MAX_FRAME);
        network.user(0).request().unwrap();
        network.settle();
        let lengths: Vec<_> = network.history.iter().map(|datagram| datagram.bytes.len()).collect();
        assert_eq!(lengths, [len + 8, 7]);
    }
}

#[test]
fn acknowledgements_ride_on_messages_and_an_idle_link_is_silent() {
    let mut network = ricart_agrawala(2).settled();
    network.history.clear();
    for _ in 0..100 {
        network.user(0).request().unwrap();
        network.run_until("a grant", |network| network.holders() == [0]);
        network.user(0).release().unwrap();
    }
    network.run(100_000);
    assert!(network.is_silent());
    assert_eq!(network.history.len(), 2 * 100 + 1, "requests, replies, and the last reply's ack");
}

#[test]
fn retransmission_backs_off_and_silence_is_reported_once() {
    let mut network = sender_of(2, MAX_FRAME);
    network.connect_only(&[]);
    network.user(0).request().unwrap();
    network.run(10_000);
    let gaps: Vec<_> =
        network.history.windows(2).map(|pair| pair[1].sent_at - pair[0].sent_at).collect();
    assert_eq!(gaps[..8], [20, 40, 80, 160, 320, 500, 500, 500]);
    assert_eq!(network.reports, []);
    network.run(1);
    assert_eq!(network.reports, [(0, 1, Some(Fault::Silent))]);
    network.run(100_000);
    network.cut.clear();
    network.settle();
    assert_eq!(network.reports, [(0, 1, Some(Fault::Silent)), (0, 1, None)]);
}

#[test]
fn a_waiter_reports_a_dead_holder_but_not_a_slow_one() {
    let mut network = ricart_agrawala(2).settled();
    network.user(0).request().unwrap();
    network.settle();
    network.user(1).request().unwrap();
    network.run(60_000);
    assert_eq!(network.reports, []);
    network.connect_only(&[]);
    network.run(10_001);
    assert_eq!(network.reports, [(1, 0, Some(Fault::Silent))]);
}

#[test]
fn a_silent_peer_is_seen_to_recover_after_the_user_has_given_up() {
    let mut network = ricart_agrawala(2).settled();
    for id in [0, 1] {
        network.user(id).request().unwrap();
        network.run(100);
    }
    network.connect_only(&[]);
    network.run_until("a report", |network| !network.reports.is_empty());
    network.user(1).cancel().unwrap();
    network.run(1_000);
    network.cut.clear();
    network.settle();
    assert_eq!(network.reports, [(1, 0, Some(Fault::Silent)), (1, 0, None)]);
}

#[test]
fn a_clock_that_wraps_delays_a_retransmission_by_one_timeout_at_most() {
    let mut network = ricart_agrawala(2).settled();
    network.now = u32::MAX.into();
    network.connect_only(&[]);
    network.user(0).request().unwrap();
    network.run(2);
    network.cut.clear();
    network.now = 0;
    // A driver's sleep ends after the time that it asked for, whatever the clock then shows.
    network.user(0);
    network.run(Config::default().timeout + 3);
    assert_eq!(network.holders(), [0]);
}

#[test]
fn a_peer_that_never_boots_is_reported() {
    let mut network = ricart_agrawala(3);
    network.connect_only(&[(0, 1)]);
    network.run(10_001);
    let silent = |by, of| (by, of, Some(Fault::Silent));
    assert_eq!(network.reports, [silent(0, 2), silent(1, 2), silent(2, 0), silent(2, 1)]);
}

#[test]
fn every_node_reports_a_handshake_that_one_broken_pair_holds_up() {
    let mut network = ricart_agrawala(3);
    network.connect_only(&[(0, 1), (1, 2)]);
    network.run(11_000);
    let mut pairs: Vec<_> = network.reports.iter().map(|&(by, of, _)| (by, of)).collect();
    pairs.sort();
    assert_eq!(pairs, [(0, 2), (1, 0), (1, 2), (2, 0)]);
}

#[test]
fn no_more_than_a_window_is_in_flight() {
    for (frame_size, frames, bytes) in
        [(MIN_FRAME, 8, 8 * 9), (500, 3, 1024), (usize::MAX, 1, 1024)]
    {
        let mut network = sender_of(4_000, frame_size);
        network.user(0).request().unwrap();
        network.tick();
        let payload: usize = network.history.iter().map(|datagram| datagram.bytes.len() - 7).sum();
        assert_eq!((network.history.len(), payload), (frames, bytes));
        network.settle();
    }
}

#[test]
fn a_long_message_survives_a_storm_in_frames_of_any_size() {
    for frame_size in [MIN_FRAME, 17, 100, MAX_FRAME] {
        let mut network = sender_of(4_000, frame_size).in_storm(frame_size as u64);
        network.user(0).request().unwrap();
        network.settle();
        assert_eq!(network.node(1).ledger().handled[0].count, 1);
    }
}

#[test]
fn fragments_that_overtake_each_other_need_no_retransmission() {
    let mut network = sender_of(70, MIN_FRAME);
    network.connect_only(&[]);
    network.user(0).request().unwrap();
    network.tick();
    let fragments = network.history.clone();
    for index in [7, 1, 5, 3, 4, 6, 2, 0] {
        assert_eq!(network.node(1).ledger().handled[0].count, 0);
        network.deliver(&fragments[index]);
    }
    assert_eq!(network.node(1).ledger().handled[0].count, 1);
}

#[test]
fn an_old_segment_whose_offset_has_come_round_again_is_discarded() {
    // With its length the message takes 64 bytes, so the offset on the wire repeats every 64 messages.
    let mut network = sender_of(63, MAX_FRAME);
    for sent in 1..=64 * 20 {
        network.user(0).request().unwrap();
        network.user(0).release().unwrap();
        network.settle();
        if sent % 64 == 0 {
            let first = network.history[0].clone();
            assert_eq!(network.deliver(&first), Receipt::Discarded);
        }
    }
    let segments = sent_by(&network, 0);
    assert_eq!(
        segments[0].bytes[..67],
        segments[64].bytes[..67],
        "only the checksum tells them apart"
    );
}

#[test]
fn a_transport_slower_than_the_timeout_still_gets_to_receive() {
    let node = ricart_agrawala::Node::<13>::new(NodeId(0), 13).unwrap();
    let mut link =
        Link::new(node, Incarnation(0), Config::default(), vec![Slot::<1280>::new(); 13]).unwrap();
    let waits = (0..130).filter(|call| matches!(link.poll(call * 600), Output::Wait { .. }));
    assert!(waits.count() >= 5);
}

#[test]
fn a_waiter_reports_a_dead_holder_that_it_never_wrote_to() {
    let node = |id| primary_site::Node::<3>::new(id, 3).unwrap();
    let mut network =
        Network::new(3, move |id, boot| roomy(node(id), boot, Config::default())).settled();
    network.user(2).request().unwrap();
    network.settle();
    network.connect_only(&[(0, 1)]);

    network.user(1).request().unwrap();
    network.run(Config::default().patience);
    assert_eq!(network.reports, []);
    network.tick();
    assert_eq!(network.reports, [(1, 2, Some(Fault::Silent))]);
}

#[test]
fn a_short_transmit_queue_starves_no_peer() {
    for longest_burst in [4, 5, 8] {
        let mut network = ricart_agrawala(8);
        network.longest_burst = longest_burst;
        network.settle();
        (0..8).for_each(|id| network.user(id).request().unwrap());
        network.run_until("a grant", |network| !network.grants.is_empty());
    }
}
