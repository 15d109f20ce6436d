//! Membership and leases: which view this node is in, and until when it may trust its holds.
//!
//! It knows nothing of locks. Inputs change its state and queue [`Effect`]s, which the caller drains.

mod candidate;
mod changes;
mod founders;
mod health;
mod heartbeats;
mod keepers;
mod learning;
mod lease;
mod message;
mod obstacles;
mod other_rosters;
mod peers;
mod policy;
mod promises;
mod sick;
#[cfg(test)]
mod tests;
mod views;
mod wall_clock;

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use core::time::Duration;

use mutex_core::NodeId;

use self::changes::Changes;
use self::health::Health;
use self::lease::{GivenAcks, Lease};
pub(crate) use self::message::Message;
use self::message::{Content, Phase};
pub use self::other_rosters::Greeting;
use self::other_rosters::OtherRosters;
use self::peers::Peers;
use self::policy::Policy;
use self::promises::{PromiseCount, Promises};
use crate::ids::Fences;
use crate::links::Urgency;
use crate::quorum::Quorum;
use crate::{Boot, Config, Epoch, Error, Incarnation, Members, Note, Roster, Terms, Time, View};

/// A node counts as a holder for this long after a heartbeat found it holding, so that a busy lock
/// does not change the best candidate at every beat.
const HOLDER_TENTHS: u32 = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Send(NodeId, Message),
    Store(Epoch),
    /// No lock may be entered in an earlier view again.
    Promised(View, Fences),
    /// The last promise is durable, so messages may name its epoch.
    Answered,
    Opened(View),
    Lease(Time),
    Lapsed,
    /// The lease has ended before its time.
    Refuted,
    Note(Note),
}

#[derive(Clone, Debug)]
pub(crate) struct Membership {
    config: Config,
    terms: Terms,
    roster: Roster,
    /// Both as the roster has them.
    ids: Members,
    quorum: Quorum,
    /// The generation of the roster that added this node.
    since: u64,
    /// Whether it would ask a member for the roster if it lost its disk.
    joins: bool,
    changes: Changes,
    incarnation: Incarnation,
    now: Time,
    /// The last reading since 1970, and when it was taken.
    wall_clock: Option<(Duration, Time)>,
    is_ahead_of_clock: bool,
    /// Until then, others may be counting on acknowledgements from this node's previous run, or its
    /// users on a lease that ended early.
    quiet_until: Time,
    /// The highest epoch that anyone is known to have promised or proposed.
    highest: Epoch,
    /// For each node, the last view that this one could grant in without it.
    missed: Vec<Epoch>,
    promises: Promises,
    promise_count: Option<PromiseCount>,
    lease: Lease,
    given_acks: GivenAcks,
    peers: Peers,
    health: Health,
    other_rosters: OtherRosters,
    policy: Policy,
    next_beat: Time,
    beats: u64,
    /// Peers that have had an extra heartbeat since the last regular one.
    probed: Members,
    holder_until: Time,
    view_wanted: Option<Urgency>,
    deadline: Time,
    effects: VecDeque<Effect>,
}

impl Membership {
    pub fn new(
        config: Config,
        terms: Terms,
        boot: &Boot,
        roster: Roster,
        view_sizes: Option<RangeInclusive<u16>>,
    ) -> Self {
        Self {
            config,
            terms,
            ids: roster.ids(),
            quorum: roster.quorum(),
            since: roster.seat(config.id).map_or(0, |seat| seat.since),
            joins: false,
            changes: Changes::new(view_sizes),
            incarnation: boot.incarnation,
            now: boot.now,
            wall_clock: None,
            is_ahead_of_clock: false,
            quiet_until: boot.now + config.lease,
            highest: Epoch::ZERO,
            missed: vec![Epoch::ZERO; config.roster_size.into()],
            promises: Promises::new(&config, boot, &roster),
            promise_count: None,
            lease: Lease::new(&config, roster.quorum()),
            given_acks: GivenAcks::new(&config),
            peers: Peers::new(&config),
            health: Health::new(&config),
            other_rosters: OtherRosters::default(),
            policy: Policy::new(&config),
            next_beat: boot.now,
            beats: 0,
            probed: Members::NONE,
            holder_until: boot.now,
            view_wanted: None,
            deadline: boot.now,
            effects: VecDeque::new(),
            roster,
        }
    }

    #[inline]
    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn roster(&self) -> &Roster {
        &self.roster
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    #[inline]
    pub fn deadline(&self) -> Time {
        self.deadline
    }

    pub fn lease(&self) -> Option<Time> {
        self.lease.until()
    }

    pub fn open_view(&self) -> Option<View> {
        let view = self.promises.view().filter(|_| self.promises.phase() == Phase::Open)?;
        Some(view.view())
    }

    pub fn suspects(&self) -> Members {
        self.ids - self.peers.reaches()
    }

    /// Whether this incarnation is in the view last promised.
    pub fn is_member(&self, node: NodeId, incarnation: Incarnation) -> bool {
        self.promises.includes(node, incarnation)
    }

    pub fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// Takes the time, which every other input goes by. Returns whether [`tick`](Self::tick) is due.
    #[inline]
    pub fn read_clock(&mut self, now: Time) -> bool {
        self.now = self.now.max(now);
        self.now >= self.deadline
    }

    pub fn tick(&mut self, holds_locks: bool) {
        if self.lease.lapse(self.now) {
            self.effects.push_back(Effect::Lapsed);
        }
        if self.now >= self.next_beat {
            if holds_locks {
                self.holder_until = self.now + self.config.tenths(HOLDER_TENTHS);
            }
            self.complete_change();
            self.beat();
        }
        self.review();
    }

    /// Asks for a new view, even of the same members. Returns whether that is news.
    #[inline]
    pub fn want_view(&mut self, urgency: Option<Urgency>) -> bool {
        let is_news = urgency > self.view_wanted;
        if is_news {
            self.view_wanted = urgency;
            if urgency >= Some(Urgency::AtOnce) {
                self.beat();
                self.review();
            }
        }
        is_news
    }

    /// Asks at once to be left out of views, until the pending write succeeds.
    pub fn store_failed(&mut self) {
        if self.promises.store_failed() {
            self.beat();
            self.review();
        }
    }

    pub fn say_goodbye(&mut self) {
        self.lease.end();
        self.deadline = Time::NEVER;
        // After a lease that ended early, users may work on until the time that they were promised.
        if self.now >= self.quiet_until || self.promises.view().is_none() {
            self.send_to_all(self.ids, &Content::Goodbye(self.incarnation));
        }
    }

    pub fn receive(&mut self, from: NodeId, message: Message) -> Result<(), Error> {
        if let Content::Heartbeat(heartbeat) = &message.content {
            self.on_standing(&heartbeat.standing);
            let checked = self.terms.check(&heartbeat.standing.terms);
            checked.map_err(|mismatch| Error::Mismatch { from, mismatch })?;
        }
        let refuse = |flaw| Error::BadMessage { from, flaw };
        message.check(from, &self.config).map_err(refuse)?;
        if let Content::Roster(roster) = &message.content {
            self.on_roster(roster);
        }
        // A removed node may not know it, and its id may be another node's by now.
        if self.roster.seat(from).map(|seat| seat.since) != Some(message.since) {
            self.review();
            return Err(Error::NotAPeer { from });
        }
        self.on_missed(message.missed);
        match message.content {
            Content::Heartbeat(heartbeat) => self.on_heartbeat(from, &heartbeat)?,
            Content::Ack(ack) => self.on_ack(from, ack).map_err(refuse)?,
            Content::Propose(proposal) => self.on_proposal(proposal),
            Content::Promise { ballot, wait } => self.on_promise(from, ballot, wait),
            Content::Open(ballot) => self.on_open(ballot),
            Content::Roster(_) => {}
            Content::Goodbye(incarnation) => self.on_goodbye(from, incarnation),
        }
        self.review();
        Ok(())
    }

    /// A lease cannot outlast a view that opened without this node, unless a clock has stopped.
    fn on_missed(&mut self, missed: Epoch) {
        if self.lease.is_refuted_by(missed) {
            self.effects.push_back(Effect::Note(Note::MissedView(missed)));
            self.end_lease();
        }
    }

    /// Ends this node's holds at once. Its users were promised more time, so it takes no part until then.
    fn end_lease(&mut self) {
        if let Some(until) = self.lease.end() {
            self.quiet_until = self.quiet_until.max(until);
            self.effects.push_back(Effect::Refuted);
        }
    }

    /// Whether another process or cluster could grant the locks that this node would.
    fn is_in_conflict(&self) -> bool {
        self.other_rosters.gives_way()
            || self.changes.is_removed()
            || self.policy.twins().contains(self.config.id)
    }

    fn others(&self) -> Members {
        self.ids.without(self.config.id)
    }

    fn takes_part(&self) -> bool {
        self.now >= self.quiet_until && self.promises.knows_its_past() && !self.is_in_conflict()
    }

    fn highest_epoch(&self) -> Epoch {
        self.highest.max(self.promises.epoch())
    }

    fn send(&mut self, to: NodeId, content: Content) {
        let message = Message { since: self.since, missed: self.missed[to.index()], content };
        self.effects.push_back(Effect::Send(to, message));
    }

    fn send_to_all(&mut self, nodes: Members, content: &Content) {
        nodes.without(self.config.id).iter().for_each(|node| self.send(node, content.clone()));
    }
}
