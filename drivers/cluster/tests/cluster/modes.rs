//! Tries, shared holds and permits: what they cost, and in what order they are served.

use mutex_cluster::{Error, Limits, Mode, NodeId, Output, Refusal, Request, Ticket};

use crate::bench::Bench;
use crate::{A, B, C, D, E, Homing, Token, lock};

fn five() -> Bench<Homing> {
    Bench::ready(5, Limits::default(), Homing::new)
}

fn attempt(mode: Mode) -> Request {
    Request::new(mode).without_waiting()
}

fn permits(count: u32) -> Mode {
    Mode::Permits { count, limit: 4 }
}

fn wait(bench: &mut Bench<Homing>, node: NodeId, mode: Mode) -> Ticket {
    let ticket = bench.submit(node, &lock(), Request::new(mode));
    bench.flush();
    ticket
}

fn release(bench: &mut Bench<Homing>, node: NodeId, ticket: Ticket) {
    bench.release(node, &lock(), ticket).unwrap();
    bench.flush();
}

/// The tickets granted since the last call.
fn granted(bench: &mut Bench<Homing>) -> Vec<Ticket> {
    bench.flush();
    bench.grants.drain(..).map(|(_, ticket, _)| ticket).collect()
}

/// Makes a try, and returns whether it won, and after how many message delays.
fn outcome(bench: &mut Bench<Homing>, node: NodeId, mode: Mode) -> (bool, usize) {
    bench.flush();
    bench.grants.clear();
    bench.others.clear();
    bench.submit(node, &lock(), attempt(mode));
    let delays = bench.delays_until(|bench| !bench.grants.is_empty() || !bench.others.is_empty());
    (bench.others.is_empty(), delays)
}

#[test]
fn a_try_wins_a_free_lock_in_one_round_trip() {
    for mode in [Mode::Exclusive, Mode::Shared, permits(1)] {
        assert_eq!(outcome(&mut five(), C, mode), (true, 2));
        assert_eq!(outcome(&mut five(), A, mode), (true, 0));
    }
}

#[test]
fn a_try_at_a_free_lock_takes_no_more_messages_than_a_wait() {
    let mut bench = five();
    let before = bench.delivered;
    assert_eq!(outcome(&mut bench, C, Mode::Exclusive), (true, 2));
    bench.flush();
    assert_eq!(bench.delivered - before, 2);
}

#[test]
fn a_try_learns_of_a_lone_holder_through_the_home() {
    let mut bench = five();
    wait(&mut bench, B, Mode::Exclusive);
    bench.divert = |(from, to, _)| *from != A && *to != A;
    assert_eq!(outcome(&mut bench, C, Mode::Exclusive), (false, 4));
    bench.flush();
    assert_eq!(bench.diverted, []);
}

#[test]
fn a_try_hears_of_a_holder_within_two_round_trips_wherever_it_is_on_the_route() {
    for passes in 0..4 {
        let mut bench = five();
        [A, B, C, D].into_iter().for_each(|node| _ = wait(&mut bench, node, Mode::Exclusive));
        for _ in 0..passes {
            let (node, ticket, _) = bench.next_grant();
            release(&mut bench, node, ticket);
        }
        assert_eq!(
            outcome(&mut bench, E, Mode::Exclusive),
            (false, if passes == 0 { 2 } else { 4 })
        );
    }
    for (held, tried) in [(Mode::Shared, Mode::Exclusive), (permits(3), permits(2))] {
        let mut bench = five();
        wait(&mut bench, B, held);
        assert_eq!(outcome(&mut bench, C, tried), (false, 4));
    }
}

#[test]
fn a_release_that_is_still_on_its_way_does_not_make_a_lock_busy() {
    for mode in [Mode::Exclusive, Mode::Shared] {
        let mut bench = five();
        let held = wait(&mut bench, B, mode);
        bench.divert = |(from, to, _)| (*from, *to) == (B, A);
        release(&mut bench, B, held);
        bench.grants.clear();
        let ticket = bench.submit(C, &lock(), attempt(Mode::Exclusive));
        bench.flush();
        bench.undivert();
        assert_eq!((granted(&mut bench), bench.others), (vec![ticket], vec![]));
    }
}

#[test]
fn exactly_one_of_many_simultaneous_tries_wins() {
    fn race<P: mutex_cluster::Protocol>(mut bench: Bench<P>) {
        for node in [E, D, C, B, A, E, B] {
            bench.submit(node, &lock(), attempt(Mode::Exclusive));
        }
        bench.flush();
        assert_eq!((bench.grants.len(), bench.others.len()), (1, 6));
    }
    race(five());
    race(Bench::ready(5, Limits::default(), Token::new));
    race(Bench::ready(5, Limits::default(), maekawa::Node::<8>::new));
    race(Bench::ready(5, Limits::default(), ricart_agrawala::Node::<8>::new));
}

#[test]
fn a_try_on_a_node_that_cannot_know_is_not_called_busy() {
    let mut bench = Bench::cold(5, Limits::default(), Homing::new);
    let ticket = bench.submit(B, &lock(), attempt(Mode::Exclusive));
    bench.beats(16);
    assert_eq!((granted(&mut bench), bench.others), (vec![ticket], vec![]));
}

#[test]
fn a_node_that_has_read_reads_again_with_no_message_until_a_writer_asks() {
    let mut bench = five();
    let read = |bench: &mut Bench<Homing>| {
        let before = bench.delivered;
        for node in [B, C, D] {
            let ticket = wait(bench, node, Mode::Shared);
            release(bench, node, ticket);
        }
        bench.delivered - before
    };
    assert_eq!([read(&mut bench), read(&mut bench)], [9, 0]);
    let writer = wait(&mut bench, E, Mode::Exclusive);
    release(&mut bench, E, writer);
    assert_eq!([read(&mut bench), read(&mut bench)], [9, 0]);
}

#[test]
fn readers_and_writers_are_served_in_order_of_arrival() {
    let mut bench = five();
    let first = wait(&mut bench, B, Mode::Shared);
    let writer = wait(&mut bench, C, Mode::Exclusive);
    let readers = [B, D].map(|node| wait(&mut bench, node, Mode::Shared));
    let last = wait(&mut bench, E, Mode::Exclusive);
    assert_eq!(granted(&mut bench), [first]);
    release(&mut bench, B, first);
    assert_eq!(granted(&mut bench), [writer]);
    release(&mut bench, C, writer);
    assert_eq!(granted(&mut bench), readers);
    release(&mut bench, B, readers[0]);
    assert_eq!(granted(&mut bench), []);
    release(&mut bench, D, readers[1]);
    assert_eq!(granted(&mut bench), [last]);
}

#[test]
fn a_downgrade_lets_readers_in_and_no_writer_even_in_a_later_view() {
    for changes_view in [false, true] {
        let mut bench = five();
        let held = wait(&mut bench, B, Mode::Exclusive);
        if changes_view {
            bench.change_view();
        }
        let reader = wait(&mut bench, C, Mode::Shared);
        let downgrade = |bench: &mut Bench<Homing>| {
            bench.call(B, |node, now, out| node.downgrade(now, &lock(), held, out))
        };
        assert_eq!(
            [downgrade(&mut bench), downgrade(&mut bench)],
            [Ok(()), Err(Error::NotExclusive)]
        );
        assert_eq!(granted(&mut bench), [held, reader]);
        let writer = wait(&mut bench, D, Mode::Exclusive);
        release(&mut bench, C, reader);
        assert_eq!(granted(&mut bench), []);
        release(&mut bench, B, held);
        assert_eq!(granted(&mut bench), [writer]);
    }
}

#[test]
fn a_large_request_for_permits_is_not_overtaken_by_small_ones_even_in_a_later_view() {
    let mut bench = five();
    let (one, two) = (wait(&mut bench, B, permits(1)), wait(&mut bench, C, permits(2)));
    let large = wait(&mut bench, D, permits(3));
    bench.change_view();
    let small = wait(&mut bench, E, permits(1));
    assert_eq!(granted(&mut bench), [one, two]);
    release(&mut bench, C, two);
    assert_eq!(granted(&mut bench), [large]);
    release(&mut bench, B, one);
    assert_eq!(granted(&mut bench), [small]);
}

#[test]
fn permits_that_waited_together_share_a_turn_and_later_ones_do_not() {
    let mut bench = five();
    let all = wait(&mut bench, C, permits(4));
    let mut waits = Vec::new();
    let mut ask = |bench: &mut Bench<Homing>, (node, count)| {
        waits.push((node, wait(bench, node, permits(count))));
    };
    [(B, 4), (B, 2), (B, 2), (B, 2), (D, 4), (E, 4)].into_iter().for_each(|it| ask(&mut bench, it));
    assert_eq!(granted(&mut bench), [all]);
    // B took its place in line for its first request. It takes another now, for the three that wait.
    release(&mut bench, C, all);
    [(B, 2), (C, 4)].into_iter().for_each(|it| ask(&mut bench, it));
    let mut order = Vec::new();
    while let Some((node, ticket, _)) = bench.grants.pop_front() {
        order.push(waits.iter().position(|&wait| wait == (node, ticket)).unwrap());
        release(&mut bench, node, ticket);
    }
    assert_eq!(order, [0, 4, 5, 1, 2, 3, 7, 6]);
}

#[test]
fn a_disagreement_about_a_held_name_is_refused_with_both_sides() {
    let other = Mode::Permits { count: 1, limit: 5 };
    let pairs = [
        (permits(2), other),
        (permits(2), Mode::Exclusive),
        (Mode::Shared, other),
        (Mode::Exclusive, other),
    ];
    for ((held, asked), node) in pairs.into_iter().flat_map(|pair| [(pair, B), (pair, C)]) {
        let mut bench = five();
        let holder = wait(&mut bench, B, held);
        let ticket = wait(&mut bench, node, asked);
        bench.beats(1);
        let why = Refusal::Mismatch { asked, held, node: B };
        assert_eq!(bench.others, [(node, Output::Refused { name: lock(), ticket, why })]);
        // Once it is free, the name can be anything.
        release(&mut bench, B, holder);
        let ticket = wait(&mut bench, node, asked);
        assert_eq!(granted(&mut bench), [holder, ticket]);
    }
    assert_eq!(
        Refusal::Mismatch { asked: other, held: permits(2), node: B }.to_string(),
        "this request (1 of 5 permits) does not agree with how node 1 holds the name (2 of 4 permits)"
    );
}

#[test]
fn a_request_for_no_permits_or_too_many_is_an_error() {
    for count in [0, 5] {
        let request = Request::new(permits(count));
        let result = five().call(B, |node, now, out| node.submit(now, &lock(), request, None, out));
        assert_eq!(result, Err(Error::BadPermits { count, limit: 4 }));
    }
}

#[test]
fn giving_up_a_carried_wait_does_not_free_what_a_try_on_the_same_node_has_won() {
    let mut bench = Bench::cold(5, Limits::default(), Homing::new);
    let won = bench.submit(B, &lock(), attempt(Mode::Exclusive));
    let waiter = wait(&mut bench, B, Mode::Exclusive);
    bench.beats(16);
    bench.change_view();
    bench.cancel(B, &lock(), waiter);
    wait(&mut bench, C, Mode::Exclusive);
    assert_eq!(granted(&mut bench), [won]);
}

#[test]
fn a_downgrade_outranks_the_record_that_was_sent_during_the_exclusive_hold() {
    // Under Lamport's algorithm a holder answers requests.
    let mut bench = Bench::ready(3, Limits::default(), lamport_mutex::Node::<8>::new);
    let reader = bench.submit(B, &lock(), Request::new(Mode::Shared));
    bench.next_grant();
    bench.release(B, &lock(), reader).unwrap();
    let (held, _) = bench.acquire(B, &lock());
    bench.request(C, &lock()).unwrap();
    bench.flush();
    bench.call(B, |node, now, out| node.downgrade(now, &lock(), held, out)).unwrap();
    bench.flush();
    assert!(bench.grants.is_empty());
}

#[test]
fn late_news_of_an_earlier_release_does_not_free_a_later_share() {
    let mut bench = five();
    let first = wait(&mut bench, B, Mode::Shared);
    let given_up = wait(&mut bench, C, Mode::Exclusive);
    bench.divert = |(from, to, _)| (*from, *to) == (B, C);
    release(&mut bench, B, first);
    bench.cancel(C, &lock(), given_up);
    let second = wait(&mut bench, B, Mode::Shared);
    wait(&mut bench, C, Mode::Exclusive);
    bench.undivert();
    assert_eq!(granted(&mut bench), [first, second]);
}

#[test]
fn a_mismatch_is_refused_even_behind_a_waiter_for_permits() {
    for asked in [Mode::Exclusive, Mode::Permits { count: 1, limit: 5 }] {
        let mut bench = five();
        wait(&mut bench, B, permits(4));
        wait(&mut bench, C, permits(1));
        let ticket = wait(&mut bench, D, asked);
        bench.beats(1);
        let why = Refusal::Mismatch { asked, held: permits(4), node: B };
        assert_eq!(bench.others, [(D, Output::Refused { name: lock(), ticket, why })]);
    }
}
