//! What the cluster does with the homing token: it forgets idle locks, and keeps places in line.

use std::time::Duration;

use mutex_cluster::{Fence, Limits, Mode, Name, NodeId, Request};

use crate::bench::Bench;
use crate::{A, B, C, Homing, lock, name};

const MIB: u64 = 1 << 20;
const MICROSECOND: Duration = Duration::from_micros(1);

type Large = homing_token::Node<64>;

fn numbered(number: u32) -> Name {
    name(&format!("job/{number}"))
}

fn use_once(bench: &mut Bench<Large>, node: NodeId, name: &Name, mode: Mode) -> Fence {
    let ticket = bench.submit(node, name, Request::new(mode));
    let (_, _, fence) = bench.next_grant();
    bench.release(node, name, ticket).unwrap();
    fence
}

/// Uses each of `names` names `times` times on one node, and returns the peak heap of three nodes.
fn peak_without_a_view(limits: Limits, names: u32, times: u32, mode: Mode) -> u64 {
    let mut bench = Bench::ready(3, limits, Large::new);
    let epoch = bench.epoch();
    let heap = allocation_counter::measure(|| {
        for n in 0..names {
            (0..times)
                .for_each(|_| _ = use_once(&mut bench, NodeId((n % 3) as u16), &numbered(n), mode));
        }
    });
    assert_eq!((bench.epoch(), bench.errors), (epoch, vec![]));
    heap.bytes_max
}

#[test]
fn names_used_once_cost_no_view_and_flat_memory_under_16_mib() {
    let peak = |names| peak_without_a_view(Limits::default(), names, 1, Mode::Exclusive);
    let (early, late) = (peak(50_000), peak(300_000));
    assert!(late < 16 * MIB && late < early + early / 10, "{early} and then {late} bytes");
}

#[test]
fn lent_tokens_kept_shares_and_permits_are_forgotten_too() {
    let limits = Limits { idle_bytes: 1 << 18, ..Limits::default() };
    for mode in [Mode::Exclusive, Mode::Shared, Mode::Permits { count: 1, limit: 2 }] {
        let peak = peak_without_a_view(limits, 20_000, 2, mode);
        assert!(peak < MIB, "{peak} bytes when {mode}");
    }
}

#[test]
fn a_forgotten_lock_comes_back_with_a_higher_fence() {
    let mut bench = Bench::ready(3, Limits { idle_bytes: 1, ..Limits::default() }, Large::new);
    let mut fences = Vec::new();
    for round in 0..30 {
        (0..5).for_each(|_| {
            fences.push(use_once(&mut bench, NodeId(round % 3), &lock(), Mode::Exclusive))
        });
        (0..30).for_each(|n| {
            _ = use_once(&mut bench, NodeId((n % 3) as u16), &numbered(n), Mode::Exclusive)
        });
    }
    assert!(fences.is_sorted_by(|earlier, later| earlier < later));
    // A gap is a floor that other names have raised, so the lock was indeed forgotten.
    assert!(fences.windows(2).any(|pair| pair[1].0 > pair[0].0 + 1));
}

#[test]
fn a_share_that_is_held_is_not_forgotten() {
    let mut bench = Bench::ready(3, Limits { idle_bytes: 1, ..Limits::default() }, Large::new);
    bench.submit(B, &lock(), Request::new(Mode::Shared));
    bench.next_grant();
    // The home's machine is then in its first state, and only its record knows of the reader.
    use_once(&mut bench, A, &lock(), Mode::Shared);
    (0..90).for_each(|n| {
        _ = use_once(&mut bench, NodeId((n % 3) as u16), &numbered(n), Mode::Exclusive)
    });
    bench.request(C, &lock()).unwrap();
    bench.flush();
    assert!(bench.grants.is_empty());
}

#[test]
fn a_name_never_seen_before_costs_three_messages_and_no_allocation() {
    let mut bench = Bench::ready(3, Limits::default(), Large::new);
    let names = Vec::from_iter((0..41_000).map(numbered));
    let mut use_all = |names: &[Name]| {
        let before = bench.delivered;
        names.iter().for_each(|name| _ = use_once(&mut bench, B, name, Mode::Exclusive));
        bench.flush();
        bench.delivered - before
    };
    use_all(&names[..40_000]);
    let heap = allocation_counter::measure(|| assert_eq!(use_all(&names[40_000..]) / 100, 30));
    assert_eq!(heap.count_total, 0);
}

#[test]
fn a_crowd_at_the_home_takes_one_turn_for_each_of_a_peers() {
    let mut bench = Bench::ready(3, Limits::default(), Homing::new);
    (0..100).for_each(|_| _ = bench.request(A, &lock()).unwrap());
    [B, C].into_iter().for_each(|node| _ = bench.request(node, &lock()).unwrap());
    let turns = [(); 9].map(|()| {
        let (node, ticket, _) = bench.next_grant();
        bench.requeue(node, &lock(), ticket).unwrap();
        node
    });
    assert_eq!(turns, [A, B, C, A, B, C, A, B, C]);
}

/// Messages per 100 entries, when five nodes each come back after these pauses in turn. A hold takes 10 µs.
fn cost_with_pauses(pauses: &[Duration]) -> u64 {
    let mut bench = Bench::ready(5, Limits::default(), Homing::new);
    (0..5).for_each(|id| _ = bench.request(NodeId(id), &lock()).unwrap());
    let mut hundred_entries = || {
        let before = bench.delivered;
        for &pause in pauses.iter().cycle().take(100) {
            let (node, ticket, _) = bench.next_grant();
            bench.now = bench.now + 10 * MICROSECOND;
            bench.release(node, &lock(), ticket).unwrap();
            bench.now = bench.now + pause;
            bench.request(node, &lock()).unwrap();
        }
        bench.delivered - before
    };
    hundred_entries();
    hundred_entries()
}

#[test]
fn a_node_that_comes_straight_back_keeps_its_place_and_one_that_does_not_gives_it_up() {
    let (short, long) = (MICROSECOND, 1100 * MICROSECOND);
    assert_eq!(cost_with_pauses(&[short]), 100);
    assert_eq!(cost_with_pauses(&[short, short, long, long]), 100);
    assert_eq!(cost_with_pauses(&[long]), 180);
}

#[test]
fn a_kept_place_that_is_not_used_holds_nobody_back() {
    let mut bench = Bench::ready(3, Limits::default(), Homing::new);
    [A, B, C].into_iter().for_each(|node| _ = bench.request(node, &lock()).unwrap());
    for turn in 0..30 {
        let (node, ticket, _) = bench.next_grant();
        bench.now = bench.now + MICROSECOND;
        bench.release(node, &lock(), ticket).unwrap();
        if turn < 15 || node == C {
            bench.request(node, &lock()).unwrap();
        }
    }
    assert_eq!(bench.next_grant().0, C);
}
