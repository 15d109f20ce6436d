//! Drops idle locks within a view, if the algorithm [allows it](Protocol::can_forget).
//!
//! Each new lock pays for a look at a few old ones, in a circle, so the table stays level and no input
//! takes long. A lock that has not been used for a whole circle is idle.

use alloc::boxed::Box;
use alloc::vec::Vec;

use mutex_core::Protocol;

use super::Table;
use super::budget::footprint;
use super::lock::Lock;
use super::step::LockStep;
use crate::Limits;
use crate::links::Outbox;

/// Looks for each new lock. One that can be dropped goes at the second look, so this shrinks the table.
const LOOKS: usize = 3;
/// The same when memory is short. A lock with shares and a lent token goes only at the sixth look.
const LOOKS_WHEN_TIGHT: usize = 8;
/// There is one floor and one spare machine for this much of [`Limits::idle_bytes`].
const BYTES_PER_FLOOR: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Idleness {
    /// Used since the last look.
    InUse,
    Idle,
    /// Idle, with state that may save messages, such as a lent token. It stays while there is room.
    Cached,
}

/// What remains of the locks that were dropped in this view.
#[derive(Clone, Debug)]
pub(super) struct Forgotten<P> {
    /// The highest count of grants among them, by bucket. A lock starts from there, so that its fences
    /// still grow. With a single floor, each name would use up a fence of every later one.
    floors: Vec<u32>,
    /// Their machines' memory, to be used again.
    spare: Vec<Box<P>>,
    /// The place in the table to look at next.
    cursor: usize,
}

impl<P: Protocol> Forgotten<P> {
    pub fn new(limits: &Limits) -> Self {
        let buckets = (limits.idle_bytes / BYTES_PER_FLOOR).clamp(1, 256).next_power_of_two();
        Self { floors: alloc::vec![0; buckets], spare: Vec::new(), cursor: 0 }
    }

    /// Gives a machine to a lock that may have been forgotten.
    pub fn revive(&mut self, lock: &mut Lock<P>, fresh: &P) {
        lock.grants = *self.floor(lock);
        lock.machine = Some(match self.spare.pop() {
            Some(mut machine) => {
                P::clone_from(&mut machine, fresh);
                machine
            }
            None => Box::new(fresh.clone()),
        });
    }

    fn absorb(&mut self, lock: &mut Lock<P>) {
        let floor = self.floor(lock);
        *floor = lock.grants.max(*floor);
        let machine = lock.machine.take();
        if self.spare.len() < self.floors.len() {
            self.spare.extend(machine);
        }
    }

    fn floor(&mut self, lock: &Lock<P>) -> &mut u32 {
        let bucket = usize::from(lock.bucket) & (self.floors.len() - 1);
        &mut self.floors[bucket]
    }
}

impl<P: Protocol> Table<P> {
    /// Call it after a lock was added. It moves locks within the table.
    pub(super) fn sweep(&mut self, outbox: &mut Outbox<'_, P::Message>) {
        if !self.view.is_running() || !self.view.can_forget() {
            return;
        }
        for look in 0..LOOKS_WHEN_TIGHT.min(self.locks.len()) {
            let is_tight = self.view.budget.is_tight();
            if look >= LOOKS && !is_tight {
                break;
            }
            let next = self.view.forgotten.cursor + 1;
            let index = if next < self.locks.len() { next } else { 0 };
            self.view.forgotten.cursor = index;
            let lock = &mut self.locks[index];
            match lock.idleness {
                Idleness::InUse => lock.idleness = Idleness::Idle,
                Idleness::Cached if !is_tight => {}
                _ if !lock.is_unused() => {}
                _ => self.step(index, outbox, |step| step.forget()),
            }
        }
    }
}

impl<P: Protocol> LockStep<'_, '_, P> {
    /// Drops the machine if that is safe. If not, and memory is short, works towards it.
    fn forget(&mut self) {
        self.lock.idleness = Idleness::Cached;
        if self.view.budget.is_tight() {
            self.lock.give_up_kept_share(self.node.id);
            if self.lock.has_shares() {
                self.reclaim(false);
            } else if !self.can_drop_machine() {
                // The request that `can_forget` speaks of. It calls a lent token home.
                self.ask_for_turn();
                self.give_up_turn();
            }
        }
        if self.lock.machine.is_some() && self.can_drop_machine() && !self.lock.has_shares() {
            self.view.budget.give_back(footprint::<P>(self.name.as_str().len()));
            self.view.forgotten.absorb(self.lock);
        }
    }

    fn can_drop_machine(&self) -> bool {
        self.lock.machine.as_ref().is_none_or(|machine| machine.can_forget())
    }
}
