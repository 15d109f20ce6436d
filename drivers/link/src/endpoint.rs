//! The half of a link that knows bytes and peers, but no algorithm.

use core::ops::DerefMut;

use mutex_core::NodeId;

use crate::agenda::{self, Listed, Marks};
use crate::channel::{Awaiting, Channel};
use crate::frame::{Greeting, MAX_FRAME, Route, SEGMENT_OVERHEAD, Segment};
use crate::handshake::{Acquaintance, Handshake, News, Profile};
use crate::{Config, Error, Fault, Output, Slot};

/// The golden ratio of a full turn, whose multiples fall into step with no cycle of timers.
const GOLDEN_TURN: u16 = 40_503;

/// An intact datagram.
pub(crate) enum Arrival<'a> {
    Greeting,
    Segment { segment: Segment<'a>, made_room: bool },
}

#[derive(Debug)]
pub(crate) struct Endpoint<S> {
    id: NodeId,
    cluster_size: u16,
    config: Config,
    handshake: Handshake,
    /// By id. A node sends nothing to itself, so its own outbox serves as the scratch buffer.
    slots: S,
    /// Where among the peers this burst starts, in 65,536ths. If every burst began with the same peers,
    /// a transport that drops the tail of a burst would starve the others.
    rotation: u16,
    /// The last output was `Wait`.
    waited: bool,
    /// The time of the last `Wait`, and whether the user was waiting for the lock then.
    timed_at: u64,
    user_waited: bool,
    /// When the user's wait began, until the peers that it has not involved are watched too. Most waits
    /// end before any of their timers could, so starting those is put off.
    unwatched_since: Option<u64>,
}

impl<S> Endpoint<S> {
    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<S> {
        let own = self.id;
        (0..self.cluster_size).map(NodeId).filter(move |&peer| peer != own)
    }

    pub fn is_peer(&self, id: NodeId) -> bool {
        id != self.id && id.0 < self.cluster_size
    }
}

impl<S, const OUTBOX: usize, const INBOX: usize> Endpoint<S>
where
    S: DerefMut<Target = [Slot<OUTBOX, INBOX>]>,
{
    pub fn new(profile: Profile, config: Config, mut slots: S) -> Self {
        let Profile { id, cluster_size, .. } = profile;
        let used = &mut slots[..cluster_size.into()];
        used.fill_with(Slot::new);
        let handshake = Handshake::new(profile, used.iter_mut().map(|slot| &mut slot.acquaintance));
        let config = Config { frame_size: config.frame_size.min(MAX_FRAME).min(OUTBOX), ..config };
        let mut endpoint = Self {
            id,
            cluster_size,
            config,
            handshake,
            slots,
            rotation: 0,
            waited: false,
            timed_at: 0,
            user_waited: false,
            unwatched_since: None,
        };
        endpoint.peers().for_each(|peer| endpoint.touch(peer));
        endpoint
    }

    pub fn channel(&mut self, peer: NodeId) -> &mut Channel<OUTBOX, INBOX> {
        self.touch(peer);
        &mut self.slots[peer.index()].channel
    }

    /// Holds the datagram that `poll` lends out, and during a step the message being encoded.
    pub fn scratch(&mut self) -> &mut [u8] {
        self.slots[self.id.index()].channel.outbox.as_scratch()
    }

    fn split(slots: &mut S, route: Route) -> (&mut [u8], &mut Slot<OUTBOX, INBOX>) {
        let Ok([own, peer]) = slots.get_disjoint_mut([route.from.index(), route.to.index()]) else {
            unreachable!("a route leads to a peer")
        };
        (own.channel.outbox.as_scratch(), peer)
    }

    fn marks(&self, peer: NodeId) -> Marks {
        self.slots[peer.index()].entry().marks()
    }

    fn mark(&mut self, peer: NodeId, marks: Marks) {
        if marks != self.marks(peer) {
            agenda::set(&mut self.slots[..self.cluster_size.into()], peer.index(), marks);
        }
    }

    /// Must accompany every change to a peer's slot, or `poll` will not see it.
    fn touch(&mut self, peer: NodeId) {
        self.mark(peer, self.marks(peer).and(Marks::CHANGED));
    }

    fn next_marked(&self, from: usize, marked: impl Fn(Marks) -> bool) -> Option<NodeId> {
        let index = agenda::find(&self.slots[..self.cluster_size.into()], from, &marked)?;
        Some(NodeId(index as u16))
    }

    fn for_marked(
        &mut self,
        marked: impl Fn(Marks) -> bool,
        mut visit: impl FnMut(&mut Self, NodeId),
    ) {
        let mut from = 0;
        while let Some(peer) = self.next_marked(from, &marked) {
            visit(self, peer);
            from = peer.index() + 1;
        }
    }

    /// The first of the peers that are held up, or have changed, whose channel is `wanted`.
    fn find_held_up(
        &self,
        mut from: usize,
        wanted: fn(&Channel<OUTBOX, INBOX>) -> bool,
    ) -> Option<NodeId> {
        loop {
            let peer = self.next_marked(from, |marks| marks.held_up)?;
            if wanted(&self.slots[peer.index()].channel) {
                return Some(peer);
            }
            from = peer.index() + 1;
        }
    }

    pub fn next_blocked(&self, from: NodeId) -> Option<NodeId> {
        self.find_held_up(from.index(), Channel::is_blocked)
    }

    pub fn fault(&self, peer: NodeId) -> Option<Fault> {
        self.is_peer(peer).then(|| self.slots[peer.index()].channel.fault())?
    }

    /// Whether a new request may be made.
    pub fn admit(&self) -> Result<(), Error> {
        let lacking = |has: fn(&Acquaintance) -> bool| {
            self.peers().find(|peer| !has(&self.slots[peer.index()].acquaintance))
        };
        if self.handshake.agreed().is_none()
            && let Some(unaccepted) = lacking(Acquaintance::has_accepted)
        {
            // Nobody accepts while a node is unknown, so that one is to blame.
            let peer = lacking(Acquaintance::is_known).unwrap_or(unaccepted);
            return Err(Error::NotAccepted { peer });
        }
        let behind = self.find_held_up(0, |channel| channel.outbox.is_behind());
        behind.map_or(Ok(()), |peer| Err(Error::Backlog { peer }))
    }

    /// Stages the message in the first `len` bytes of the scratch buffer.
    pub fn stage(&mut self, to: NodeId, len: usize) -> Result<(), Error> {
        if !self.is_peer(to) {
            return Err(Error::Misaddressed { to });
        }
        let mut prefix = [0; 10];
        let prefix = postcard::to_slice(&len, &mut prefix).map_err(|_| Error::Oversized)?;
        self.touch(to);
        let (scratch, peer) = Self::split(&mut self.slots, Route { from: self.id, to });
        peer.channel.outbox.stage(prefix, &scratch[..len]);
        Ok(())
    }

    /// Commits all that is staged if the step went well and everything fits, and otherwise nothing.
    pub fn finish_step(&mut self, step: Result<(), Error>) -> Result<(), Error> {
        let outcome = step.and_then(|()| self.check_room());
        self.for_marked(
            |marks| marks.to_poll,
            |endpoint, peer| match outcome {
                Ok(()) => endpoint.channel(peer).outbox.commit(),
                Err(_) => endpoint.channel(peer).outbox.unstage(),
            },
        );
        outcome
    }

    fn check_room(&self) -> Result<(), Error> {
        let Some(peer) = self.find_held_up(0, |channel| !channel.outbox.fits_now()) else {
            return Ok(());
        };
        let hopeless = self.find_held_up(0, |channel| !channel.outbox.fits_ever()).is_some();
        Err(if hopeless { Error::Oversized } else { Error::Backlog { peer } })
    }

    /// Checks a datagram from a peer, and takes in all of it but a segment's payload.
    pub fn receive<'a>(&mut self, from: NodeId, datagram: &'a [u8]) -> Option<Arrival<'a>> {
        let route = Route { from, to: self.id };
        if datagram.len() > MAX_FRAME {
            return None;
        }
        if !Segment::starts(datagram) {
            let nonce = self.handshake.nonce(&self.slots[from.index()].acquaintance);
            let stage = self.handshake.stage();
            self.on_greeting(from, Greeting::decode(route, nonce, datagram)?);
            if self.handshake.stage() != stage {
                self.peers().for_each(|peer| self.touch(peer));
            }
            return Some(Arrival::Greeting);
        }
        let session = self.handshake.agreed()?;
        let channel = Some(self.channel(from)).filter(|channel| !channel.is_closed())?;
        let segment = Segment::decode(route, session, channel.expected(), datagram)?;
        Some(Arrival::Segment { segment, made_room: channel.on_segment(&segment) })
    }

    fn on_greeting(&mut self, from: NodeId, greeting: Greeting) {
        self.touch(from);
        let Slot { acquaintance, channel, .. } = &mut self.slots[from.index()];
        // A closed channel still tells a new boot that it is refused, but shows no sign of life.
        if channel.is_closed() && matches!(greeting, Greeting::Accept { .. }) {
            return;
        }
        match self.handshake.receive(acquaintance, greeting) {
            News::NewBoot => {
                let used = &mut self.slots[..self.cluster_size.into()];
                self.handshake.renew(used.iter_mut().map(|slot| &mut slot.acquaintance));
            }
            News::Accepted => {
                channel.reset_backoff();
                channel.on_answer(None);
            }
            News::Fault(fault) => channel.on_answer(Some(fault)),
            // While messages wait, only their acknowledgement shows that the peer can hear.
            News::Answered if channel.outbox.is_empty() => channel.on_answer(None),
            News::Answered | News::Nothing => {}
        }
    }

    pub fn poll(&mut self, now: u64, user_waits: bool) -> Output<'_> {
        // Timers expire once between two waits. Otherwise a transport that takes longer to send than
        // the timeout would be kept sending, and never get to receive.
        if core::mem::take(&mut self.waited) {
            self.expire_timers(now);
        }
        while let Some(peer) = self.next_to_poll() {
            if self.channel(peer).take_fault_change() {
                let fault = self.channel(peer).fault();
                return fault
                    .map_or(Output::Recovered(peer), |fault| Output::Fault { peer, fault });
            }
            if let Some(len) = self.next_frame(peer) {
                return Output::Send { to: peer, datagram: &self.scratch()[..len] };
            }
            self.mark(peer, Marks { to_poll: false, ..self.marks(peer) });
        }
        self.waited = true;
        self.rotation = self.rotation.wrapping_add(GOLDEN_TURN);
        let first_due = self.set_timers(now, user_waits);
        Output::Wait { until: first_due.map(|due| due.max(now.saturating_add(1))) }
    }

    fn next_to_poll(&self) -> Option<NodeId> {
        let first_from = |from| self.next_marked(from, |marks| marks.to_poll);
        let start = (u32::from(self.rotation) * u32::from(self.cluster_size)) >> 16;
        first_from(start as usize).or_else(|| first_from(0))
    }

    fn next_frame(&mut self, to: NodeId) -> Option<usize> {
        let route = Route { from: self.id, to };
        let (scratch, peer) = Self::split(&mut self.slots, route);
        if let Some((greeting, nonce)) = self.handshake.next_greeting(&mut peer.acquaintance) {
            return Some(greeting.encode(route, nonce, scratch));
        }
        let session = self.handshake.agreed()?;
        let segment = peer.channel.next_segment(self.config.frame_size - SEGMENT_OVERHEAD)?;
        Some(segment.encode(route, session, scratch))
    }

    fn expire_timers(&mut self, now: u64) {
        if self.watch_due().is_some_and(|due| due <= now)
            && let Some(since) = self.unwatched_since.take()
        {
            for peer in self.peers() {
                if self.marks(peer).due.is_none() && !self.marks(peer).to_time {
                    self.run_timers(peer, since);
                }
            }
        }
        self.for_marked(
            |marks| marks.due.is_some_and(|due| due <= now),
            |endpoint, peer| {
                if endpoint.channel(peer).expire_timers(now) {
                    endpoint.slots[peer.index()].acquaintance.ask();
                }
            },
        );
    }

    /// Returns when the first is due.
    fn set_timers(&mut self, now: u64, user_waits: bool) -> Option<u64> {
        let wait_changed = core::mem::replace(&mut self.user_waited, user_waits) != user_waits;
        let went_back = core::mem::replace(&mut self.timed_at, now) > now;
        let since = if wait_changed { user_waits.then_some(now) } else { self.unwatched_since };
        self.unwatched_since = since.map(|since| since.min(now));
        self.for_marked(
            |marks| marks.to_time || (marks.due.is_some() && (wait_changed || went_back)),
            |endpoint, peer| endpoint.run_timers(peer, now),
        );
        let due = agenda::total(&self.slots[..self.cluster_size.into()]).due;
        due.into_iter().chain(self.watch_due()).min()
    }

    /// When the first timer of an unwatched peer would be due.
    fn watch_due(&self) -> Option<u64> {
        Some(
            self.unwatched_since?.saturating_add(self.config.max_timeout.min(self.config.patience)),
        )
    }

    fn run_timers(&mut self, peer: NodeId, now: u64) {
        let Slot { acquaintance, channel, .. } = &mut self.slots[peer.index()];
        let awaiting = if !channel.outbox.is_empty() || !acquaintance.has_accepted() {
            Awaiting::Answer
        } else if self.user_waited || channel.fault().is_some() {
            Awaiting::SignOfLife
        } else {
            Awaiting::Nothing
        };
        let due = channel.run_timers(now, &self.config, awaiting);
        let held_up = channel.outbox.is_behind() || channel.is_blocked();
        self.mark(peer, Marks { due, held_up, ..Marks::NONE });
    }
}
