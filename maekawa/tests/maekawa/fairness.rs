//! Once a request R has reached its quorum, no other node enters more than twice before it.
//!
//! A voter grants only to the head of its queue, so from then on R's voters grant only to requests
//! earlier than R. Another node may finish the request that it has open. Its next one needs a fresh
//! grant from one of R's voters, and that grant carries a clock which puts the one after behind R.

use maekawa::quorums::{BinaryTree, Cyclic, Explicit};
use maekawa::{Message, Protocol, QuorumSystem, Status};

use crate::{Run, asking, script};

#[test]
fn trap_a_grant_without_the_voters_clock() {
    let mut run = asking(&[[3]; 4]).detailed();
    for _ in 0..100 {
        run.request(0).finish();
    }
    run.clear_transcript().request(1).request(2).request(0).settle();
    run.note("only their grants tell n1 and n2 that their clocks are 100 ticks behind");
    run.requeue(1).settle().requeue(2).settle();
    insta::assert_snapshot!(run, @r"
    n1 requests -> Request(Timestamp(1)) to n3
    n2 requests -> Request(Timestamp(1)) to n3
    n0 requests -> Request(Timestamp(101)) to n3
    n3 gets Request(Timestamp(1)) from n1 -> Grant { fence: Fence(100), clock: Timestamp(100) } to n1
    n3 gets Request(Timestamp(1)) from n2 -> Failed(Timestamp(1)) to n2
    n3 gets Request(Timestamp(101)) from n0 -> Failed(Timestamp(101)) to n0
    n1 gets Grant { fence: Fence(100), clock: Timestamp(100) } from n3 -> enters with fence 101
    n2 gets Failed(Timestamp(1)) from n3
    n0 gets Failed(Timestamp(101)) from n3
    # only their grants tell n1 and n2 that their clocks are 100 ticks behind
    n1 requeues -> Release(Fence(101)) to n3; Request(Timestamp(101)) to n3
    n3 gets Release(Fence(101)) from n1 -> Grant { fence: Fence(101), clock: Timestamp(101) } to n2
    n3 gets Request(Timestamp(101)) from n1 -> Failed(Timestamp(101)) to n1
    n2 gets Grant { fence: Fence(101), clock: Timestamp(101) } from n3 -> enters with fence 102
    n1 gets Failed(Timestamp(101)) from n3
    n2 requeues -> Release(Fence(102)) to n3; Request(Timestamp(102)) to n3
    n3 gets Release(Fence(102)) from n2 -> Grant { fence: Fence(102), clock: Timestamp(101) } to n0
    n3 gets Request(Timestamp(102)) from n2 -> Failed(Timestamp(102)) to n2
    n0 gets Grant { fence: Fence(102), clock: Timestamp(101) } from n3 -> enters with fence 103
    n2 gets Failed(Timestamp(102)) from n3
    ");
    assert_eq!(run.holder(), Some(0));
}

/// Takes one random step under full load, and returns who entered.
fn step(run: &mut Run, rng: &mut fastrand::Rng) -> Option<u16> {
    let cluster = run.cluster();
    let (entries, in_flight) = (cluster.entries(), cluster.in_flight());
    let node = rng.u16(..cluster.nodes().len() as u16);
    match (run.node(node).status(), rng.choice(in_flight).cloned()) {
        (Status::Idle, _) if rng.u8(..8) == 0 => run.request(node),
        (Status::Held(_), _) => run.release(node),
        (_, Some(sent)) => run.deliver_where(sent.from.0, sent.to.0, |m| *m == *sent.message),
        _ => run,
    };
    run.clear_transcript().holder().filter(|_| run.cluster().entries() > entries)
}

/// The most entries of one node while another's request waited at all its voters.
fn worst_overtaking(system: &impl QuorumSystem, seed: u64) -> u32 {
    let size = usize::from(system.cluster_size());
    let (mut run, mut rng) = (script(system), fastrand::Rng::with_seed(seed));
    let mut overtaken = vec![vec![0; size]; size];
    let mut worst = 0;
    for _ in 0..1000 {
        let Some(entrant) = step(&mut run, &mut rng).map(usize::from) else { continue };
        overtaken[entrant].fill(0);
        for waiter in run.cluster().nodes().iter().filter(|node| node.status() == Status::Waiting) {
            let mut in_flight = run.cluster().in_flight().iter();
            if !in_flight.any(|sent| sent.from == waiter.id() && sent.message.kind() == "request") {
                let count = &mut overtaken[waiter.id().index()][entrant];
                *count += 1;
                worst = worst.max(*count);
            }
        }
    }
    worst
}

#[test]
fn no_node_overtakes_a_request_more_than_twice_whatever_the_delays() {
    let one_voter = Explicit::new(4, &[[3]]).unwrap();
    let worst = (0..40).flat_map(|seed| {
        [
            worst_overtaking(&Cyclic::new(7), seed),
            worst_overtaking(&BinaryTree::new(7), seed),
            worst_overtaking(&one_voter, seed),
        ]
    });
    assert_eq!(worst.max(), Some(2), "the bound holds, and is reached");
}
