//! Both streams between this node and one peer: when to send, acknowledge, repeat and complain.

use crate::frame::{MAX_WINDOW, Position, Segment};
use crate::inbox::Inbox;
use crate::outbox::Outbox;
use crate::{Config, Fault};

/// The window, in full segments, unless [`MAX_WINDOW`] is less.
const WINDOW_SEGMENTS: usize = 8;

/// What this node waits for from the peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaiting {
    Nothing,
    /// The local user waits for the lock, which any peer may have died with, or for a fault to end.
    SignOfLife,
    /// An acknowledgement, or the peer's part of the handshake.
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum AckOwed {
    No,
    /// It can wait a little for a message to ride on.
    Soon,
    Now,
}

#[derive(Clone, Debug)]
struct Timer(Option<u64>);

impl Timer {
    /// Lets the timer run on, starts it, or with no `period` stops it. Returns when it is due.
    fn run(&mut self, now: u64, period: Option<u64>) -> Option<u64> {
        // Never more than a period ahead, or a clock that wraps would stop the timer for a whole lap.
        self.0 = period.map(|period| self.0.unwrap_or(u64::MAX).min(now.saturating_add(period)));
        self.0
    }

    fn expire(&mut self, now: u64) -> bool {
        self.0.take_if(|due| *due <= now).is_some()
    }

    fn stop(&mut self) {
        self.0 = None;
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Channel<const OUTBOX: usize, const INBOX: usize> {
    pub outbox: Outbox<OUTBOX>,
    pub inbox: Inbox<INBOX>,
    /// The first message in the inbox waits for room in an outbox.
    blocked: bool,
    ack: u64,
    ack_owed: AckOwed,
    ack_timer: Timer,
    retry_timer: Timer,
    probe_timer: Timer,
    silence_timer: Timer,
    /// Timeouts since the peer last made progress.
    retries: u8,
    fault: Option<Fault>,
    /// The user has been told of a fault, and not of its end.
    fault_reported: bool,
    fault_changed: bool,
}

impl<const OUTBOX: usize, const INBOX: usize> Channel<OUTBOX, INBOX> {
    pub const fn new() -> Self {
        Self {
            outbox: Outbox::new(),
            inbox: Inbox::new(),
            blocked: false,
            ack: 0,
            ack_owed: AckOwed::No,
            ack_timer: Timer(None),
            retry_timer: Timer(None),
            probe_timer: Timer(None),
            silence_timer: Timer(None),
            retries: 0,
            fault: None,
            fault_reported: false,
            fault_changed: false,
        }
    }

    /// Near where the peer's next segment will be.
    pub fn expected(&self) -> Position {
        Position { offset: self.ack, ack: self.outbox.ack() }
    }

    /// Takes in all of a segment but its payload, and says whether that made room in the outbox.
    pub fn on_segment(&mut self, segment: &Segment<'_>) -> bool {
        let progress = self.outbox.acknowledge(segment.position.ack);
        if progress {
            self.reset_backoff();
        }
        if progress || self.outbox.is_empty() {
            self.on_answer(None);
        }
        if !segment.payload.is_empty() {
            // A repeat or a gap means that the peer is waiting, and a second segment that it soon may.
            let can_wait = segment.position.offset == self.ack && self.ack_owed == AckOwed::No;
            self.owe_ack(if can_wait { AckOwed::Soon } else { AckOwed::Now });
        }
        progress
    }

    /// Notes that no more messages can be handled for now.
    ///
    /// A blocked message is not acknowledged. It stays in the sender's outbox, where it counts against
    /// the sender's new requests.
    pub fn settle_inbox(&mut self, blocked: bool) {
        let unhandled = self.inbox.unhandled();
        let ack = if blocked { unhandled.start } else { unhandled.end };
        self.blocked = blocked;
        if ack > self.ack {
            self.ack = ack;
            self.owe_ack(if unhandled.is_empty() { AckOwed::Soon } else { AckOwed::Now });
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked && !self.is_closed()
    }

    fn owe_ack(&mut self, urgency: AckOwed) {
        self.ack_owed = self.ack_owed.max(urgency);
    }

    pub fn next_segment(&mut self, max_payload: usize) -> Option<Segment<'_>> {
        if self.is_closed() {
            return None;
        }
        let window = MAX_WINDOW.min(WINDOW_SEGMENTS * max_payload);
        let (offset, payload) = self.outbox.take(max_payload, window);
        if payload.is_empty() && self.ack_owed != AckOwed::Now {
            return None;
        }
        self.ack_owed = AckOwed::No;
        self.ack_timer.stop();
        Some(Segment { position: Position { offset, ack: self.ack }, payload })
    }

    /// Starts the timers that should run, stops the others, and returns when the first is due.
    pub fn run_timers(&mut self, now: u64, config: &Config, awaiting: Awaiting) -> Option<u64> {
        let open = !self.is_closed();
        let when = |condition: bool, period: u64| (open && condition).then_some(period);
        let backoff = config.timeout.saturating_mul(1 << self.retries).min(config.max_timeout);
        let watched = awaiting != Awaiting::Nothing && self.fault.is_none();
        let due = [
            self.ack_timer.run(now, when(self.ack_owed != AckOwed::No, config.timeout / 4)),
            self.retry_timer.run(now, when(awaiting == Awaiting::Answer, backoff)),
            self.probe_timer.run(now, when(awaiting == Awaiting::SignOfLife, config.max_timeout)),
            self.silence_timer.run(now, when(watched, config.patience)),
        ];
        due.into_iter().flatten().min()
    }

    /// Acts on the timers that are due, and says whether the peer should be asked for an answer.
    pub fn expire_timers(&mut self, now: u64) -> bool {
        if self.ack_timer.expire(now) {
            self.owe_ack(AckOwed::Now);
        }
        if self.silence_timer.expire(now) {
            self.set_fault(Some(Fault::Silent));
        }
        let timed_out = self.retry_timer.expire(now);
        if timed_out {
            self.retries = (self.retries + 1).min(u64::BITS as u8 - 1);
            self.outbox.rewind();
        }
        (self.probe_timer.expire(now) || timed_out) && self.outbox.is_empty()
    }

    pub fn reset_backoff(&mut self) {
        self.retries = 0;
        self.retry_timer.stop();
    }

    /// Notes an answer, which shows the peer to have this fault or none.
    pub fn on_answer(&mut self, fault: Option<Fault>) {
        self.silence_timer.stop();
        self.probe_timer.stop();
        self.set_fault(fault);
    }

    pub fn fault(&self) -> Option<Fault> {
        self.fault
    }

    pub fn is_closed(&self) -> bool {
        self.fault.is_some_and(|fault| fault.is_final())
    }

    fn set_fault(&mut self, fault: Option<Fault>) {
        if !self.is_closed() && self.fault != fault {
            self.fault = fault;
            self.fault_changed = fault.is_some() || self.fault_reported;
        }
    }

    /// Whether the user has yet to be told how [`fault`](Self::fault) stands.
    pub fn take_fault_change(&mut self) -> bool {
        self.fault_reported = self.fault.is_some();
        core::mem::take(&mut self.fault_changed)
    }
}
