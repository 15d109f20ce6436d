//! Locks and guards on a healthy network.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use mutex_tokio::{Error, Guard, Limits, Node};
use tokio::time::{Instant, sleep, timeout};

use crate::support::simulation::{DELAY, LEASE, Net, PATIENCE, simulate};
use crate::support::{Referee, assert_says};

async fn contend(nodes: &[Node], tasks_per_node: usize, turns: usize) -> Vec<u16> {
    let referee = Referee::default();
    let tasks = nodes.iter().cycle().take(nodes.len() * tasks_per_node).map(async |node| {
        for _ in 0..turns {
            referee.turn(node, sleep(DELAY)).await;
        }
    });
    join_all(tasks).await;
    referee.turns()
}

#[test]
fn every_algorithm_takes_turns() {
    macro_rules! check {
        ($($algorithm:ident),*) => {$(
            simulate(4, async |net: &Net| {
                let start = |config| Node::start_with(config, $algorithm::Node::<4>::new);
                let nodes = net.start_all_with(start).await;
                assert_eq!(contend(&nodes, 2, 5).await.len(), 40);
            });
        )*};
    }
    check!(lamport_mutex, maekawa, neilsen_mizuno, primary_site, raymond, ricart_agrawala);
}

#[test]
fn a_hundred_tasks_go_one_at_a_time_and_other_nodes_keep_their_turns() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let referee = Referee::default();
        let crowd = join_all((0..100).map(|_| referee.turn(&nodes[0], sleep(DELAY))));
        let others = join_all(nodes[1..].iter().map(|node| referee.turn(node, sleep(DELAY))));
        tokio::join!(crowd, others);
        let turns = referee.turns();
        assert_eq!(turns.len(), 102);
        assert!(turns[..6].contains(&1) && turns[..6].contains(&2), "{turns:?}");
    });
}

#[test]
fn a_contended_hand_off_is_one_message() {
    simulate(5, async |net: &Net| {
        let nodes = net.start_all().await;
        let turns = contend(&nodes, 1, 100).await;
        let sent: u64 =
            nodes.iter().map(|node| node.status().counters.algorithm_messages_sent).sum();
        // Each node broadcasts one request, to join the queue.
        assert!((490..=520).contains(&sent), "{sent} messages for {} turns", turns.len());
    });
}

#[test]
fn all_that_is_due_to_a_peer_leaves_in_one_write() {
    simulate(2, async |net: &Net| {
        let nodes = net.start_all().await;
        let before = nodes[1].status().counters;
        let _guards = join_all((0..50).map(async |n| nodes[1].lock(&n.to_string()).await)).await;
        let after = nodes[1].status().counters;
        assert_eq!(after.algorithm_messages_sent - before.algorithm_messages_sent, 50);
        assert!(after.writes - before.writes <= 3, "one write, and perhaps heartbeats");
    });
}

#[test]
fn a_lone_release_leaves_at_once() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        for round in 0..10 {
            let guard = nodes[1].lock("x").await.unwrap();
            let mut next = pin!(nodes[2].lock("x"));
            assert!(timeout(DELAY * (5 + round), &mut next).await.is_err());
            drop(guard);
            assert!(timeout(DELAY * 3, next).await.unwrap().unwrap().is_held());
        }
    });
}

#[test]
fn release_writes_before_its_task_yields() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let (holder, guard) = (nodes[1].clone(), nodes[1].lock("x").await.unwrap());
        let mut next = pin!(nodes[2].lock("x"));
        assert!(timeout(DELAY * 5, &mut next).await.is_err());
        net.on(1, async move {
            let before = holder.status().counters.writes;
            guard.release();
            assert!(holder.status().counters.writes > before);
        })
        .await;
        assert!(timeout(DELAY * 3, next).await.unwrap().unwrap().is_held());
    });
}

#[test]
fn a_loop_that_never_waits_yields_even_if_the_clock_stands_still() {
    simulate(1, async |net: &Net| {
        let node = net.start(0).await;
        node.ready(PATIENCE).await.unwrap();
        let other_task = tokio::spawn(async {});
        for _ in 0..5000 {
            drop(node.lock("x").await.unwrap());
        }
        assert!(other_task.is_finished());
    });
}

#[test]
fn dropping_the_future_at_any_point_lets_the_next_waiter_in() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let mut granted_unseen = 0;
        // From before the request has left, past the grant in flight, to after its arrival.
        for millis in 0..16 {
            let holder = nodes[0].lock("x").await.unwrap();
            let mut abandoned = Box::pin(nodes[1].lock("x"));
            assert!((&mut abandoned).now_or_never().is_none());
            drop(holder);
            sleep(Duration::from_millis(millis)).await;
            granted_unseen += nodes[1].status().locks.iter().filter(|l| l.hold.is_some()).count();
            drop(abandoned);
            drop(nodes[2].lock_timeout("x", LEASE / 10).await.unwrap());
            assert!(nodes[1].status().locks.is_empty());
        }
        assert!((1..16).contains(&granted_unseen));
    });
}

#[test]
fn ten_thousand_timeouts_leave_nothing_behind() {
    simulate(2, async |net: &Net| {
        let nodes = net.start_all().await;
        let holder = nodes[0].lock("x").await.unwrap();
        for _ in 0..100 {
            for result in join_all((0..100).map(|_| nodes[1].lock_timeout("x", DELAY))).await {
                assert!(matches!(result, Err(Error::Timeout { .. })), "{result:?}");
            }
        }
        let status = nodes[1].status();
        assert!(status.locks.is_empty());
        assert_eq!(status.counters.algorithm_messages_sent, 1);
        drop(holder);
        assert!(nodes[1].lock_timeout("x", LEASE).await.unwrap().is_held());
    });
}

#[test]
fn a_small_roster_uses_fifteen_thousand_names_in_one_view() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let view = nodes[0].status().view;
        for order in 0..15_000 {
            drop(nodes[0].lock(&format!("order/{order}")).await.unwrap());
        }
        sleep(LEASE).await;
        assert_eq!(nodes[0].status().view, view);
    });
}

#[test]
fn a_roster_of_seventeen_takes_turns() {
    simulate(17, async |net: &Net| {
        assert_eq!(contend(&net.start_all().await, 1, 2).await.len(), 34);
    });
}

#[test]
fn odd_names_are_independent_or_refused() {
    simulate(2, async |net: &Net| {
        let nodes = net.start_all().await;
        let longest = "n".repeat(1024);
        let mut guards = Vec::new();
        for (turn, name) in ["a", "a/b", "A", "a ", "锁", "a\nb", &longest].into_iter().enumerate()
        {
            guards.push(nodes[turn % 2].lock_timeout(name, LEASE).await.unwrap());
            assert_eq!(guards[turn].name(), name);
            let other = nodes[1 - turn % 2].lock_timeout(name, DELAY * 10).await;
            assert!(matches!(other, Err(Error::Timeout { .. })));
        }
        assert_says(nodes[0].lock("").await.unwrap_err(), &["empty"]);
        assert_says(nodes[0].lock(&"n".repeat(1 << 20)).await.unwrap_err(), &["1048576"]);
    });
}

#[test]
fn locks_taken_together_in_any_order_do_not_deadlock() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let orders = [["a", "b", "c"], ["c", "b", "a"], ["b", "a", "b"]];
        let rounds = nodes.iter().zip(orders).map(async |(node, names)| {
            for _ in 0..20 {
                let guards = node.lock_all(names).await.unwrap();
                sleep(DELAY).await;
                assert!(names.iter().all(|&name| guards[name].is_held()));
            }
        });
        timeout(PATIENCE, join_all(rounds)).await.unwrap();
    });
}

#[test]
fn a_limit_refuses_at_once_and_a_release_makes_room() {
    simulate(1, async |net: &Net| {
        let node =
            net.launch(0, net.config(0).limits(Limits { locks: 2, ..Limits::default() })).await;
        let (first, _second) = (node.lock("a").await.unwrap(), node.lock("b").await.unwrap());
        assert!(matches!(node.lock("c").now_or_never(), Some(Err(Error::Limit(_)))));
        drop(first);
        assert!(node.lock("c").await.unwrap().is_held());
    });
}

#[test]
fn heartbeats_move_the_deadline_on() {
    simulate(3, async |net: &Net| {
        let nodes = net.start_all().await;
        let guard = nodes[0].lock("x").await.unwrap();
        for _ in 0..5 {
            let left = guard.deadline().unwrap() - Instant::now();
            assert!(LEASE / 2 < left && left < LEASE, "{left:?}");
            assert!(timeout(LEASE, guard.lost()).await.is_err());
        }
        let fence = nodes[0].with_lock("y", async |fence| fence).await.unwrap();
        assert!(nodes[1].lock("y").await.unwrap().fence() > fence);
    });
}

/// Fails to compile if a handle, guard or future cannot move between threads.
const _: fn(Node, Guard) = |node, guard| {
    fn owned<T: Send + Sync + 'static>(_: T) {}
    fn send<T: Send>(_: T) {}
    send((node.lock("x"), node.lock_all(["x"]), node.lock_timeout("x", LEASE), node.ready(LEASE)));
    send((node.with_lock("x", async |_| ()), node.shutdown(), guard.lost()));
    owned((node, guard));
};
