//! The half of a link that knows bytes and peers, but no algorithm.

use core::ops::DerefMut;

use mutex_core::NodeId;

use crate::channel::{Awaiting, Channel};
use crate::frame::{Greeting, MAX_FRAME, Route, SEGMENT_OVERHEAD, Segment};
use crate::handshake::{Handshake, News, Profile};
use crate::{Config, Error, Fault, Output, Slot};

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
    /// The node that `poll` looks at first, so that a broadcast takes one pass.
    cursor: u16,
    /// The last output was `Wait`.
    waited: bool,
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
        Self { id, cluster_size, config, handshake, slots, cursor: 0, waited: false }
    }

    pub fn channel(&mut self, peer: NodeId) -> &mut Channel<OUTBOX, INBOX> {
        &mut self.slots[peer.index()].channel
    }

    /// Holds the datagram that `poll` lends out, and during a step the message being encoded.
    pub fn scratch(&mut self) -> &mut [u8] {
        self.channel(self.id).outbox.as_scratch()
    }

    fn split(slots: &mut S, route: Route) -> (&mut [u8], &mut Slot<OUTBOX, INBOX>) {
        let Ok([own, peer]) = slots.get_disjoint_mut([route.from.index(), route.to.index()]) else {
            unreachable!("a route leads to a peer")
        };
        (own.channel.outbox.as_scratch(), peer)
    }

    fn find_peer(&self, wanted: impl Fn(&Slot<OUTBOX, INBOX>) -> bool) -> Option<NodeId> {
        self.peers().find(|peer| wanted(&self.slots[peer.index()]))
    }

    pub fn fault(&self, peer: NodeId) -> Option<Fault> {
        self.is_peer(peer).then(|| self.slots[peer.index()].channel.fault())?
    }

    /// Whether a new request may be made.
    pub fn admit(&self) -> Result<(), Error> {
        if let Some(unaccepted) = self.find_peer(|slot| !slot.acquaintance.has_accepted()) {
            // Nobody accepts while a node is unknown, so that one is to blame.
            let peer = self.find_peer(|slot| !slot.acquaintance.is_known()).unwrap_or(unaccepted);
            return Err(Error::NotAccepted { peer });
        }
        let behind = self.find_peer(|slot| slot.channel.outbox.is_behind());
        behind.map_or(Ok(()), |peer| Err(Error::Backlog { peer }))
    }

    /// Stages the message in the first `len` bytes of the scratch buffer.
    pub fn stage(&mut self, to: NodeId, len: usize) -> Result<(), Error> {
        if !self.is_peer(to) {
            return Err(Error::Misaddressed { to });
        }
        let mut prefix = [0; 10];
        let prefix = postcard::to_slice(&len, &mut prefix).map_err(|_| Error::Oversized)?;
        let (scratch, peer) = Self::split(&mut self.slots, Route { from: self.id, to });
        peer.channel.outbox.stage(prefix, &scratch[..len]);
        Ok(())
    }

    /// Commits all that is staged if the step went well and everything fits, and otherwise nothing.
    pub fn finish_step(&mut self, step: Result<(), Error>) -> Result<(), Error> {
        let outcome = step.and_then(|()| self.check_room());
        for peer in self.peers() {
            match outcome {
                Ok(()) => self.channel(peer).outbox.commit(),
                Err(_) => self.channel(peer).outbox.unstage(),
            }
        }
        outcome
    }

    fn check_room(&self) -> Result<(), Error> {
        let Some(peer) = self.find_peer(|slot| !slot.channel.outbox.fits_now()) else {
            return Ok(());
        };
        let hopeless = self.find_peer(|slot| !slot.channel.outbox.fits_ever()).is_some();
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
            self.on_greeting(from, Greeting::decode(route, nonce, datagram)?);
            return Some(Arrival::Greeting);
        }
        let session = self.handshake.agreed()?;
        let channel = Some(self.channel(from)).filter(|channel| !channel.is_closed())?;
        let segment = Segment::decode(route, session, channel.expected(), datagram)?;
        Some(Arrival::Segment { segment, made_room: channel.on_segment(&segment) })
    }

    fn on_greeting(&mut self, from: NodeId, greeting: Greeting) {
        let Slot { acquaintance, channel } = &mut self.slots[from.index()];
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
            for peer in self.peers() {
                let Slot { acquaintance, channel } = &mut self.slots[peer.index()];
                if channel.expire_timers(now) {
                    acquaintance.ask();
                }
            }
        }
        let from_cursor = (self.cursor..self.cluster_size).chain(0..self.cursor).map(NodeId);
        let own = self.id;
        for peer in from_cursor.filter(|&peer| peer != own) {
            self.cursor = peer.0;
            if self.channel(peer).take_fault_change() {
                let fault = self.channel(peer).fault();
                return fault
                    .map_or(Output::Recovered(peer), |fault| Output::Fault { peer, fault });
            }
            if let Some(len) = self.next_frame(peer) {
                return Output::Send { to: peer, datagram: &self.scratch()[..len] };
            }
        }
        self.waited = true;
        let first_due =
            self.peers().filter_map(|peer| self.run_timers(peer, now, user_waits)).min();
        Output::Wait { until: first_due.map(|due| due.max(now.saturating_add(1))) }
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

    fn run_timers(&mut self, peer: NodeId, now: u64, user_waits: bool) -> Option<u64> {
        let Slot { acquaintance, channel } = &mut self.slots[peer.index()];
        let awaiting = if !channel.outbox.is_empty() || !acquaintance.has_accepted() {
            Awaiting::Answer
        } else if user_waits || channel.fault().is_some() {
            Awaiting::SignOfLife
        } else {
            Awaiting::Nothing
        };
        channel.run_timers(now, &self.config, awaiting)
    }
}
