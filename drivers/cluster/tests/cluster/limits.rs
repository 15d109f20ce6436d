//! Memory stays bounded, and running out of room starts a new epoch.

use mutex_cluster::{Cluster, Config, Epoch, Error, Limits, Name, NodeId, Note, Protocol, Request};

use crate::bench::{Bench, boot, bytes_of};
use crate::{A, B, C, Primary, Token, lock, name, set};

const MIB: u64 = 1 << 20;

fn numbered(number: u32) -> Name {
    name(&format!("job/{number}"))
}

fn use_once<P: Protocol>(bench: &mut Bench<P>, node: NodeId, name: &Name) {
    let (ticket, _) = bench.acquire(node, name);
    bench.release(node, name, ticket).unwrap();
}

#[test]
fn a_million_names_used_once_each_keep_three_nodes_under_64_mib_together() {
    let mut bench = Bench::ready(3, Limits::default(), suzuki_kasami::Node::<64>::new);
    let (held, _) = bench.acquire(B, &lock());
    let heap = allocation_counter::measure(|| {
        (0..1_000_000).for_each(|n| use_once(&mut bench, NodeId((n % 3) as u16), &numbered(n)));
    });
    let views = bench.notes.iter().filter(|note| matches!(note, Note::ViewOpened(_))).count() / 3;
    println!("peak of three nodes: {} MiB, in {views} views", heap.bytes_max / MIB);
    assert!(heap.bytes_max < 64 * MIB);
    assert_eq!(bench.errors, []);
    bench.release(B, &lock(), held).unwrap();
}

#[test]
fn names_that_only_peers_use_stop_at_twice_the_idle_limit_even_if_no_view_comes() {
    // B grants, has little room, and cannot tell the proposer so.
    let node = |id| {
        let mut config = Config::new(id, 3);
        config.limits.idle_bytes = if id == B { 1 << 20 } else { 1 << 30 };
        Cluster::new(config, boot(id.0.into()), |id, size| Primary::with_primary(id, size, B))
            .unwrap()
    };
    let mut bench = Bench::of([A, B, C].map(node).into());
    bench.beats(16);
    bench.divert = |(_, _, message)| message.kind() == "heartbeat";
    (0..20_000).for_each(|n| _ = bench.request(C, &numbered(n)).unwrap());
    bench.flush();
    assert_eq!(bench.errors, [Error::TableFull { from: C }]);
    assert!(bytes_of(bench.nodes[1].clone()) < 2 * MIB);

    bench.divert = |_| false;
    bench.beats(1);
    assert_eq!(bench.grants.len(), 20_000);
}

#[test]
fn more_awaited_locks_than_the_idle_limit_do_not_change_views_for_ever() {
    let mut bench = Bench::ready(3, Limits { idle_bytes: 10_000, ..Limits::default() }, Token::new);
    for node in [A, B, C] {
        (0..1000).for_each(|n| _ = bench.request(node, &numbered(n)).unwrap());
    }
    bench.beats(2);
    let epoch = bench.epoch();
    bench.beats(20);
    assert_eq!((bench.grants.len(), bench.epoch()), (1000, epoch));
}

#[test]
fn more_tries_than_the_idle_limit_need_only_one_change_of_view() {
    let mut bench = Bench::ready(3, Limits { idle_bytes: 10_000, ..Limits::default() }, Token::new);
    bench.notes.clear();
    let attempt = Request::default().without_waiting();
    (0..1000).for_each(|n| _ = bench.submit(B, &numbered(n), attempt.clone()));
    bench.beats(20);
    let is_view = |note: &&_| matches!(note, Note::ViewOpened(_));
    // Each of the three nodes notes it.
    assert_eq!((bench.grants.len(), bench.notes.iter().filter(is_view).count()), (1000, 3));
}

#[test]
fn more_held_locks_than_the_idle_limit_do_not_change_views_for_ever() {
    let mut bench = Bench::ready(3, Limits { idle_bytes: 10_000, ..Limits::default() }, Token::new);
    let mut tickets: Vec<_> = (0..1000).map(|n| bench.acquire(B, &numbered(n)).0).collect();
    let epochs = [(); 3].map(|()| {
        for (n, ticket) in (0..).zip(&mut tickets) {
            bench.release(B, &numbered(n), *ticket).unwrap();
            *ticket = bench.acquire(B, &numbered(n)).0;
        }
        bench.epoch()
    });
    assert_eq!(epochs, [epochs[0]; 3]);
}

#[test]
fn as_many_holds_as_the_limit_are_carried_into_a_new_view() {
    let mut bench = Bench::ready(3, Limits::default(), Token::new);
    let tickets: Vec<_> = (0..1 << 16).map(|n| bench.acquire(B, &numbered(n)).0).collect();
    assert_eq!(bench.request(B, &lock()), Err(Error::TooManyLocks { limit: 1 << 16 }));
    bench.call(A, |node, now, out| node.propose(now, set(&[A, B, C]), out)).unwrap();
    (0..1 << 16).for_each(|n| _ = bench.request(C, &numbered(n)).unwrap());
    bench.flush();
    assert_eq!(bench.grants.len(), 0);
    (0..).zip(tickets).for_each(|(n, ticket)| bench.release(B, &numbered(n), ticket).unwrap());
    bench.flush();
    assert_eq!(bench.grants.len(), 1 << 16);
}

#[test]
fn ten_thousand_attempts_that_time_out_leave_nothing_behind() {
    let size_after = |attempts| {
        let mut ready = Bench::ready(3, Limits::default(), Token::new);
        let mut cold = Bench::cold(3, Limits::default(), Token::new);
        ready.acquire(A, &lock());
        for attempt in 0..attempts {
            for (bench, name) in [(&mut ready, lock()), (&mut cold, numbered(attempt))] {
                let ticket = bench.request(B, &name).unwrap();
                bench.flush();
                bench.cancel(B, &name, ticket);
            }
        }
        (bytes_of(ready.nodes), bytes_of(cold.nodes))
    };
    assert_eq!(size_after(10_000), size_after(1));
}

#[test]
fn requests_past_a_limit_are_refused_and_lose_nothing() {
    let limits = Limits { locks: 2, tickets: 3, ..Limits::default() };
    let mut bench = Bench::ready(3, limits, Token::new);
    let (held, _) = bench.acquire(A, &name("a"));
    bench.acquire(A, &name("b"));
    assert_eq!(bench.request(A, &name("c")), Err(Error::TooManyLocks { limit: 2 }));
    let waiting = bench.request(A, &name("a")).unwrap();
    assert_eq!(bench.request(A, &name("a")), Err(Error::TooManyTickets { limit: 3 }));
    bench.requeue(A, &name("a"), held).unwrap();
    assert_eq!(bench.next_grant().1, waiting);
}

#[test]
fn early_messages_past_their_limit_are_refused_and_made_up_for() {
    let mut bench = Bench::ready(3, Limits { early_messages: 2, ..Limits::default() }, Token::new);
    let tickets: Vec<_> = (0..4).map(|n| bench.acquire(B, &numbered(n)).0).collect();
    bench.divert = |(from, to, _)| (*from, *to) == (A, C);
    bench.change_view();
    assert_eq!(bench.errors[0], Error::TooManyEarlyMessages { from: B, limit: 2 });

    bench.divert = |_| false;
    std::mem::take(&mut bench.diverted).into_iter().for_each(|packet| bench.deliver(packet));
    // The report of this hold was among those dropped.
    bench.request(C, &numbered(3)).unwrap();
    bench.beats(5);
    assert!(bench.grants.is_empty());
    bench.release(B, &numbered(3), tickets[3]).unwrap();
    assert_eq!(bench.next_grant().0, C);
}

#[test]
fn running_out_of_fences_starts_a_new_epoch_at_once() {
    let limits = Limits { grants_per_epoch: 4, ..Limits::default() };
    let mut bench = Bench::ready(3, limits, Token::new);
    let mut fences = Vec::new();
    for turn in 0..12 {
        let (ticket, fence) = bench.acquire(NodeId(turn % 3), &lock());
        bench.release(NodeId(turn % 3), &lock(), ticket).unwrap();
        fences.push(fence);
    }
    assert!(fences.is_sorted_by(|earlier, later| earlier < later));
    let epochs = fences.chunk_by(|&one, &other| Epoch::of(one) == Epoch::of(other));
    assert_eq!(epochs.map(<[_]>::len).collect::<Vec<_>>(), [4, 4, 4]);
}
