//! A question about a lock, from the call until its answer, or its guard, is dropped.

use std::task::{Poll, Waker};
use std::time::Duration;

use mutex_cluster::{Error as ClusterError, Name, Ticket, Time};

use super::effects::{Answer, Waiter};
use super::engine::{Input, LockCall, Question};
use super::state::State;
use crate::error::{Error, Failure};

/// A loop that keeps getting its answer at once would starve the other tasks of its thread. It is made
/// to yield after this long, or after this many answers if a simulator's clock stands still.
const MAX_STREAK: (Duration, u32) = (Duration::from_micros(100), 1024);

/// Stands for a question that was asked. It must be given back to [`State::end`].
pub(crate) struct Receipt {
    name: Name,
    ticket: Ticket,
    /// Whether it asks for the lock, rather than about it.
    is_request: bool,
    /// When its task collected a grant.
    held_since: Option<Time>,
}

impl Receipt {
    pub fn name(&self) -> &Name {
        &self.name
    }
}

/// What came of a question straight away.
pub(crate) struct Asked {
    pub receipt: Receipt,
    pub answer: Option<Answer>,
    pub should_yield: bool,
    /// No task has been woken to send it, so the caller must flush.
    pub should_flush: bool,
}

impl State {
    /// Callers step the cluster themselves, so a lock that needs no message needs no other task.
    #[inline]
    pub fn ask(&mut self, name: &str, question: Question) -> Result<Asked, Failure> {
        let now = self.now();
        let is_request = matches!(question, Question::Lock(_));
        // With nothing else under way, no other message would share its write.
        let is_alone = self.effects.waiters.is_empty() && !self.has_work();
        let same_lock =
            self.dropped.iter().rposition(|(other, ..)| is_request && other.as_str() == name);
        let replaced = same_lock.map(|index| self.dropped.remove(index));
        // First, so that no guard that is gone makes the lock look busy, or counts against a limit.
        self.end_dropped(now);
        let (name, replaces, held_since) = match replaced {
            Some((name, ticket, held_since)) => (name, Some(ticket), held_since),
            None => (Name::new(name).map_err(Error::from)?, None, None),
        };
        self.effects.unclaimed.clear();
        let call = LockCall::Ask(question, replaces);
        let asked = self.step(|engine, effects| engine.call(now, &name, call, effects));
        let ticket = asked.inspect_err(|_| {
            self.dropped.extend(replaces.map(|old| (name.clone(), old, held_since)))
        })?;
        if let Some(old) = replaces {
            self.effects.ended(old, held_since, now);
        }
        self.requests += 1;
        let mut receipt = Receipt { name, ticket, is_request, held_since: None };
        let answer = self.answer_or_wait(&mut receipt, now);
        let should_yield = answer.is_some() && self.extend_streak(now);
        // Under a simulator, the calling task may be on another host than the sockets.
        self.flush_follows = is_alone && self.has_work() && self.platform.allows_threads();
        Ok(Asked { receipt, answer, should_yield, should_flush: self.flush_follows })
    }

    /// Asks a watch for its next answer.
    pub fn ask_again(&mut self, receipt: &mut Receipt) -> Result<Option<Answer>, Error> {
        let now = self.now();
        self.effects.unclaimed.clear();
        let call = LockCall::WatchAgain(receipt.ticket);
        self.step(|engine, effects| engine.call(now, &receipt.name, call, effects))?;
        Ok(self.answer_or_wait(receipt, now))
    }

    pub fn downgrade(&mut self, receipt: &Receipt) -> Result<(), Error> {
        let (now, call) = (self.now(), LockCall::Downgrade(receipt.ticket));
        match self.step(|engine, effects| engine.call(now, &receipt.name, call, effects)) {
            Err(Error::Stopped | Error::Invalid(ClusterError::NotHeld)) => {
                Err(Error::Lost { name: receipt.name.to_string() })
            }
            outcome => outcome.map(drop),
        }
    }

    #[inline(always)]
    fn answer_or_wait(&mut self, receipt: &mut Receipt, now: Time) -> Option<Answer> {
        let unclaimed = &mut self.effects.unclaimed;
        let Some(index) = unclaimed.iter().position(|(ticket, _)| *ticket == receipt.ticket) else {
            let waiter =
                Waiter { name: receipt.name.clone(), asked: now, waker: None, answer: None };
            self.effects.waiters.insert(receipt.ticket, waiter);
            return None;
        };
        let (_, answer) = unclaimed.swap_remove(index);
        self.collect(receipt, &answer, now, now);
        Some(answer)
    }

    /// `None` if a lock was granted, but lost before its task came for it.
    pub fn poll_answer(
        &mut self,
        receipt: &mut Receipt,
        waker: &Waker,
    ) -> Poll<Result<Option<Answer>, Failure>> {
        let Some(waiter) = self.effects.waiters.get_mut(&receipt.ticket) else {
            return Poll::Ready(self.running().map(|_| None).map_err(Failure::from));
        };
        let (Some(answer), asked) = (waiter.answer.take(), waiter.asked) else {
            waiter.waker = Some(waker.clone());
            return Poll::Pending;
        };
        self.effects.waiters.remove(&receipt.ticket);
        let now = self.now();
        if matches!(answer, Answer::Granted(_)) && self.remaining_at(now, receipt).is_none() {
            return Poll::Ready(Ok(None));
        }
        self.collect(receipt, &answer, asked, now);
        Poll::Ready(Ok(Some(answer)))
    }

    pub fn has_answer(&self, receipt: &Receipt) -> bool {
        self.effects.waiters.get(&receipt.ticket).is_some_and(|waiter| waiter.answer.is_some())
    }

    fn collect(&mut self, receipt: &mut Receipt, answer: &Answer, asked: Time, now: Time) {
        if let Answer::Granted(_) = answer {
            receipt.held_since = Some(now);
            self.guards += 1;
            self.effects.counters.waits.record(asked, now);
        }
    }

    /// True if it has grown too long.
    fn extend_streak(&mut self, now: Time) -> bool {
        let (since, answers) = self.streak.get_or_insert((now, 0));
        *answers += 1;
        let is_long = now.since(*since) >= MAX_STREAK.0 || *answers >= MAX_STREAK.1;
        self.streak.take_if(|_| is_long).is_some()
    }

    /// How long a hold is still sure, if it is.
    pub fn remaining(&self, receipt: &Receipt) -> Option<Duration> {
        self.remaining_at(self.now(), receipt)
    }

    fn remaining_at(&self, now: Time, receipt: &Receipt) -> Option<Duration> {
        let until = self.running().ok()?.sure_until(&receipt.name, receipt.ticket)?;
        (now < until && !self.effects.revoked.contains(&receipt.ticket)).then(|| until.since(now))
    }

    /// Ends a wait or a hold at the next flush. True if that flush may say goodbye, and so should not
    /// be left to a task: the process may be about to exit.
    #[inline]
    pub fn end(&mut self, receipt: &Receipt) -> bool {
        match receipt.held_since {
            Some(_) => self.guards -= 1,
            None => drop(self.effects.waiters.remove(&receipt.ticket)),
        }
        if !receipt.is_request {
            // At once, so that no request takes its place, and no revocation outlives its call.
            self.input(self.now(), Input::Cancel(&receipt.name, receipt.ticket));
        } else if self.engine.is_some() {
            self.dropped.push((receipt.name.clone(), receipt.ticket, receipt.held_since));
        }
        self.stopped.is_some() && self.engine.is_some()
    }

    #[inline]
    pub(super) fn end_dropped(&mut self, now: Time) {
        if !self.dropped.is_empty() {
            self.cancel_dropped(now);
        }
    }

    fn cancel_dropped(&mut self, now: Time) {
        let Some(engine) = &mut self.engine else { return };
        for (name, ticket, held_since) in self.dropped.drain(..) {
            engine.input(now, Input::Cancel(&name, ticket), &mut self.effects);
            self.effects.ended(ticket, held_since, now);
        }
        self.effects.unclaimed.clear();
    }
}
