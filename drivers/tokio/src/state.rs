//! Everything behind a node's mutex. Callers step the cluster themselves, so a lock that needs no
//! message needs no other task either.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use mutex_cluster::{Name, Ticket, Time};
use mutex_core::Fence;

use crate::Error;
use crate::effects::{Effects, Progress};
use crate::engine::{Engine, Input};
use crate::platform::Platform;

/// A loop that keeps getting the lock at once would never let the node hear its peers. It is made to
/// yield after this long, or after this many grants if a simulator's clock stands still.
const MAX_STREAK: (Duration, u32) = (Duration::from_micros(100), 1024);

/// What came of a request straight away.
pub(crate) enum Outcome {
    Granted(Fence),
    GrantedButYield,
    Queued,
}

pub(crate) struct State {
    /// Once the node has stopped, the reason.
    pub engine: Result<Box<dyn Engine>, Error>,
    pub effects: Effects,
    platform: Arc<dyn Platform>,
    /// Tickets whose owners have gone. The flusher ends them as soon as the dropping task yields; if
    /// that task asks for the lock again first, the algorithm gets one `Requeue`.
    dropped: Vec<(Name, Ticket)>,
    /// `None` while the flusher is already due to run.
    flusher: Option<Waker>,
    /// Since when, and how often, locks were granted at once without the flusher having a turn.
    streak: Option<(Time, u32)>,
    /// The deadline that the driver sleeps until.
    pub alarm: Time,
}

pub(crate) fn read_clock(platform: &dyn Platform) -> Time {
    Time(platform.now().as_nanos().try_into().unwrap_or(u64::MAX))
}

impl State {
    pub fn new(engine: Box<dyn Engine>, effects: Effects, platform: Arc<dyn Platform>) -> Self {
        let (dropped, alarm) = (Vec::new(), Time(0));
        Self { engine: Ok(engine), effects, platform, dropped, flusher: None, streak: None, alarm }
    }

    /// Read under the mutex, so that the cluster never sees time go back.
    pub fn now(&self) -> Time {
        read_clock(&*self.platform)
    }

    pub fn input(&mut self, input: Input<'_>) {
        let now = self.now();
        if let Ok(engine) = &mut self.engine {
            engine.input(now, input, &mut self.effects);
        }
    }

    pub fn request(&mut self, name: &str) -> Result<(Name, Ticket, Outcome), Error> {
        let now = self.now();
        let engine = self.engine.as_mut().map_err(|reason| reason.clone())?;
        let (name, replacing) = match self.dropped.pop_if(|(last, _)| last.as_str() == name) {
            Some((name, ticket)) => (name, Some(ticket)),
            None => (Name::new(name)?, None),
        };
        let requested = engine.request(now, &name, replacing, &mut self.effects);
        if let Some(ticket) = replacing {
            self.effects.tickets.remove(&ticket);
        }
        // After the request, so that an older guard of this lock becomes a `Requeue` too.
        let had_dropped = self.end_dropped();
        let ticket = match requested {
            Ok(ticket) => ticket,
            Err(_) if had_dropped => return self.request(name.as_str()),
            Err(limit) => return Err(Error::Limit(limit)),
        };
        let outcome = match *self.effects.tickets.entry(ticket).or_insert(Progress::Waiting(None)) {
            Progress::Granted(fence) => self.extend_streak(now, fence),
            _ => Outcome::Queued,
        };
        Ok((name, ticket, outcome))
    }

    fn extend_streak(&mut self, now: Time, fence: Fence) -> Outcome {
        let (since, grants) = self.streak.get_or_insert((now, 0));
        *grants += 1;
        if now.since(*since) < MAX_STREAK.0 && *grants < MAX_STREAK.1 {
            return Outcome::Granted(fence);
        }
        self.streak = None;
        Outcome::GrantedButYield
    }

    /// `None` if the lock was granted, but lost before its waiter came for it.
    pub fn poll_grant(
        &mut self,
        ticket: Ticket,
        waker: &Waker,
    ) -> Poll<Result<Option<Fence>, Error>> {
        self.engine.as_ref().map_err(Error::clone)?;
        match self.effects.tickets.get_mut(&ticket) {
            Some(Progress::Waiting(slot)) => {
                *slot = Some(waker.clone());
                Poll::Pending
            }
            Some(&mut Progress::Granted(fence)) => {
                Poll::Ready(Ok(self.remaining(ticket).map(|_| fence)))
            }
            _ => Poll::Ready(Ok(None)),
        }
    }

    /// How long a hold is still sure, if it is.
    pub fn remaining(&self, ticket: Ticket) -> Option<Duration> {
        let Some(Progress::Granted(_)) = self.effects.tickets.get(&ticket) else { return None };
        let (now, lease) = (self.now(), self.effects.lease);
        (now < lease).then(|| lease.since(now))
    }

    pub fn drop_ticket(&mut self, name: Name, ticket: Ticket) {
        if self.engine.is_ok() {
            self.dropped.push((name, ticket));
        }
    }

    /// True if there were any.
    pub fn end_dropped(&mut self) -> bool {
        let (false, Ok(engine)) = (self.dropped.is_empty(), &mut self.engine) else { return false };
        let now = read_clock(&*self.platform);
        for (name, ticket) in self.dropped.drain(..) {
            engine.input(now, Input::Cancel(&name, ticket), &mut self.effects);
            self.effects.tickets.remove(&ticket);
        }
        true
    }

    /// Notes that the flusher has had its turn, and how to wake it for the next.
    pub fn flusher_ran(&mut self, waker: &Waker) {
        self.flusher = Some(waker.clone());
        self.streak = None;
    }

    /// The flusher's waker, if there is work for it and it is not due to run already.
    pub fn flusher_to_wake(&mut self) -> Option<Waker> {
        let has_work = !self.dropped.is_empty() || self.effects.peers.any_queued();
        self.flusher.take_if(|_| has_work)
    }

    /// Whether the driver must act before its alarm. True once for each such occasion.
    pub fn take_need_for_driver(&mut self) -> bool {
        let urgent = self.alarm > Time(0)
            && self.engine.as_ref().map_or(true, |engine| {
                self.effects.to_store.is_some() || engine.next_deadline() < self.alarm
            });
        if urgent {
            self.alarm = Time(0);
        }
        urgent
    }

    /// Ends all holds, then queues the goodbyes.
    pub fn leave(&mut self) {
        self.input(Input::Leave);
        self.halt(Error::Stopped);
    }

    /// Stops for good, without touching the cluster.
    pub fn halt(&mut self, reason: Error) {
        if self.engine.is_ok() {
            self.engine = Err(reason);
            for (_, ticket) in self.dropped.drain(..) {
                self.effects.tickets.remove(&ticket);
            }
            self.effects.end_all();
        }
    }
}
