//! Membership alone: no locks and no algorithm.

mod changes;
mod conflicts;
mod health;
mod heartbeats;
mod messages;
mod other_rosters;
mod peers;
mod policy;
mod promises;
mod rosters;
mod samples;

use alloc::vec::Vec;
use core::time::Duration;

use super::*;

const LEASE: Duration = Duration::from_secs(3);

/// Three nodes on a perfect network, and what each has told its lock table and when.
struct Trio {
    nodes: [Membership; 3],
    told: [Vec<(Time, Effect)>; 3],
}

impl Trio {
    fn new() -> Self {
        let node = |id: u16| {
            let config = Config::new(NodeId(id), 3);
            let boot = Boot { now: Time(0), incarnation: Incarnation(id.into()), stored: None };
            let roster = Roster::new(["a", "b", "c"]);
            Membership::new(
                config,
                Terms::new(&config, roster.origin(), "none", 0),
                &boot,
                roster,
                None,
            )
        };
        Self { nodes: [0, 1, 2].map(node), told: Default::default() }
    }

    /// Runs the first `alive` nodes.
    fn run(&mut self, alive: usize, end: Time) {
        let nodes = &mut self.nodes[..alive];
        while let Some(now) = nodes.iter().map(Membership::deadline).min().filter(|&t| t <= end) {
            for node in nodes.iter_mut() {
                if node.read_clock(now) {
                    node.tick(false);
                }
            }
            while let Some((id, effect)) =
                (0..alive).find_map(|i| Some((i, nodes[i].next_effect()?)))
            {
                match effect {
                    Effect::Send(to, _) if to.index() >= alive => {}
                    Effect::Send(to, sent) => {
                        nodes[to.index()].receive(NodeId(id as u16), sent).unwrap()
                    }
                    Effect::Store(epoch) => nodes[id].stored(epoch).unwrap(),
                    Effect::Note(_) => {}
                    effect => self.told[id].push((now, effect)),
                }
            }
        }
    }
}

#[test]
fn a_view_is_promised_then_answered_then_opened_and_then_the_lease_runs() {
    let mut trio = Trio::new();
    let opening = Time(0) + LEASE * 12 / 10;
    trio.run(3, opening);
    let view = View { epoch: Epoch(1), members: Members::all(3), home: NodeId(0) };
    let lease = Effect::Lease(opening + LEASE * 9 / 11);
    let expected = [
        Effect::Promised(view, crate::ids::Fences::of(view.epoch, view.epoch)),
        Effect::Answered,
        Effect::Opened(view),
        lease,
    ];
    for told in trio.told {
        assert_eq!(told, expected.clone().map(|effect| (opening, effect)));
    }
}

#[test]
fn the_lease_lapses_on_time_without_a_majority() {
    let mut trio = Trio::new();
    trio.run(3, Time(0) + LEASE * 2);
    let until = trio.nodes[0].lease().unwrap();
    trio.run(1, Time(0) + LEASE * 5);
    assert_eq!(trio.told[0].last(), Some(&(until, Effect::Lapsed)));
    assert_eq!(trio.nodes[0].suspects(), Members::all(3).without(NodeId(0)));
}
