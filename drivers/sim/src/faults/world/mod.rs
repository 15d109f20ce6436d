//! A cluster in simulated time.

mod assumptions;
mod clients;
mod connections;
mod engine;
mod mixed;
mod rosters;
mod steps;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use mutex_cluster::{
    Cluster, Config, Epoch, Fence, Limits, Members, Name, NodeId, Output, Roster, Time,
};
use mutex_core::{ConfigError, Protocol};

pub(super) use self::assumptions::Assumptions;
use self::connections::Clients;
use self::engine::Event;
use self::rosters::{first_roster, machine_of};
use super::failure::Log;
use super::host::{Clock, Host, Stored, wall_clock};
use super::judge::Judge;
use super::mixed::MixedJudge;
use super::network::Network;
use super::{Breach, Failure};

/// Machines beyond the roster, for twins and larger rosters.
const SPARES: u16 = 3;

/// The fixed conditions of a [`World`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    /// How many nodes there are.
    pub size: u16,
    /// Decides every delay, so that a run repeats exactly.
    pub seed: u64,
    /// Every node's lease.
    pub lease: Duration,
    /// Every node's limits.
    pub limits: Limits,
    /// A message takes from a tenth of this to all of it.
    pub latency: Duration,
    /// How long a write to disk takes.
    pub write_time: Duration,
    /// What every disk holds at first.
    pub stored: Option<Epoch>,
}

impl Setup {
    /// A lease of 1 s, a network and disks that take 1 ms, default limits and empty disks.
    pub fn new(size: u16) -> Self {
        let (lease, fast) = (Duration::from_secs(1), Duration::from_millis(1));
        let limits = Limits::default();
        Self { size, seed: 0, lease, limits, latency: fast, write_time: fast, stored: None }
    }

    pub(super) fn config(&self, id: NodeId) -> Config {
        Config { lease: self.lease, limits: self.limits, ..Config::new(id, self.size) }
    }
}

/// What has happened in a world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Grants, over all locks.
    pub grants: u64,
    /// Holds that were reported lost.
    pub lost_holds: u64,
    /// Views that opened.
    pub views: u64,
    /// Messages that carried one of the algorithm's own.
    pub algorithm_messages: u64,
    /// All other messages.
    pub upkeep_messages: u64,
    /// Times that a node found that another, or itself, must go on probation.
    pub probations: u64,
    /// Times that a node heard of a view that it had missed while its lease ran.
    pub missed_views: u64,
    /// Times that a node found an id in use twice.
    pub twins: u64,
    /// Generations of the roster after the first. Adding a node takes two.
    pub roster_changes: u64,
    /// Times that a node whose disk had lost a change of roster learned it again from a peer.
    pub relearned_rosters: u64,
    /// Times that a storm had to give such a node its disk back, because no peer had told it.
    pub returned_disks: u64,
    /// Twins that a storm had to stop, because no peer had found them.
    pub stopped_twins: u64,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.grants += other.grants;
        self.lost_holds += other.lost_holds;
        self.views += other.views;
        self.algorithm_messages += other.algorithm_messages;
        self.upkeep_messages += other.upkeep_messages;
        self.probations += other.probations;
        self.missed_views += other.missed_views;
        self.twins += other.twins;
        self.roster_changes += other.roster_changes;
        self.relearned_rosters += other.relearned_rosters;
        self.returned_disks += other.returned_disks;
        self.stopped_twins += other.stopped_twins;
    }
}

pub(super) type Make<P> = Rc<dyn Fn(NodeId, u16) -> Result<P, ConfigError>>;

/// Machines, links and users in simulated time, with every grant checked.
///
/// Each call that moves the world fails at the first [`Breach`].
///
/// ```
/// use std::time::Duration;
/// use mutex_cluster::{Name, NodeId};
/// use mutex_sim::faults::{Setup, Step, World};
///
/// let (lock, second) = (Name::new("jobs")?, Duration::from_secs(1));
/// let mut world = World::new(Setup::new(3), primary_site::Node::<8>::new)?;
/// world.step(Step::Request(NodeId(0), lock.clone()))?;
/// world.run(2 * second)?;
/// world.step(Step::Request(NodeId(1), lock.clone()))?;
/// world.step(Step::Crash(NodeId(0)))?;
/// let takeover = world.run_until(2 * second, |world| world.hold(NodeId(1), &lock).is_some())?;
/// assert!(takeover.is_some_and(|time| time < second * 6 / 5));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct World<P: Protocol> {
    setup: Setup,
    make: Make<P>,
    rng: Rng,
    now: Duration,
    events: BinaryHeap<Reverse<(Duration, Event)>>,
    hosts: Vec<Host<P>>,
    network: Network<P::Message>,
    outputs: Vec<Output<P::Message>>,
    judge: Judge,
    mixed: MixedJudge,
    clients: Clients,
    log: Log,
    counts: Counts,
    latest_view: Epoch,
    /// For each id, the highest epoch that was ever stored under it.
    ever_stored: Vec<Epoch>,
    /// Whether a step has broken an assumption, so that nodes may rightly report an error.
    may_report_errors: bool,
    assumptions: Assumptions,
    stopped_clocks: Members,
    /// Until then, what a node said after its clock had stopped may still be in use.
    lenient_until: Duration,
    has_two_rosters: bool,
    has_roster_changes: bool,
    /// Each generation that a node has had, in order.
    rosters: Vec<Roster>,
}

impl<P: Protocol> World<P> {
    /// Starts every node. They are ready after a little more than one lease.
    ///
    /// # Errors
    ///
    /// [`Breach::Start`] if the setup or the constructor is refused.
    pub fn new(
        setup: Setup,
        make: impl Fn(NodeId, u16) -> Result<P, ConfigError> + 'static,
    ) -> Result<Self, Failure> {
        Self::sharing(setup, Rc::new(make))
    }

    pub(super) fn sharing(setup: Setup, make: Make<P>) -> Result<Self, Failure> {
        let mut rng = Rng::with_seed(setup.seed);
        // A size that is out of range is left for node 0 to refuse.
        let size = setup.size.clamp(1, mutex_cluster::MAX_ROSTER);
        let machines = (size + SPARES).min(mutex_cluster::MAX_ROSTER);
        let roster = first_roster(setup.size);
        let host = |id| Host {
            id: NodeId(id),
            configured: roster.clone(),
            joins: false,
            finds: (0..machines).map(NodeId).collect(),
            wall_clock_error: 0,
            backup: None,
            forgotten: None,
            clock: Clock::starting_at(Time(rng.u64(..1 << 50))),
            disk: setup.stored.map(|epoch| Stored { epoch, roster: roster.clone() }),
            write_time: setup.write_time,
            process: None,
        };
        let mut world = Self {
            hosts: (0..machines).map(host).collect(),
            setup,
            make,
            rng,
            now: Duration::ZERO,
            events: BinaryHeap::new(),
            network: Network::new(machines),
            outputs: Vec::new(),
            judge: Judge::new(machines),
            mixed: MixedJudge::default(),
            clients: Clients::default(),
            log: Log::default(),
            counts: Counts::default(),
            latest_view: Epoch::ZERO,
            ever_stored: vec![Epoch::ZERO; machines.into()],
            may_report_errors: false,
            assumptions: Assumptions::default(),
            stopped_clocks: Members::NONE,
            lenient_until: Duration::ZERO,
            has_two_rosters: false,
            has_roster_changes: false,
            rosters: vec![roster],
        };
        let started = (0..size).try_for_each(|node| world.start(NodeId(node)));
        started.map_err(|breach| world.failure(breach))?;
        Ok(world)
    }

    /// Lets time pass.
    ///
    /// # Errors
    ///
    /// The first breach.
    pub fn run(&mut self, time: Duration) -> Result<(), Failure> {
        self.run_until(time, |_| false).map(drop)
    }

    /// Lets time pass until `is_done`, and returns how long that took, or `None` if `limit` came first.
    ///
    /// # Errors
    ///
    /// The first breach.
    pub fn run_until(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&Self) -> bool,
    ) -> Result<Option<Duration>, Failure> {
        let (start, end) = (self.now, self.now.saturating_add(limit));
        while !is_done(self) {
            if !self.next_event(end).map_err(|breach| self.failure(breach))? {
                self.now = end;
                return Ok(None);
            }
        }
        Ok(Some(self.now - start))
    }

    /// The true time since the world began.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// The three machines after the first roster's, or fewer if that makes more than 64. They run nothing
    /// until a step starts them.
    pub fn spare(&self) -> Members {
        self.machines() - Members::all(self.setup.size)
    }

    pub(super) fn machines(&self) -> Members {
        Members::all(self.hosts.len() as u16)
    }

    /// The machines that have users: those of the roster, and any other that runs.
    pub(super) fn machines_in_use(&self) -> Vec<NodeId> {
        let running = self.machines().iter().filter(|&node| self.node(node).is_some());
        (self.roster() | running.collect()).iter().collect()
    }

    /// A node, if its process exists.
    pub fn node(&self, node: NodeId) -> Option<&Cluster<P>> {
        Some(&self.hosts.get(node.index())?.process.as_ref()?.cluster)
    }

    /// What a node's clock reads.
    ///
    /// # Panics
    ///
    /// If there is no such node.
    pub fn clock(&self, node: NodeId) -> Time {
        self.hosts[node.index()].clock.read(self.now)
    }

    /// The epoch on a node's disk.
    pub fn stored(&self, node: NodeId) -> Option<Epoch> {
        Some(self.hosts.get(node.index())?.disk.as_ref()?.epoch)
    }

    /// The fence of a node's hold, if it was granted and is neither released nor reported lost.
    pub fn hold(&self, node: NodeId, lock: &Name) -> Option<Fence> {
        self.judge.users(node)?.holds.get(lock).map(|&(_, fence, _)| fence)
    }

    /// How many users of a node wait for a lock.
    pub fn waiters(&self, node: NodeId, lock: &Name) -> usize {
        self.judge.users(node).and_then(|users| users.waiters.get(lock)).map_or(0, |w| w.len())
    }

    /// Whether a node is ready, in an open view of exactly these machines.
    pub fn is_ready_with(&self, node: NodeId, members: Members) -> bool {
        self.node(node).is_some_and(|node| {
            let machine = |id| machine_of(node.roster().seat(id)?);
            let machines = |ids: Members| ids.iter().map(machine).collect::<Option<Members>>();
            node.readiness().is_ok()
                && node.view().is_some_and(|v| machines(v.members) == Some(members))
        })
    }

    /// What has happened so far.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Checks that every step that named a kind of message has lost or replayed one.
    ///
    /// # Errors
    ///
    /// [`Breach::NoHit`].
    pub fn check_hits(&self) -> Result<(), Failure> {
        let idle = self.network.targets().iter().find(|target| target.hits == 0);
        idle.map_or(Ok(()), |target| Err(self.failure(Breach::NoHit { kind: target.kind })))
    }

    pub(super) fn hits(&self, kind: &str) -> u64 {
        let targets = self.network.targets().iter();
        targets.filter(|target| target.kind == kind).map(|target| target.hits).sum()
    }

    /// Whether no epoch so far is above the floor that a true wall clock gives.
    pub(super) fn keeps_to_the_clock(&self) -> bool {
        self.ever_stored.iter().all(|&epoch| epoch <= Epoch::floor(wall_clock(self.now, 0)))
    }

    /// Whether an assumption is broken for now, so that only plain locks and progress can be judged.
    fn is_lenient(&self) -> bool {
        self.has_two_rosters || !self.stopped_clocks.is_empty() || self.now < self.lenient_until
    }

    pub(super) fn failure(&self, breach: Breach) -> Failure {
        self.log.failure(&self.setup, breach)
    }
}
