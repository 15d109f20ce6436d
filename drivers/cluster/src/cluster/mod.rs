//! One node: membership, links and the lock table, wired together.

mod clients;
mod locks;
mod roster;

use alloc::boxed::Box;
use core::time::Duration;

use mutex_core::{ConfigError, NodeId, Protocol};

use crate::error::require;
use crate::links::{Envelope, Links, Outbox, Sink};
use crate::machines::Machines;
use crate::membership::{Effect, Membership};
use crate::message::Body;
use crate::sessions::Sessions;
use crate::table::Table;
use crate::{
    Blocked, Boot, Config, Epoch, Error, LeftOut, MAX_ROSTER, Members, Message, Note, Output,
    Roster, StartError, Terms, Time, View,
};

/// One node of a cluster that shares named locks and survives the loss of any minority.
///
/// Every input takes the time and a sink for [`Output`]s. Read the clock after the input has arrived,
/// never before: a reading from before a freeze would make an old lease look new.
#[derive(Clone, Debug)]
pub struct Cluster<P: Protocol> {
    membership: Membership,
    links: Links<P::Message>,
    table: Table<P>,
    machines: Machines<P>,
    /// From the first client on.
    sessions: Option<Box<Sessions<P::Message>>>,
    was_ready: bool,
    has_left: bool,
}

impl<P: Protocol> Cluster<P> {
    /// Starts a node, which takes no part for one lease.
    ///
    /// Each view numbers its members from 0, so `make(id, size)` is called here for every place that
    /// this node could have in a view, from a bare majority to the whole roster.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or `make` fails for one of those views.
    pub fn new(
        config: Config,
        boot: Boot,
        mut make: impl FnMut(NodeId, u16) -> Result<P, ConfigError>,
    ) -> Result<Self, StartError> {
        config.check()?;
        let roster = Roster::new((0..config.roster_size).map(|_| ""));
        Self::start(config, boot, roster, false, &mut make)
    }

    /// Starts a node whose roster can [change](Self::change_roster). `roster` is the one stored with its
    /// epoch; at a first start it is a [new](Roster::new) one, or that in a member's
    /// [greeting](Self::greeting). `config.roster_size` is not used.
    ///
    /// `make` is also called for smaller and larger views. Where it first fails, the roster's limits are.
    ///
    /// # Errors
    ///
    /// Those of [`new`](Self::new), or if the roster is not sound or has no seat for this node.
    pub fn with_roster(
        config: Config,
        boot: Boot,
        roster: Roster,
        mut make: impl FnMut(NodeId, u16) -> Result<P, ConfigError>,
    ) -> Result<Self, StartError> {
        require(roster.is_sound(), "the roster", "1 to 64 nodes with different ids")?;
        require(roster.seat(config.id).is_some(), "the node's id", "in the roster")?;
        // From here on it is the number of ids that there is room for.
        let config = Config { roster_size: MAX_ROSTER, ..config };
        config.check()?;
        Self::start(config, boot, roster, true, &mut make)
    }

    fn start(
        config: Config,
        boot: Boot,
        roster: Roster,
        can_change: bool,
        make: &mut dyn FnMut(NodeId, u16) -> Result<P, ConfigError>,
    ) -> Result<Self, StartError> {
        if boot.stored > Some(Epoch::MAX) {
            return Err(StartError::OutOfRange {
                setting: "the stored epoch",
                range: "at most `Epoch::MAX`",
            });
        }
        let machines = Machines::new(config.id, &roster, can_change, make)?;
        let terms = machines.terms(&config, roster.origin());
        Ok(Self {
            membership: Membership::new(
                config,
                terms,
                &boot,
                roster,
                can_change.then(|| machines.sizes()),
            ),
            links: Links::new(&config, boot.incarnation),
            table: Table::new(config.id, config.limits, boot.incarnation.0),
            machines,
            sessions: None,
            was_ready: false,
            has_left: false,
        })
    }

    /// Gives the wall clock's reading at `now`. Call it at the start, and again now and then.
    ///
    /// No epoch is proposed below the [floor](Epoch::floor) of the time that a majority's clocks have
    /// reached, so fences grow even if stored epochs are lost. Exclusion does not depend on it.
    pub fn set_wall_clock(&mut self, now: Time, since_1970: Duration) {
        self.membership.set_wall_clock(now, since_1970);
    }

    /// Takes a message from a peer.
    ///
    /// # Errors
    ///
    /// If the message is refused. Log the error and carry on: the cluster recovers by itself.
    pub fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        message: Message<P::Message>,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.input(now, &mut out, |node, out| node.dispatch(from, message, out))
    }

    /// Says that the link to `peer` may have lost messages, best when it works again.
    ///
    /// The peer checks at once rather than at the next heartbeat. Only a real loss costs a change of
    /// view, and one that is never reported is still found.
    pub fn link_lost(&mut self, now: Time, peer: NodeId, mut out: impl FnMut(Output<P::Message>)) {
        // A node that has left has no links.
        let _ = self.on_membership(now, &mut out, |membership| {
            membership.link_lost(peer);
            Ok(())
        });
    }

    /// Says that the epoch of an [`Output::Store`] is durable. Only now is its promise sent.
    ///
    /// # Errors
    ///
    /// [`Error::NotStoring`] for any other epoch, or [`Error::Left`].
    pub fn stored(
        &mut self,
        now: Time,
        epoch: Epoch,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.on_membership(now, &mut out, |membership| membership.stored(epoch))
    }

    /// Says that the write for an [`Output::Store`] has failed, and that the driver is trying again.
    ///
    /// The node asks at once to be left out of views, and reports [`Blocked::CannotStore`]. It takes
    /// part again after [`stored`](Self::stored). With no write pending, this does nothing.
    pub fn store_failed(&mut self, now: Time, mut out: impl FnMut(Output<P::Message>)) {
        // A node that has left is in no view.
        let _ = self.on_membership(now, &mut out, |membership| {
            membership.store_failed();
            Ok(())
        });
    }

    /// Lets time pass. Call it at [`next_deadline`](Self::next_deadline); every input does it first.
    pub fn tick(&mut self, now: Time, mut out: impl FnMut(Output<P::Message>)) {
        // Time does not pass for a node that has left.
        let _ = self.input(now, &mut out, |_, _| Ok(()));
    }

    /// Proposes a view of these members now, which they promise even if they would prefer another.
    ///
    /// Nodes change views by themselves, and will replace this one if it is not the best. It is always
    /// safe, so it lets a test stage competing proposals. Nodes left out lose their holds.
    ///
    /// # Errors
    ///
    /// [`Error::CannotPropose`] or [`Error::Left`].
    pub fn propose(
        &mut self,
        now: Time,
        members: Members,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.on_membership(now, &mut out, |membership| membership.force(members))
    }

    /// Stops for good. Every hold is [lost](Output::Lost), every wait ends without an output, and then
    /// the peers are told, so that they need not wait for this node's lease.
    ///
    /// Others may enter as soon as a goodbye arrives: stop the work under each hold before sending one,
    /// and [hand over](Self::hand_over) any clients.
    pub fn leave(&mut self, now: Time, mut out: impl FnMut(Output<P::Message>)) {
        // Leaving twice changes nothing.
        let _ = self.input(now, &mut out, |node, out| {
            node.has_left = true;
            node.table.close(&mut Outbox { links: &mut node.links, out });
            node.membership.say_goodbye();
            node.drain(out);
            Ok(())
        });
    }

    /// When [`tick`](Self::tick) is due: within a tenth of a lease, or never once the node has left.
    /// Any input may bring it forward.
    pub fn next_deadline(&self) -> Time {
        let sessions = self.sessions.as_ref().map_or(Time::NEVER, |s| s.next_deadline());
        self.membership.deadline().min(self.table.next_deadline()).min(sessions)
    }

    /// Whether this node can grant locks, as of its last input.
    ///
    /// # Errors
    ///
    /// Why it cannot.
    pub fn readiness(&self) -> Result<(), Blocked> {
        if self.table.is_ready() {
            return Ok(());
        }
        Err(match self.membership.obstacle() {
            _ if self.has_left => Blocked::Left,
            Some(obstacle) => obstacle,
            None if self.table.is_running() => Blocked::NoLease,
            None => Blocked::ChangingView,
        })
    }

    /// This node's id in the roster.
    pub fn id(&self) -> NodeId {
        self.membership.config().id
    }

    /// The open view that this node is in, as far as it knows.
    pub fn view(&self) -> Option<View> {
        self.membership.open_view().filter(|_| !self.has_left)
    }

    /// When the lease ends, if it was running at the last input.
    pub fn lease(&self) -> Option<Time> {
        self.membership.lease()
    }

    /// The roster nodes that do not answer this node's heartbeats.
    pub fn suspects(&self) -> Members {
        self.membership.suspects()
    }

    /// The roster nodes that this node would leave out of a view now, itself included, and why.
    pub fn left_out(&self) -> impl Iterator<Item = (NodeId, LeftOut)> {
        self.membership.left_out()
    }

    /// The settings on which this node and its peers must agree.
    pub fn terms(&self) -> &Terms {
        self.membership.terms()
    }
}

/// The wiring.
impl<P: Protocol> Cluster<P> {
    fn input<T>(
        &mut self,
        now: Time,
        out: Sink<'_, P::Message>,
        handle: impl FnOnce(&mut Self, Sink<'_, P::Message>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let Some(mut sessions) = self.sessions.take() else { return self.step(now, out, handle) };
        let result = self.step(now, &mut |output| sessions.router.route(output, out), handle);
        self.serve(sessions, out);
        result
    }

    /// Every input: the clock first, so that nothing is done under a lease that has lapsed.
    fn step<T>(
        &mut self,
        now: Time,
        out: Sink<'_, P::Message>,
        handle: impl FnOnce(&mut Self, Sink<'_, P::Message>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.has_left {
            return Err(Error::Left);
        }
        self.advance(now, out);
        let result = handle(self, out);
        if !self.has_left && self.membership.want_view(self.links.view_wanted()) {
            self.drain(out);
        }
        result
    }

    fn on_membership(
        &mut self,
        now: Time,
        out: Sink<'_, P::Message>,
        handle: impl FnOnce(&mut Membership) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.input(now, out, |node, out| {
            let result = handle(&mut node.membership);
            node.drain(out);
            result
        })
    }

    #[inline]
    fn advance(&mut self, now: Time, out: Sink<'_, P::Message>) {
        self.table.read_clock(now);
        if self.membership.read_clock(now) && !self.has_left {
            self.membership.tick(self.table.holds_any());
            self.drain(out);
        }
        self.table.expire_revoked(&mut Outbox { links: &mut self.links, out });
    }

    fn dispatch(
        &mut self,
        from: NodeId,
        Message(body): Message<P::Message>,
        out: Sink<'_, P::Message>,
    ) -> Result<(), Error> {
        if from == self.id() || from.0 >= self.membership.config().roster_size {
            if let Body::Membership { message, .. } = &body {
                self.membership.overhear(message);
                self.drain(out);
            }
            return Err(Error::NotAPeer { from });
        }
        let result = match body {
            Body::Lock { at, message } => {
                return self.in_turn(from, at, out, |table, outbox| {
                    table.on_message(from, message, outbox)
                });
            }
            Body::Inquiry { at, name, inquiry } => {
                return self.in_turn(from, at, out, |table, outbox| {
                    table.on_inquiry(from, &name, inquiry, outbox)
                });
            }
            Body::Report { at, incarnation, report } => {
                self.on_report(Envelope { from, incarnation, at, report }, out)
            }
            Body::Mark(bytes) => {
                out(Output::Send { to: from, message: Message(Body::Echo(bytes)) });
                Ok(())
            }
            Body::Echo(bytes) => {
                Outbox { links: &mut self.links, out }.on_echo(from, bytes);
                Ok(())
            }
            Body::Membership { next, message } => {
                self.membership.receive(from, *message).map(|()| {
                    self.drain(out);
                    self.turn(from, next, out);
                })
            }
        };
        self.drain(out);
        result
    }

    /// Carries out membership's effects, and any that follow from them.
    fn drain(&mut self, out: Sink<'_, P::Message>) {
        loop {
            while let Some(effect) = self.membership.next_effect() {
                self.apply(effect, out);
            }
            if self.has_left || !self.membership.want_view(self.links.view_wanted()) {
                break;
            }
        }
        if self.was_ready != self.table.is_ready() {
            self.was_ready = !self.was_ready;
            out(Output::Note(if self.was_ready { Note::Ready } else { Note::NotReady }));
        }
    }

    fn apply(&mut self, effect: Effect, out: Sink<'_, P::Message>) {
        let outbox = &mut Outbox { links: &mut self.links, out };
        match effect {
            Effect::Send(to, message) => outbox.send_upkeep(to, message),
            Effect::Store(epoch) => outbox.emit(Output::Store(epoch)),
            Effect::Promised(view, fences) => self.on_promised(view, fences, out),
            Effect::Answered => self.table.report(outbox),
            Effect::Opened(view) => {
                outbox.emit(Output::Note(Note::ViewOpened(view)));
                self.table.open(outbox);
            }
            Effect::Lease(until) => {
                outbox.emit(Output::Lease { until });
                self.table.lease_runs(until, outbox);
            }
            Effect::Lapsed => self.table.lease_lapsed(outbox),
            Effect::Refuted => {
                // Users may work until the end of the lease, so no peer may hear of a release.
                outbox.links.interrupt();
                self.table.lease_lapsed(outbox);
            }
            Effect::Note(note) => outbox.emit(Output::Note(note)),
        }
    }
}
