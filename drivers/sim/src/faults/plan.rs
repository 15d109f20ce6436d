//! Draws a storm's setup and faults from its seed.
//!
//! Each storm has only some kinds of fault, in its own mix. With all kinds in every run, changes of
//! view would be so frequent that they would cure a stuck lock before anyone saw it.

use std::time::Duration;

use fastrand::Rng;
use mutex_cluster::{Epoch, Limits, Members, NodeId};

use super::world::Assumptions;
use super::{Link, Setup, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Crash,
    Leave,
    Wipe,
    WipeAll,
    Restore,
    Pause,
    PauseAll,
    StopClock,
    Drift,
    WallClock,
    SlowDisk,
    Partition,
    OneWayPartition,
    BrokenLink,
    Replay,
    Propose,
    Twin,
}

const KINDS: [Kind; 17] = [
    Kind::Crash,
    Kind::Leave,
    Kind::Wipe,
    Kind::WipeAll,
    Kind::Restore,
    Kind::Pause,
    Kind::PauseAll,
    Kind::StopClock,
    Kind::Drift,
    Kind::WallClock,
    Kind::SlowDisk,
    Kind::Partition,
    Kind::OneWayPartition,
    Kind::BrokenLink,
    Kind::Replay,
    Kind::Propose,
    Kind::Twin,
];

/// In some storms nothing silences a twin's peers, and they alone must keep it from doing harm.
const KINDS_WITH_TWINS: [Kind; 5] =
    [Kind::Twin, Kind::Twin, Kind::Drift, Kind::WallClock, Kind::Replay];

/// The kinds of message that a link may single out.
pub(super) const TARGETS: [&str; 7] =
    ["heartbeat", "heartbeat-ack", "propose", "promise", "open", "waiting", "released"];

const YEAR: i64 = 365 * 24 * 60 * 60;

/// Steps that start a fault, and those that end it.
#[derive(Debug, Default)]
pub(super) struct Fault {
    pub start: Vec<Step>,
    pub end: Vec<Step>,
}

pub(super) struct FaultPlan {
    rng: Rng,
    pub setup: Setup,
    kinds: Vec<Kind>,
    /// The mean time between faults.
    spacing: Duration,
    has_lasting_twin: bool,
    /// How many machines can have a seat in the roster.
    pub machines: u16,
    twin: Option<NodeId>,
}

impl FaultPlan {
    pub fn new(size: u16, seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let calm = Setup::new(size);
        let mut limits = Limits::default();
        match rng.u8(..8) {
            0 => limits.grants_per_epoch = rng.u32(1..10),
            1 => limits.idle_bytes = rng.usize(1..2000),
            2 => (limits.locks, limits.tickets) = (2, 4),
            _ => {}
        }
        let setup = Setup {
            seed,
            limits,
            latency: calm.lease / pick(&mut rng, &[2000, 200, 50, 25]),
            write_time: calm.lease / pick(&mut rng, &[2000, 100, 10]),
            stored: rng.bool().then_some(Epoch::ZERO),
            ..calm
        };
        let mut kinds: Vec<_> = (0..rng.usize(1..=8)).map(|_| pick(&mut rng, &KINDS)).collect();
        if rng.u8(..16) == 0 {
            kinds = KINDS_WITH_TWINS.to_vec();
        }
        let spacing = calm.lease / 10 * pick(&mut rng, &[1, 3, 6, 15]);
        Self { rng, setup, kinds, spacing, has_lasting_twin: false, machines: size, twin: None }
    }

    /// Keeps the last spare machine for twins. The others may join, if the roster changes.
    pub fn with_spares(mut self, spares: Members, changes_roster: bool) -> Self {
        self.twin = spares.iter().last();
        if changes_roster && let Some(twin) = self.twin {
            self.machines = twin.0;
        }
        self
    }

    pub fn assumptions(&self) -> Assumptions {
        let forgets = |kind| matches!(kind, &Kind::WipeAll | &Kind::Restore | &Kind::Twin);
        Assumptions {
            twin: self.twin,
            peers_can_talk: self.kinds == KINDS_WITH_TWINS,
            may_forget_rosters: self.kinds.iter().any(forgets),
        }
    }

    pub fn time_to_next_fault(&mut self) -> Duration {
        self.spacing * self.rng.u32(..200) / 100
    }

    pub fn length_of(&mut self, fault: &Fault) -> Duration {
        // A twin can do nothing until its first lease is over.
        let is_twin = matches!(fault.start.first(), Some(Step::Twin { .. }));
        self.length_of_fault() + self.setup.lease * u32::from(is_twin)
    }

    /// Often close to a lease, where the races are.
    fn length_of_fault(&mut self) -> Duration {
        let hundredths = pick(&mut self.rng, &[(0, 20), (60, 120), (0, 300)]);
        self.setup.lease * self.rng.u32(hundredths.0..hundredths.1) / 100
    }

    /// Mostly at the limits of what the nodes allow for.
    pub fn drift(&mut self, node: NodeId) -> Step {
        let limit = self.setup.config(node).drift_ppm as i32;
        let within = self.rng.i32(-limit..=limit);
        Step::Drift(node, pick(&mut self.rng, &[-limit, limit, within]))
    }

    fn bad_link(&mut self) -> Link {
        let lease = self.setup.lease;
        match self.rng.u8(..14) {
            0..3 => Link::Cut,
            3..5 => Link::Stalled,
            5 => Link::Flaky,
            6 => Link::Delayed(lease * self.rng.u32(5..60) / 100),
            7 => Link::Limited { bytes_per_second: self.rng.u64(1000..20_000) },
            8 => Link::Flapping { period: lease / self.rng.u32(2..15), down: lease / 40 },
            _ => Link::Losing(pick(&mut self.rng, &TARGETS)),
        }
    }

    /// `blank` are the nodes with no stored epoch. Unless the wall clock can stand in for lost epochs,
    /// they stay fewer than a majority, and no backup is restored.
    pub fn fault(&mut self, blank: Members, epochs_keep_to_the_clock: bool) -> Fault {
        let has_floor = epochs_keep_to_the_clock && !self.kinds.contains(&Kind::WallClock);
        let all = Members::all(self.machines);
        let (node, other) = (self.node(), self.node());
        let linked = self.twin.map_or(all, |twin| all.with(twin));
        let side: Members = linked.iter().filter(|_| self.rng.u8(..3) == 0).collect();
        let (side, link) = (side.with(node), self.bad_link());
        // A twin's disk is as old as a backup, and a node without an epoch may learn from it.
        let twin = self.twin.filter(|_| has_floor || !self.kinds.contains(&Kind::Wipe));
        let (one, two) = (Members::NONE.with(node), Members::NONE.with(other));
        let fault = |start, end| Fault { start: vec![start], end: vec![end] };
        let once = |step| Fault { start: vec![step], end: Vec::new() };
        match pick(&mut self.rng, &self.kinds) {
            Kind::Wipe if blank.with(node).len() <= all.len() / 2 => {
                fault(Step::Wipe(node), Step::Restart(node))
            }
            Kind::WipeAll if has_floor => Fault {
                start: all.iter().map(Step::Wipe).collect(),
                end: all.iter().map(Step::Restart).collect(),
            },
            Kind::Restore if has_floor => Fault {
                start: vec![Step::RestoreBackup(node), Step::Backup(other)],
                end: vec![Step::Restart(node)],
            },
            Kind::Crash | Kind::Wipe | Kind::WipeAll | Kind::Restore => {
                fault(Step::Crash(node), Step::Restart(node))
            }
            Kind::Leave => fault(Step::Leave(node), Step::Restart(node)),
            Kind::Pause => fault(Step::Pause(node), Step::Resume(node)),
            Kind::PauseAll => Fault {
                start: all.iter().map(Step::Pause).collect(),
                end: all.iter().map(Step::Resume).collect(),
            },
            Kind::StopClock => Fault {
                start: vec![Step::StopClock(node), Step::Between(one, linked, Link::Cut)],
                end: vec![Step::Between(one, linked, Link::Up), Step::Resume(node)],
            },
            Kind::Drift => once(self.drift(node)),
            Kind::WallClock => {
                let errors = [-60 * YEAR, -5, 0, 5, 20 * YEAR, 1000 * YEAR];
                once(Step::WallClock(node, pick(&mut self.rng, &errors)))
            }
            Kind::SlowDisk => fault(
                Step::SlowDisk(
                    node,
                    if self.rng.bool() { self.length_of_fault() } else { Duration::MAX },
                ),
                Step::SlowDisk(node, self.setup.write_time),
            ),
            Kind::Partition => fault(
                Step::Between(side, linked - side, link),
                Step::Between(side, linked - side, Link::Up),
            ),
            Kind::OneWayPartition => {
                let (from, to) =
                    pick(&mut self.rng, &[(side, linked - side), (linked - side, side)]);
                fault(Step::OneWay(from, to, link), Step::OneWay(from, to, Link::Up))
            }
            Kind::BrokenLink => Fault {
                start: vec![pick(
                    &mut self.rng,
                    &[Step::OneWay as fn(_, _, _) -> _, Step::Between],
                )(one, two, link)],
                end: vec![Step::Between(one, two, Link::Up), Step::ReportLoss(node, other)],
            },
            Kind::Twin => match twin.filter(|_| !self.has_lasting_twin) {
                Some(on) => self.twin_fault(node, on, side.with(other)),
                None => once(Step::Replay(None)),
            },
            Kind::Replay => once(Step::Replay(None)),
            Kind::Propose => Fault {
                start: vec![self.proposal(node)],
                end: vec![self.proposal(other), self.proposal(node)],
            },
        }
    }

    /// `nodes` find the twin in place of the node. If they can always talk, it lasts to the end.
    fn twin_fault(&mut self, of: NodeId, on: NodeId, nodes: Members) -> Fault {
        let redirect = |to| Step::Redirect { nodes, id: of, to };
        self.has_lasting_twin = self.assumptions().peers_can_talk;
        let end =
            if self.has_lasting_twin { Vec::new() } else { vec![Step::Crash(on), redirect(of)] };
        Fault { start: vec![Step::Twin { of, on }, redirect(on)], end }
    }

    fn proposal(&mut self, proposer: NodeId) -> Step {
        let size = usize::from(self.setup.size);
        let wanted = self.rng.usize(size / 2 + 1..=size);
        let mut members = Members::NONE.with(proposer);
        while members.len() < wanted {
            members = members.with(self.node());
        }
        Step::Propose(proposer, members)
    }

    fn node(&mut self) -> NodeId {
        NodeId(self.rng.u16(..self.machines))
    }
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
