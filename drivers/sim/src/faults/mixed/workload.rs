//! Random users of every kind of lock, and what they are owed once everything has healed.

use std::time::Duration;

use fastrand::Rng;
use mutex_cluster::{Label, Mode, Name, NodeId, Request};
use mutex_core::Protocol;

use super::judge::breach;
use super::{State, Use};
use crate::faults::plan::pick;
use crate::faults::{Failure, Step, World};

const LOCK: [Mode; 3] = [Mode::Exclusive, Mode::Shared, Mode::Shared];
const SEMAPHORE: [Mode; 3] = [permits(1, 3), permits(1, 3), permits(2, 3)];
const CONFUSED: [Mode; 4] = [Mode::Exclusive, Mode::Shared, permits(1, 2), permits(1, 3)];
/// Names that are used so seldom that nodes forget them in between.
const RARE_NAMES: usize = 6;
const USES_PER_TURN: usize = 3;

const fn permits(count: u32, limit: u32) -> Mode {
    Mode::Permits { count, limit }
}

pub(in crate::faults) struct Workload {
    rng: Rng,
    locks: Vec<(Name, &'static [Mode])>,
    /// Tickets end sooner on a node that has more than this many for a lock.
    crowd: usize,
}

impl Workload {
    pub fn new(seed: u64) -> Self {
        let modes = [&LOCK[..], &SEMAPHORE, &CONFUSED].into_iter().cycle().take(3 + RARE_NAMES);
        let name = |number| Name::new(&format!("mixed {number}")).expect("a short name");
        let mut rng = Rng::with_seed(seed.rotate_left(16));
        Self { crowd: rng.usize(..4), rng, locks: (0..).map(name).zip(modes).collect() }
    }

    pub fn take_turn<P: Protocol>(&mut self, world: &mut World<P>) -> Result<(), Failure> {
        let nodes = world.machines_in_use();
        for _ in 0..USES_PER_TURN {
            let among = if self.rng.u8(..3) == 0 { self.locks.len() } else { 3 };
            let (name, modes) = self.locks[self.rng.usize(..among)].clone();
            let tickets = Vec::from_iter(world.mixed().open(&name));
            // Half the time a node that has a ticket, so that holds end and the lock falls idle.
            let busy = self.rng.choice(&tickets).filter(|_| self.rng.bool()).map(|open| open.0);
            let node = busy.unwrap_or(pick(&mut self.rng, &nodes));
            let own = tickets.iter().filter(|open| open.0 == node).count();
            let action = if own > self.rng.usize(..=self.crowd) && self.rng.u8(..4) > 0 {
                Use::End(self.rng.usize(..own))
            } else {
                self.action(modes)
            };
            world.step(Step::Use(node, name, action))?;
        }
        let node = pick(&mut self.rng, &nodes);
        self.touch_a_new_name(world, node)
    }

    /// Nodes look for locks to forget only when they meet a new one.
    fn touch_a_new_name<P: Protocol>(
        &mut self,
        world: &mut World<P>,
        node: NodeId,
    ) -> Result<(), Failure> {
        let name = Name::new(&format!("once {}", self.rng.u8(..64))).expect("a short name");
        world.step(Step::Use(node, name.clone(), Use::Submit(Request::default())))?;
        world.step(Step::Use(node, name, Use::End(0)))
    }

    fn action(&mut self, modes: &[Mode]) -> Use {
        let label = Label::new(&self.rng.u16(..).to_string()).expect("a short label");
        let request = Request::new(pick(&mut self.rng, modes)).with_label(label);
        match self.rng.u8(..32) {
            0 => Use::Revoke,
            1 => Use::Watch,
            2..=3 => Use::Holders,
            4..=6 => Use::WatchAgain,
            7..=11 => Use::Downgrade,
            12..=13 => Use::Replace(request),
            14..=22 => Use::Submit(request.without_waiting()),
            _ => Use::Submit(request),
        }
    }

    /// Demands every answer that needs no release, and then a grant for every waiter.
    pub fn finish<P: Protocol>(
        &self,
        world: &mut World<P>,
        patience: Duration,
    ) -> Result<(), Failure> {
        let roster = world.roster();
        let removed = |world: &World<P>, name| {
            world.mixed().open(name).map(|open| open.0).find(|&node| !roster.contains(node))
        };
        for (name, _) in &self.locks {
            // Nothing is owed to the users of a removed node.
            while let Some(node) = removed(world, name) {
                world.step(Step::Use(node, name.clone(), Use::End(0)))?;
            }
            let fault = "kept a try or a question waiting, or a revoked hold alive";
            expect_none(world, name, patience, fault, |state| {
                matches!(state, State::Asking | State::Revoked)
            })?;
            bring_watches_up_to_date(world, name, patience)?;
            serve_waiters(world, name, patience)?;
            bring_watches_up_to_date(world, name, patience)?;
        }
        Ok(())
    }
}

fn find<P: Protocol>(world: &World<P>, name: &Name, is: impl Fn(State) -> bool) -> Option<NodeId> {
    world.mixed().open(name).find(|open| is(open.2)).map(|open| open.0)
}

/// Runs until no ticket of the lock is in such a state.
fn expect_none<P: Protocol>(
    world: &mut World<P>,
    name: &Name,
    patience: Duration,
    fault: &'static str,
    is: fn(State) -> bool,
) -> Result<(), Failure> {
    world.run_until(patience, |world| find(world, name, is).is_none())?;
    find(world, name, is).map_or(Ok(()), |node| Err(world.failure(breach(node, name, fault))))
}

fn bring_watches_up_to_date<P: Protocol>(
    world: &mut World<P>,
    name: &Name,
    patience: Duration,
) -> Result<(), Failure> {
    let outdated = |world: &World<P>| world.mixed().outdated_watcher(name);
    let lagging = |world: &World<P>| find(world, name, |state| state == State::Lagging);
    let end = world.now() + patience;
    while let Some(watcher) = outdated(world) {
        if world.now() >= end {
            return Err(world.failure(breach(watcher, name, "left a watcher with an old list")));
        }
        match lagging(world) {
            Some(node) => world.step(Step::Use(node, name.clone(), Use::WatchAgain))?,
            None => {
                _ = world.run_until(patience, |w| lagging(w).is_some() || outdated(w).is_none())?
            }
        }
    }
    Ok(())
}

fn serve_waiters<P: Protocol>(
    world: &mut World<P>,
    name: &Name,
    patience: Duration,
) -> Result<(), Failure> {
    let is_hold = |state| matches!(state, State::Holding(_) | State::Revoked);
    let waiter = |world: &World<P>| find(world, name, |state| state == State::Waiting);
    loop {
        while let Some(node) = find(world, name, is_hold) {
            let own = world.mixed().open(name).filter(|open| open.0 == node);
            let place = own.take_while(|open| !is_hold(open.2)).count();
            world.step(Step::Use(node, name.clone(), Use::End(place)))?;
        }
        let Some(node) = waiter(world) else { return Ok(()) };
        let has_moved =
            |world: &World<P>| find(world, name, is_hold).is_some() || waiter(world).is_none();
        if world.run_until(patience, has_moved)?.is_none() {
            return Err(world.failure(breach(node, name, "never served a waiter")));
        }
    }
}
