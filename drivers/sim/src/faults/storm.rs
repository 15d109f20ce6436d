//! Seeded runs: users and faults at random, then healing, then a demand for progress.

use std::ops::{AddAssign, Range};
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;
use mutex_cluster::{Members, Name, NodeId};
use mutex_core::{ConfigError, Protocol};

use super::clients::ClientWorkload;
use super::mixed::Workload;
use super::plan::{FaultPlan, TARGETS, pick};
use super::world::Make;
use super::{Breach, ClientCounts, Counts, Failure, Link, MixedCounts, Setup, Step, World};

/// How long faults go on, in leases. With changes of roster, which take time, it is twice as long.
const STORM_LEASES: u32 = 8;
/// How long after healing, or after the last grant, a waiter counts as stuck. It allows for a probation.
const PATIENCE_LEASES: u32 = 16;
/// How often something is done to the world, per lease.
const TURNS_PER_LEASE: u32 = 50;

/// What a number of storms did, to show that they tested something.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// How many storms ran.
    pub storms: u64,
    /// How many faults they had.
    pub faults: u64,
    /// What happened in them.
    pub counts: Counts,
    /// What came of [other kinds of lock](Storms::with_every_kind).
    pub mixed: MixedCounts,
    /// What came of [clients](Storms::with_clients).
    pub clients: ClientCounts,
    /// The longest time from healing to a ready view of the whole roster, in leases of 1 s.
    pub slowest_recovery: Duration,
    hits: [u64; TARGETS.len()],
}

/// Random storms of faults for one algorithm at one size. Equal seeds give equal runs.
pub struct Storms<P> {
    size: u16,
    make: Make<P>,
    is_mixed: bool,
    has_clients: bool,
    changes_roster: bool,
}

impl<P: Protocol> Storms<P> {
    /// `make(id, size)` builds a node of the algorithm, for any size from a majority to `size`.
    pub fn new(size: u16, make: impl Fn(NodeId, u16) -> Result<P, ConfigError> + 'static) -> Self {
        Self {
            size,
            make: Rc::new(make),
            is_mixed: false,
            has_clients: false,
            changes_roster: false,
        }
    }

    /// Adds users of tries, shared holds, permits, watches and revocation, and judges what they are told.
    #[must_use]
    pub fn with_every_kind(self) -> Self {
        Self { is_mixed: true, ..self }
    }

    /// Adds and removes nodes amid the faults, often two at once.
    #[must_use]
    pub fn with_roster_changes(self) -> Self {
        Self { changes_roster: true, ..self }
    }

    /// Adds clients, which crash, freeze and lose their connections, and judges what they are told.
    #[must_use]
    pub fn with_clients(self) -> Self {
        Self { has_clients: true, ..self }
    }

    /// Runs one storm for each seed.
    ///
    /// # Errors
    ///
    /// The first failure. Run `seed..seed + 1` to repeat it.
    pub fn run(&self, seeds: Range<u64>) -> Result<Totals, Failure> {
        let mut totals = Totals::default();
        for seed in seeds {
            let plan = FaultPlan::new(self.size, seed);
            let mut world = World::sharing(plan.setup, self.make.clone())?;
            let plan = plan.with_spares(world.spare(), self.changes_roster);
            world.keep_to(plan.assumptions());
            let clients =
                self.has_clients.then(|| ClientWorkload::new(seed, &mut world)).transpose()?;
            let mixed = self.is_mixed.then(|| Workload::new(seed));
            let mut storm = Storm {
                world,
                plan,
                mixed,
                clients,
                changes_roster: self.changes_roster,
                rng: Rng::with_seed(seed.rotate_left(32)),
            };
            totals += storm.run()?;
        }
        Ok(totals)
    }
}

impl Totals {
    /// Each kind of message that links single out, and how many of it they have lost.
    pub fn hits(&self) -> impl Iterator<Item = (&'static str, u64)> {
        TARGETS.into_iter().zip(self.hits)
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.storms += other.storms;
        self.faults += other.faults;
        self.counts += other.counts;
        self.mixed += other.mixed;
        self.clients += other.clients;
        self.slowest_recovery = self.slowest_recovery.max(other.slowest_recovery);
        self.hits.iter_mut().zip(other.hits).for_each(|(hits, more)| *hits += more);
    }
}

/// The locks, each with the odds against a holder ending its hold in a turn.
fn locks() -> [(Name, u32); 4] {
    [("long", 150), ("medium", 30), ("short", 4), ("busy", 1)]
        .map(|(name, odds)| (Name::new(name).expect("a short name"), odds))
}

struct Storm<P: Protocol> {
    world: World<P>,
    plan: FaultPlan,
    mixed: Option<Workload>,
    clients: Option<ClientWorkload>,
    changes_roster: bool,
    rng: Rng,
}

impl<P: Protocol> Storm<P> {
    fn run(&mut self) -> Result<Totals, Failure> {
        let (faults, slowest_recovery) = (self.inject_faults()?, self.heal()?);
        self.serve_everyone()?;
        Ok(Totals {
            storms: 1,
            faults,
            counts: self.world.counts(),
            mixed: self.world.mixed_counts(),
            clients: self.world.client_counts(),
            slowest_recovery,
            hits: TARGETS.map(|kind| self.world.hits(kind)),
        })
    }

    /// Returns how many faults there were.
    fn inject_faults(&mut self) -> Result<u64, Failure> {
        let Setup { lease, .. } = self.plan.setup;
        let roster = self.world.roster();
        roster.iter().try_for_each(|node| self.world.step(self.plan.drift(node)))?;
        // Some storms begin while the nodes are still starting.
        let mut next_fault = lease * pick(&mut self.rng, &[0, 2, 2, 2]);
        let end = next_fault + lease * STORM_LEASES * (1 + u32::from(self.changes_roster));
        let (mut faults, mut endings) = (0, Vec::<(Duration, Step)>::new());
        while self.world.now() < end {
            self.world.run(lease * self.rng.u32(..200) / (100 * TURNS_PER_LEASE))?;
            self.use_locks()?;
            if let Some(clients) = &mut self.clients {
                clients.take_turn(&mut self.world)?;
            }
            if let Some(mixed) = &mut self.mixed {
                mixed.take_turn(&mut self.world)?;
            }
            if self.changes_roster {
                self.change_roster()?;
            }
            let now = self.world.now();
            for (_, step) in endings.extract_if(.., |(at, _)| *at <= now) {
                self.world.step(step)?;
            }
            if now >= next_fault {
                let fault = self.plan.fault(self.blank(), self.world.keeps_to_the_clock());
                let ends = now + self.plan.length_of(&fault);
                fault.start.into_iter().try_for_each(|step| self.world.step(step))?;
                endings.extend(fault.end.into_iter().map(|step| (ends, step)));
                next_fault = now + self.plan.time_to_next_fault();
                faults += 1;
            }
        }
        Ok(faults)
    }

    /// The machines to count as having no stored epoch.
    fn blank(&self) -> Members {
        let first = Members::all(self.plan.setup.size);
        let machines = (first | self.world.roster()).iter();
        let blank: Members = machines.filter(|&node| self.world.stored(node).is_none()).collect();
        let voters = self.world.latest_roster().seats().iter().filter(|seat| seat.votes).count();
        // Under a changing roster, only one disk at a time is sure to be less than any majority.
        let has_none_to_spare = !blank.is_empty() || voters < 3;
        if self.changes_roster && has_none_to_spare { self.world.machines() } else { blank }
    }

    fn change_roster(&mut self) -> Result<(), Failure> {
        let mut machine = || NodeId(self.rng.u16(..self.plan.machines));
        let (joiner, requests) = (machine(), [(machine(), machine()), (machine(), machine())]);
        if self.world.can_join(joiner) && self.rng.u8(..4) == 0 {
            self.world.step(Step::Join(joiner))?;
        }
        // A small first roster cannot grow far until one of its nodes has done this.
        let is_founder = self.plan.setup.size < 3 && joiner.0 < self.plan.setup.size;
        if is_founder && self.world.stored(joiner).is_some() && self.rng.u32(..TURNS_PER_LEASE) == 0
        {
            self.world.step(Step::Rejoin(joiner))?;
        }
        if self.rng.u32(..TURNS_PER_LEASE / 2) == 0 {
            for (node, subject) in requests {
                let step =
                    if self.world.roster().contains(subject) { Step::Remove } else { Step::Add };
                self.world.step(step(node, subject))?;
            }
        }
        Ok(())
    }

    fn use_locks(&mut self) -> Result<(), Failure> {
        let nodes = self.world.machines_in_use();
        let node = pick(&mut self.rng, &nodes);
        let locks = locks();
        let (lock, _) = &locks[self.rng.usize(..locks.len())];
        if self.world.waiters(node, lock) > self.rng.usize(..3) {
            self.world.step(Step::Cancel(node, lock.clone()))?;
        } else if self.rng.bool() {
            self.world.step(Step::Request(node, lock.clone()))?;
        }
        for (lock, odds) in locks {
            for &node in &nodes {
                if self.world.hold(node, &lock).is_some() && self.rng.u32(..odds) == 0 {
                    let end = if self.rng.bool() { Step::Release } else { Step::Requeue };
                    self.world.step(end(node, lock.clone()))?;
                }
            }
        }
        Ok(())
    }

    /// Ends every fault, and returns how long it takes until all nodes are ready together.
    fn heal(&mut self) -> Result<Duration, Failure> {
        self.clients.iter().try_for_each(|clients| clients.heal(&mut self.world))?;
        let (all, setup, began) = (self.world.machines(), self.plan.setup, self.world.now());
        self.world.step(Step::OneWay(all, all, Link::Up))?;
        for node in all.iter() {
            self.world.step(Step::Redirect { nodes: all, id: node, to: node })?;
            self.world.step(match self.world.node(node) {
                _ if node.0 >= self.plan.machines => Step::Crash(node),
                Some(_) => Step::Resume(node),
                None => Step::Restart(node),
            })?;
            self.world.step(Step::SlowDisk(node, setup.write_time))?;
        }
        self.world.recover_forgotten_roster()?;
        // Requests for changes may still be about, and each one made can call for another.
        let requests_end = began + setup.lease * if self.changes_roster { 3 } else { 0 };
        let patience = setup.lease * PATIENCE_LEASES * (1 + u32::from(self.changes_roster));
        loop {
            let roster = self.world.roster();
            let is_done = |node| {
                self.world.is_ready_with(node, roster)
                    && self.world.node(node).is_some_and(|node| !node.roster().is_changing())
            };
            match roster.iter().find(|&node| !is_done(node)) {
                None if self.world.now() >= requests_end => return Ok(self.world.now() - began),
                Some(node) if self.world.now() > began + patience => return Err(self.stuck(node)),
                _ => {}
            }
            for node in roster.iter() {
                if self.world.can_join(node) {
                    self.world.step(Step::Join(node))?;
                }
            }
            self.world.run(setup.lease / 20)?;
        }
    }

    /// Serves the waiters that the storm left, then every node once more for each lock in turn.
    fn serve_everyone(&mut self) -> Result<(), Failure> {
        if let Some(clients) = &self.clients {
            clients.finish(&mut self.world, self.plan.setup.lease * PATIENCE_LEASES)?;
        }
        if let Some(mixed) = &self.mixed {
            mixed.finish(&mut self.world, self.plan.setup.lease * PATIENCE_LEASES)?;
        }
        self.drain()?;
        for (lock, _) in locks() {
            for node in self.world.roster().iter() {
                self.world.step(Step::Request(node, lock.clone()))?;
            }
            self.drain()?;
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Failure> {
        let (roster, locks) = (self.world.roster(), locks());
        let places = || roster.iter().flat_map(|node| locks.iter().map(move |(l, _)| (node, l)));
        loop {
            while let Some((node, lock)) = places().find(|&(n, l)| self.world.hold(n, l).is_some())
            {
                self.world.step(Step::Release(node, lock.clone()))?;
            }
            let Some((waiter, _)) = places().find(|&(n, l)| self.world.waiters(n, l) > 0) else {
                return Ok(());
            };
            let grants = self.world.counts().grants;
            let patience = self.plan.setup.lease * PATIENCE_LEASES;
            if self.world.run_until(patience, |world| world.counts().grants > grants)?.is_none() {
                return Err(self.stuck(waiter));
            }
        }
    }

    fn stuck(&self, node: NodeId) -> Failure {
        let readiness = self.world.node(node).map_or(Ok(()), |node| node.readiness());
        self.world.failure(Breach::Stuck { node, readiness })
    }
}
