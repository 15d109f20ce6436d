//! Everything behind a member's mutex, and how a member stops.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, SystemTime};

use mutex_cluster::{
    Blocked, Client, Epoch, Error as ClusterError, LeftOut, LockStatus, Members, Name, NodeId,
    Roster, Ticket, Time, View,
};
use smallvec::SmallVec;

use super::effects::Effects;
use super::engine::{Engine, Input, NodeEngine};
use super::{Counters, read_clock};
use crate::connections::Flusher;
use crate::error::{Error, StorageError};
use crate::platform::Platform;

pub(crate) struct State {
    /// `None` once the member sends nothing more.
    pub(super) engine: Option<Box<dyn Engine>>,
    pub(super) effects: Effects,
    pub platform: Arc<dyn Platform>,
    /// Why it grants and holds nothing any more. It may still be serving its peers.
    pub(super) stopped: Option<Error>,
    /// While it stops: the latest deadline that a guard or a client can have been given.
    goodbye_at: Time,
    pub(super) guards: usize,
    /// Tickets whose owners have gone, with the time of their grant. The next flush ends them; if the
    /// dropping task asks for the lock again first, the algorithm gets one `Requeue`.
    pub(super) dropped: Vec<(Name, Ticket, Option<Time>)>,
    /// Counts requests, so that the runtime can tell whether locks are in use.
    pub(super) requests: u64,
    /// Since when, and how often, questions were answered at once without a flush in between.
    pub(super) streak: Option<(Time, u32)>,
    /// The caller of this step flushes next, so no flusher need be woken.
    pub(super) flush_follows: bool,
    /// By [`Flusher`]; `None` while that one is already due to run.
    flushers: [Option<Waker>; 3],
    /// The deadline that the timer sleeps until.
    alarm: Time,
    wakes_timer: bool,
    storage_failure: Option<StorageError>,
}

/// What the member's timer has to do next.
pub(crate) struct Due {
    pub pause: Duration,
    pub to_store: Option<Epoch>,
}

/// Why a member cannot grant for now.
pub(crate) struct Obstacle {
    pub cause: Blocked,
    pub storage: Option<StorageError>,
    pub suspects: Members,
}

pub(crate) struct Snapshot {
    pub view: Option<View>,
    pub lease_remaining: Duration,
    pub suspects: Members,
    pub left_out: Vec<(NodeId, LeftOut)>,
    pub roster: Option<Roster>,
    pub locks: Vec<LockStatus>,
    pub clients: usize,
    pub counters: Counters,
}

/// Who has work to do, once the mutex is released.
pub(super) struct Wakeups {
    pub tasks: SmallVec<[Waker; 4]>,
    pub watchers: bool,
    pub timer: bool,
}

impl State {
    pub(super) fn new(
        engine: Box<dyn Engine>,
        effects: Effects,
        platform: Arc<dyn Platform>,
    ) -> Self {
        Self {
            engine: Some(engine),
            effects,
            platform,
            stopped: None,
            goodbye_at: Time::NEVER,
            guards: 0,
            dropped: Vec::new(),
            requests: 0,
            streak: None,
            flush_follows: false,
            flushers: [None, None, None],
            alarm: Time(0),
            wakes_timer: false,
            storage_failure: None,
        }
    }

    /// Read under the mutex, so that the cluster never sees time go back.
    #[inline]
    pub(super) fn now(&self) -> Time {
        read_clock(&*self.platform)
    }

    pub(super) fn input(&mut self, now: Time, input: Input<'_>) {
        if let Some(engine) = &mut self.engine {
            engine.input(now, input, &mut self.effects);
        }
    }

    /// The cluster, or why users can no longer use it.
    pub(super) fn running(&self) -> Result<&dyn Engine, Error> {
        match (&self.stopped, &self.engine) {
            (None, Some(engine)) => Ok(&**engine),
            (reason, _) => Err(reason.clone().unwrap_or(Error::Stopped)),
        }
    }

    /// Gives the cluster an input on behalf of a user.
    pub(super) fn step<T>(
        &mut self,
        input: impl FnOnce(&mut dyn Engine, &mut Effects) -> Result<T, ClusterError>,
    ) -> Result<T, Error> {
        let (None, Some(engine)) = (&self.stopped, &mut self.engine) else {
            return Err(self.stopped.clone().unwrap_or(Error::Stopped));
        };
        input(&mut **engine, &mut self.effects).map_err(|error| match error {
            ClusterError::TooManyLocks { .. } | ClusterError::TooManyTickets { .. } => {
                Error::Limit(error)
            }
            _ => Error::Invalid(error),
        })
    }

    /// Lets time pass. An error says why there is nothing more to do.
    pub fn tick(&mut self) -> Result<Due, Error> {
        let now = self.now();
        let wall_clock = self.platform.wall_clock().duration_since(SystemTime::UNIX_EPOCH);
        self.input(now, Input::WallClock(wall_clock.unwrap_or_default()));
        self.input(now, Input::Tick);
        if self.running().is_ok_and(|engine| engine.readiness() == Err(Blocked::Removed)) {
            self.stop();
            self.stopped = Some(Error::Removed);
        }
        self.settle();
        let Some(engine) = &self.engine else {
            return Err(self.stopped.clone().unwrap_or(Error::Stopped));
        };
        self.alarm = engine.next_deadline().min(self.goodbye_at);
        Ok(Due { pause: self.alarm.since(now), to_store: self.effects.to_store.take() })
    }

    pub fn stored(&mut self, epoch: Epoch) {
        self.storage_failure = None;
        self.input(self.now(), Input::Stored(epoch));
    }

    pub fn store_failed(&mut self, error: StorageError) {
        self.storage_failure = Some(error);
        self.effects.counters.storage_failures += 1;
        self.input(self.now(), Input::StoreFailed);
    }

    /// `None` if the member can grant locks.
    pub fn obstacle(&mut self) -> Result<Option<Obstacle>, Error> {
        // The lease may have run out since the last input.
        self.input(self.now(), Input::Tick);
        let (engine, storage) = (self.running()?, self.storage_failure.clone());
        Ok(engine.readiness().err().map(|cause| Obstacle {
            cause,
            storage,
            suspects: engine.as_node().map(NodeEngine::suspects).unwrap_or_default(),
        }))
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.settle();
        let engine = self.running().ok();
        let node = engine.and_then(Engine::as_node);
        Snapshot {
            view: engine.and_then(Engine::view),
            lease_remaining: engine.and_then(Engine::lease).unwrap_or_default().since(self.now()),
            suspects: node.map(NodeEngine::suspects).unwrap_or_default(),
            left_out: node.map(NodeEngine::left_out).unwrap_or_default(),
            roster: engine.and_then(Engine::roster).cloned(),
            locks: engine.map(Engine::locks).unwrap_or_default(),
            clients: node.map_or(0, NodeEngine::clients),
            counters: self.effects.counters,
        }
    }

    /// `None` for a node, or once the client has closed.
    pub fn client(&self) -> Option<&Client> {
        self.engine.as_ref()?.as_client()
    }

    /// Moves on whenever a lock is asked for here, or this member sends a message about one.
    pub fn lock_traffic(&self) -> u64 {
        self.requests + self.effects.counters.algorithm_messages_sent
    }

    /// Has `waker` woken when there is something to flush.
    #[inline]
    pub(super) fn await_work(&mut self, flusher: Flusher, waker: &Waker) {
        self.flushers[flusher as usize] = Some(waker.clone());
        if flusher == Flusher::Application {
            self.streak = None;
        }
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        !self.dropped.is_empty() || !self.effects.outbox.is_empty()
    }

    /// Works out whom the last step has made work for. True if there is anyone.
    #[inline(never)]
    pub(super) fn has_wakeups(&mut self) -> bool {
        if !mem::take(&mut self.flush_follows) && self.has_work() {
            for flusher in &mut self.flushers {
                if let Some(waker) = flusher.take() {
                    self.effects.to_wake.push(waker);
                }
            }
        }
        self.wakes_timer = self.alarm > Time(0)
            && self.engine.as_ref().is_none_or(|engine| {
                self.effects.to_store.is_some()
                    || engine.next_deadline().min(self.goodbye_at) < self.alarm
            });
        self.wakes_timer || self.effects.changed || !self.effects.to_wake.is_empty()
    }

    #[inline]
    pub(super) fn take_wakeups(&mut self) -> Wakeups {
        if self.wakes_timer {
            self.alarm = Time(0);
        }
        Wakeups {
            tasks: mem::take(&mut self.effects.to_wake),
            watchers: mem::take(&mut self.effects.changed),
            timer: self.wakes_timer,
        }
    }
}

/// Stopping.
impl State {
    /// Fails every waiter and has every guard report its loss. The goodbye lets others enter, so it
    /// waits until the guards are dropped and the clients have moved, or their deadline has passed.
    pub fn stop(&mut self) {
        if let Ok(engine) = self.running() {
            self.goodbye_at = engine.lease().unwrap_or_default().max(self.relied_on_until());
            self.refuse_users(Error::Stopped);
            self.input(self.now(), Input::HandOver);
        }
    }

    /// Stops with no goodbye, so that the others wait out the lease.
    pub fn halt(&mut self, reason: Error) {
        if self.engine.take().is_some() {
            self.effects.counters.holds_lost += self.guards as u64;
            self.refuse_users(reason);
            self.dropped.clear();
        }
    }

    fn relied_on_until(&self) -> Time {
        let node = self.engine.as_deref().and_then(Engine::as_node);
        node.map_or(Time(0), NodeEngine::relied_on_until)
    }

    fn refuse_users(&mut self, reason: Error) {
        self.stopped = Some(reason);
        self.effects.changed = true;
        for (ticket, waiter) in self.effects.waiters.drain() {
            self.effects.to_wake.extend(waiter.waker);
            self.dropped.push((waiter.name, ticket, None));
        }
    }

    /// Ends the dropped tickets, and says goodbye if that is due.
    #[inline]
    pub(super) fn settle(&mut self) {
        if self.dropped.is_empty() && self.stopped.is_none() {
            return;
        }
        let now = self.now();
        self.end_dropped(now);
        let is_unused = || self.guards == 0 && self.relied_on_until() <= now;
        if self.stopped.is_some() && (is_unused() || now >= self.goodbye_at) {
            self.input(now, Input::Leave);
            self.engine = None;
        }
    }
}
