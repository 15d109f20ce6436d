//! Names, tickets and turns.

use mutex_cluster::{
    Blocked, Cluster, Config, Error, Limits, Name, NameError, NodeId, Output, Time,
};

use crate::bench::{BEAT, Bench, boot};
use crate::{A, B, C, Primary, Token, lock, name, set};

fn three() -> Bench<Token> {
    Bench::ready(3, Limits::default(), Token::new)
}

#[test]
fn names_are_independent_locks_or_are_refused() {
    let mut bench = three();
    let longest = "x".repeat(Name::MAX_LEN);
    for (text, node) in ["a", "a/b", "A", "a ", "ключ/鍵", "\0", &longest].into_iter().zip(0..)
    {
        bench.acquire(NodeId(node % 3), &name(text));
    }
    assert_eq!(Name::new(""), Err(NameError::Empty));
    assert_eq!(Name::new(&(longest + "x")), Err(NameError::TooLong(1025)));
}

#[test]
fn a_hundred_local_waiters_go_in_order_and_other_nodes_keep_their_turns() {
    let mut bench = three();
    let crowd: Vec<_> = (0..100).map(|_| bench.request(A, &lock()).unwrap()).collect();
    bench.request(B, &lock()).unwrap();
    for (turn, expected) in crowd.into_iter().enumerate() {
        let (node, ticket, _) = bench.next_grant();
        assert_eq!((node, ticket, bench.grants.len()), (A, expected, 0), "turn {turn}");
        bench.release(A, &lock(), ticket).unwrap();
        let (node, ticket, _) = bench.next_grant();
        assert_eq!(node, B);
        bench.requeue(B, &lock(), ticket).unwrap();
    }
}

#[test]
fn nodes_keep_their_turns_when_every_hold_outlasts_a_view() {
    let mut bench = Bench::ready(5, Limits::default(), Token::new);
    (0..5).for_each(|id| _ = bench.request(NodeId(id), &lock()).unwrap());
    let mut turns = [0; 5];
    for _ in 0..20 {
        let (node, ticket, _) = bench.next_grant();
        turns[node.index()] += 1;
        bench.change_view();
        bench.requeue(node, &lock(), ticket).unwrap();
    }
    assert_eq!(turns, [4; 5]);
}

#[test]
fn a_wait_that_was_carried_into_a_view_and_given_up_holds_nobody_back() {
    for steps in 0..40 {
        let mut bench = three();
        let (held, _) = bench.acquire(A, &lock());
        let given_up = bench.request(B, &lock()).unwrap();
        bench.change_view();
        bench.request(C, &lock()).unwrap();
        bench.call(A, |node, now, out| node.propose(now, set(&[A, B, C]), out)).unwrap();
        (0..steps).for_each(|_| _ = bench.step());
        bench.cancel(B, &lock(), given_up);
        bench.release(A, &lock(), held).unwrap();
        assert_eq!((bench.next_grant().0, bench.errors), (C, vec![]), "after {steps} steps");
    }
}

#[test]
fn cancelling_at_any_point_lets_the_next_waiter_proceed() {
    for steps in 0..12 {
        for next in [B, C] {
            let mut bench = three();
            let (held, _) = bench.acquire(A, &lock());
            let dropped = bench.request(B, &lock()).unwrap();
            let waiting = bench.request(next, &lock()).unwrap();
            bench.release(A, &lock(), held).unwrap();
            (0..steps).for_each(|_| _ = bench.step());
            bench.cancel(B, &lock(), dropped);
            bench.flush();
            let (node, ticket, _) = bench.grants.pop_back().unwrap();
            assert_eq!((node, ticket), (next, waiting), "after {steps} steps");
        }
    }
}

#[test]
fn a_late_cancel_or_release_does_not_end_the_next_hold() {
    let mut bench = three();
    let (first, _) = bench.acquire(A, &lock());
    let second = bench.request(A, &lock()).unwrap();
    assert_eq!(bench.release(A, &lock(), second), Err(Error::NotHeld));
    bench.release(A, &lock(), first).unwrap();
    bench.cancel(A, &lock(), first);
    bench.cancel(A, &name("other"), second);
    assert_eq!(bench.release(A, &lock(), first), Err(Error::NotHeld));
    assert_eq!(bench.nodes[0].sure_until(&lock(), first), None);
    assert!(bench.nodes[0].sure_until(&lock(), second).is_some());
}

#[test]
fn a_ticket_of_an_earlier_run_ends_nothing() {
    let run = |incarnation| Cluster::new(Config::new(A, 3), boot(incarnation), Token::new).unwrap();
    let stale = run(0x5eed_0000_0000).request(Time(0), &lock(), drop).unwrap();
    let mut node = run(0xfeed_0000_0000);
    node.request(Time(0), &lock(), drop).unwrap();
    node.cancel(Time(0), &lock(), stale, drop);
    assert_eq!(node.locks().count(), 1);
}

#[test]
fn a_node_reports_its_locks_and_until_when_they_are_sure() {
    let mut bench = three();
    let (ticket, fence) = bench.acquire(B, &lock());
    bench.request(B, &lock()).unwrap();
    let node = &bench.nodes[1];
    let locks: Vec<_> = node.locks().map(|lock| (lock.name, lock.hold, lock.waiters)).collect();
    assert_eq!(locks, [(lock(), Some((ticket, fence)), 1)]);
    assert_eq!(node.sure_until(&lock(), ticket), Some(bench.now + BEAT * 10 * 9 / 11));
    assert_eq!(node.next_deadline(), bench.now + BEAT);
    assert_eq!(bench.nodes[0].locks().count(), 0);
}

#[test]
fn leaving_ends_holds_before_it_says_goodbye_and_is_for_good() {
    let mut bench = three();
    let (ticket, _) = bench.acquire(B, &lock());
    let (node, now, mut outputs) = (&mut bench.nodes[1], bench.now, Vec::new());
    node.leave(now, |output| outputs.push(output));
    assert_eq!(outputs[0], Output::Lost { name: lock(), ticket });
    assert!(matches!(&outputs[1], Output::Send { message, .. } if message.kind() == "goodbye"));

    let silent = |output| panic!("{output:?}");
    node.tick(now + 100 * BEAT, silent);
    node.leave(now, silent);
    assert_eq!(node.request(now, &lock(), silent), Err(Error::Left));
    assert_eq!((node.readiness(), node.view(), node.lease()), (Err(Blocked::Left), None, None));
}

#[test]
fn an_acquisition_costs_only_the_algorithms_own_messages() {
    let mut bench = Bench::ready(5, Limits::default(), Primary::new);
    let before = bench.delivered;
    let (ticket, _) = bench.acquire(C, &lock());
    bench.release(C, &lock(), ticket).unwrap();
    bench.flush();
    assert_eq!(bench.delivered - before, 3);
}

#[test]
fn a_saturated_hand_off_is_one_message_and_no_allocation() {
    let mut bench = Bench::ready(5, Limits::default(), Token::new);
    let lock = name("a name that is too long to be stored inline");
    (0..5).for_each(|id| _ = bench.request(NodeId(id), &lock).unwrap());
    let hand_off = |bench: &mut Bench<Token>| {
        let (node, ticket, _) = bench.next_grant();
        bench.requeue(node, &lock, ticket).unwrap();
    };
    (0..20).for_each(|_| hand_off(&mut bench));
    let before = bench.delivered;
    let heap = allocation_counter::measure(|| (0..1000).for_each(|_| hand_off(&mut bench)));
    assert_eq!((bench.delivered - before, heap.count_total), (1000, 0));
}

#[test]
fn locking_again_with_nobody_else_asking_needs_no_message_and_no_allocation() {
    let mut bench = three();
    let name = lock();
    let (mut ticket, _) = bench.acquire(B, &name);
    let before = bench.delivered;
    let heap = allocation_counter::measure(|| {
        for _ in 0..1000 {
            bench.release(B, &name, ticket).unwrap();
            ticket = bench.acquire(B, &name).0;
        }
    });
    assert_eq!((bench.delivered - before, heap.count_total), (0, 0));
}

#[test]
fn waiters_that_are_cancelled_in_any_order_leave_the_rest_in_theirs() {
    let mut bench = three();
    let (mut held, _) = bench.acquire(A, &lock());
    let mut tickets = Vec::from_iter((0..200_000).map(|_| bench.request(A, &lock()).unwrap()));
    fastrand::Rng::with_seed(1).shuffle(&mut tickets);
    tickets.drain(10..).for_each(|ticket| bench.cancel(A, &lock(), ticket));
    tickets.sort();
    for expected in tickets {
        bench.release(A, &lock(), held).unwrap();
        held = bench.next_grant().1;
        assert_eq!(held, expected);
    }
}
