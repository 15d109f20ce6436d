//! The half of a link that knows bytes and peers, but no algorithm.

use core::ops::Range;

use heapless::Vec;
use mutex_core::NodeId;

use crate::channel::{Awaiting, Channel};
use crate::frame::{Greeting, MAX_FRAME, Route, SEGMENT_OVERHEAD, Segment};
use crate::handshake::{Handshake, News, Profile};
use crate::outbox::Outbox;
use crate::{Config, Error, Fault, Output};

/// An intact datagram.
pub(crate) enum Arrival<'a> {
    Greeting,
    Segment { segment: Segment<'a>, made_room: bool },
}

#[derive(Debug)]
pub(crate) struct Endpoint<const CAP: usize, const OUTBOX: usize, const INBOX: usize> {
    id: NodeId,
    config: Config,
    handshake: Handshake<CAP>,
    /// By id. This node's own stays empty.
    channels: Vec<Channel<OUTBOX, INBOX>, CAP>,
    /// Holds the datagram that `poll` lends out, and during a step the message being encoded.
    scratch: [u8; OUTBOX],
    /// The peer that `poll` looks at first, so that a broadcast takes one pass.
    cursor: u16,
    /// The last output was `Wait`.
    waited: bool,
}

impl<const CAP: usize, const OUTBOX: usize, const INBOX: usize> Endpoint<CAP, OUTBOX, INBOX> {
    pub fn new(profile: Profile, config: Config) -> Self {
        Self {
            id: profile.id,
            config: Config { frame_size: config.frame_size.min(MAX_FRAME).min(OUTBOX), ..config },
            handshake: Handshake::new(profile),
            channels: (0..profile.cluster_size).map(|_| Channel::new()).collect(),
            scratch: [0; OUTBOX],
            cursor: 0,
            waited: false,
        }
    }

    pub fn peers(&self) -> impl Iterator<Item = NodeId> + use<CAP, OUTBOX, INBOX> {
        let own = self.id;
        (0..self.channels.len() as u16).map(NodeId).filter(move |&peer| peer != own)
    }

    pub fn is_peer(&self, id: NodeId) -> bool {
        id != self.id && id.index() < self.channels.len()
    }

    pub fn channel(&mut self, peer: NodeId) -> &mut Channel<OUTBOX, INBOX> {
        &mut self.channels[peer.index()]
    }

    pub fn fault(&self, peer: NodeId) -> Option<Fault> {
        self.channels.get(peer.index())?.fault()
    }

    /// Whether a new request may be made.
    pub fn admit(&self) -> Result<(), Error> {
        if let Some(peer) = self.handshake.missing() {
            return Err(Error::NotAccepted { peer });
        }
        self.check_backlog(Outbox::is_behind)
    }

    pub fn scratch(&mut self) -> &mut [u8] {
        &mut self.scratch
    }

    /// Stages the message in the first `len` bytes of the scratch buffer for one peer, or for all.
    pub fn stage(&mut self, to: Option<NodeId>, len: usize) -> Result<(), Error> {
        let receivers: Range<usize> = match to {
            Some(to) if !self.is_peer(to) => return Err(Error::Misaddressed { to }),
            Some(to) => to.index()..to.index() + 1,
            None => 0..self.channels.len(),
        };
        let mut prefix = [0; 10];
        let prefix = postcard::to_slice(&len, &mut prefix).map_err(|_| Error::Oversized)?;
        for receiver in receivers.filter(|&receiver| receiver != self.id.index()) {
            self.channels[receiver].outbox.stage(prefix, &self.scratch[..len]);
        }
        Ok(())
    }

    /// Commits all that is staged if the step went well and everything fits, and otherwise nothing.
    pub fn finish_step(&mut self, step: Result<(), Error>) -> Result<(), Error> {
        let outcome = step.and_then(|()| self.check_room());
        for channel in &mut self.channels {
            match outcome {
                Ok(()) => channel.outbox.commit(),
                Err(_) => channel.outbox.unstage(),
            }
        }
        outcome
    }

    fn check_room(&self) -> Result<(), Error> {
        if !self.channels.iter().all(|channel| channel.outbox.fits_ever()) {
            return Err(Error::Oversized);
        }
        self.check_backlog(|outbox| !outbox.fits_now())
    }

    fn check_backlog(&self, is_too_full: impl Fn(&Outbox<OUTBOX>) -> bool) -> Result<(), Error> {
        let full = self.peers().find(|peer| is_too_full(&self.channels[peer.index()].outbox));
        full.map_or(Ok(()), |peer| Err(Error::Backlog { peer }))
    }

    /// Checks a datagram from a peer, and takes in all of it but a segment's payload.
    pub fn receive<'a>(&mut self, from: NodeId, datagram: &'a [u8]) -> Option<Arrival<'a>> {
        let route = Route { from, to: self.id };
        if datagram.len() > MAX_FRAME {
            return None;
        }
        if !Segment::starts(datagram) {
            let greeting = Greeting::decode(route, self.handshake.nonce(from), datagram)?;
            self.on_greeting(from, greeting);
            return Some(Arrival::Greeting);
        }
        let session = self.handshake.agreed()?;
        let channel = Some(self.channel(from)).filter(|channel| !channel.is_closed())?;
        let segment = Segment::decode(route, session, channel.expected(), datagram)?;
        Some(Arrival::Segment { segment, made_room: channel.on_segment(&segment) })
    }

    fn on_greeting(&mut self, from: NodeId, greeting: Greeting) {
        let channel = &mut self.channels[from.index()];
        // A closed channel still tells a new boot that it is refused, but shows no sign of life.
        if channel.is_closed() && matches!(greeting, Greeting::Accept { .. }) {
            return;
        }
        let was_accepted = self.handshake.is_accepted_by(from);
        match self.handshake.receive(from, greeting) {
            News::Fault(fault) => channel.on_answer(Some(fault)),
            // While messages wait, only their acknowledgement shows that the peer can hear.
            News::Answered if channel.outbox.is_empty() => channel.on_answer(None),
            News::Answered | News::Nothing => {}
        }
        if !was_accepted && self.handshake.is_accepted_by(from) {
            channel.reset_backoff();
        }
    }

    pub fn poll(&mut self, now: u64, user_waits: bool) -> Output<'_> {
        // Timers expire once between two waits. Otherwise a transport that takes longer to send than
        // the timeout would be kept sending, and never get to receive.
        if core::mem::take(&mut self.waited) {
            for peer in self.peers() {
                if self.channel(peer).expire_timers(now) {
                    self.handshake.ask(peer);
                }
            }
        }
        for _ in 0..self.channels.len() {
            let peer = NodeId(self.cursor);
            let channel = self.channel(peer);
            if channel.take_fault_change() {
                return channel
                    .fault()
                    .map_or(Output::Recovered(peer), |fault| Output::Fault { peer, fault });
            }
            if let Some(len) = self.next_frame(peer) {
                return Output::Send { to: peer, datagram: &self.scratch[..len] };
            }
            self.cursor = if peer.index() + 1 == self.channels.len() { 0 } else { peer.0 + 1 };
        }
        self.waited = true;
        let first_due =
            self.peers().filter_map(|peer| self.run_timers(peer, now, user_waits)).min();
        Output::Wait { until: first_due.map(|due| due.max(now.saturating_add(1))) }
    }

    fn next_frame(&mut self, to: NodeId) -> Option<usize> {
        let route = Route { from: self.id, to };
        if let Some((greeting, nonce)) = self.handshake.next_greeting(to) {
            return Some(greeting.encode(route, nonce, &mut self.scratch));
        }
        let session = self.handshake.agreed()?;
        let segment =
            self.channels[to.index()].next_segment(self.config.frame_size - SEGMENT_OVERHEAD)?;
        Some(segment.encode(route, session, &mut self.scratch))
    }

    fn run_timers(&mut self, peer: NodeId, now: u64, user_waits: bool) -> Option<u64> {
        let channel = &mut self.channels[peer.index()];
        let awaiting = if !channel.outbox.is_empty() || !self.handshake.is_accepted_by(peer) {
            Awaiting::Answer
        } else if user_waits {
            Awaiting::SignOfLife
        } else {
            Awaiting::Nothing
        };
        channel.run_timers(now, &self.config, awaiting)
    }
}
