//! Gives the lock table what algorithms assume: each message of a view once, in order.
//!
//! Messages are numbered per link and per view. Nothing is sent again: a link stops at its first gap,
//! and a new view starts everything afresh.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::mem;

use mutex_core::NodeId;

use crate::message::{Body, Position};
use crate::table::{HoldReport, Inquiry, LockMessage};
use crate::window::Window;
use crate::{
    Config, Epoch, Error, Incarnation, Members, Message, Name, Note, Output, View, membership,
};

/// A report with what is needed to deliver it, now or later.
#[derive(Clone, Debug)]
pub(crate) struct Envelope {
    pub from: NodeId,
    pub incarnation: Incarnation,
    pub at: Position,
    pub report: HoldReport,
}

/// Where a message stands in its link's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Turn {
    /// A repeat, or of a view that this node is not in.
    Past,
    Next,
    /// After a gap.
    Beyond,
    /// Of a view that this node may yet promise.
    Early,
}

/// How soon the locks need a new view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// After a failure, which could repeat in each view and must not make them spin.
    AtNextBeat,
    AtOnce,
    /// At once, and with enough fences for a lock that has used all of this view's.
    ForFences,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    sent: u64,
    received: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Links<M> {
    id: NodeId,
    incarnation: Incarnation,
    epoch: Epoch,
    peers: Members,
    counts: Vec<Counts>,
    windows: Vec<Window<M>>,
    early: Vec<Envelope>,
    early_limit: usize,
    /// What the locks have asked for in this view.
    view_wanted: Option<Urgency>,
}

impl<M: mutex_core::Message> Links<M> {
    pub fn new(config: &Config, incarnation: Incarnation) -> Self {
        Self {
            id: config.id,
            incarnation,
            epoch: Epoch::ZERO,
            peers: Members::NONE,
            counts: vec![Counts::default(); config.roster_size.into()],
            windows: vec![Window::new(); config.roster_size.into()],
            early: Vec::new(),
            early_limit: config.limits.early_messages,
            view_wanted: None,
        }
    }

    /// Starts the streams of a newly promised view, and returns what came early, to be offered again.
    pub fn restart(&mut self, view: View) -> Vec<Envelope> {
        self.epoch = view.epoch;
        self.peers = view.members.without(self.id);
        self.counts.fill(Counts::default());
        self.windows.iter_mut().for_each(Window::drop_backlog);
        self.view_wanted = None;
        mem::take(&mut self.early)
    }

    #[inline]
    pub fn turn(&self, from: NodeId, at: Position) -> Turn {
        match at.epoch.cmp(&self.epoch) {
            Ordering::Greater => Turn::Early,
            Ordering::Equal if self.peers.contains(from) => {
                match at.index.cmp(&self.counts[from.index()].received) {
                    Ordering::Less => Turn::Past,
                    Ordering::Equal => Turn::Next,
                    Ordering::Greater => Turn::Beyond,
                }
            }
            _ => Turn::Past,
        }
    }

    pub fn keep(&mut self, envelope: Envelope) -> Result<(), Error> {
        if self.early.len() >= self.early_limit {
            let (from, limit) = (envelope.from, self.early_limit);
            return Err(Error::TooManyEarlyMessages { from, limit });
        }
        self.early.push(envelope);
        Ok(())
    }

    /// Moves past a message that was handled. One that was refused leaves a gap, like a lost one.
    #[inline]
    pub fn conclude(&mut self, from: NodeId, handled: Result<(), Error>) -> Result<(), Error> {
        match handled {
            Ok(()) => self.counts[from.index()].received += 1,
            Err(_) => self.view_wanted = self.view_wanted.max(Some(Urgency::AtNextBeat)),
        }
        handled
    }

    /// Leaves a gap in every stream, so that nothing more that this node sends in the view is taken.
    pub fn interrupt(&mut self) {
        self.counts.iter_mut().for_each(|counts| counts.sent += 1);
    }

    /// The position of the next message that will leave for `peer`.
    pub fn next_to(&self, peer: NodeId) -> Position {
        let kept_back = self.windows[peer.index()].backlog() as u64;
        Position { epoch: self.epoch, index: self.counts[peer.index()].sent - kept_back }
    }

    #[inline]
    pub fn view_wanted(&self) -> Option<Urgency> {
        self.view_wanted
    }

    #[inline]
    fn take_position(&mut self, peer: NodeId) -> Position {
        let position = Position { epoch: self.epoch, index: self.counts[peer.index()].sent };
        self.counts[peer.index()].sent += 1;
        position
    }
}

/// The driver's sink. Dynamic, so that a cluster is compiled once however many sinks a program has.
pub(crate) type Sink<'a, M> = &'a mut dyn FnMut(Output<M>);

/// The lock table's way out during one input.
pub(crate) struct Outbox<'a, M> {
    pub links: &'a mut Links<M>,
    pub out: Sink<'a, M>,
}

impl<M: mutex_core::Message> Outbox<'_, M> {
    pub fn emit(&mut self, output: Output<M>) {
        (self.out)(output);
    }

    pub fn send(&mut self, to: NodeId, message: LockMessage<M>) {
        self.transmit(to, |at| Body::Lock { at, message });
    }

    pub fn broadcast(&mut self, message: &LockMessage<M>) {
        for to in self.links.peers.iter() {
            self.send(to, message.clone());
        }
    }

    pub fn inquire(&mut self, to: NodeId, name: &Name, inquiry: Inquiry) {
        self.transmit(to, |at| Body::Inquiry { at, name: name.clone(), inquiry });
    }

    pub fn announce(&mut self, report: &HoldReport) {
        let incarnation = self.links.incarnation;
        for to in self.links.peers.iter() {
            self.transmit(to, |at| Body::Report { at, incarnation, report: report.clone() });
        }
    }

    /// Every message of the table leaves through here.
    #[inline]
    fn transmit(&mut self, to: NodeId, body: impl FnOnce(Position) -> Body<M>) {
        let message = Message(body(self.links.take_position(to)));
        self.links.windows[to.index()]
            .offer(message, |message| (self.out)(Output::Send { to, message }));
    }

    pub fn on_echo(&mut self, to: NodeId, bytes: u64) {
        self.links.windows[to.index()]
            .on_echo(bytes, |message| (self.out)(Output::Send { to, message }));
    }

    /// Sends a message of membership's, which waits for no window.
    pub fn send_upkeep(&mut self, to: NodeId, message: membership::Message) {
        let (next, message) = (self.links.next_to(to), Box::new(message));
        self.emit(Output::Send { to, message: Message(Body::Membership { next, message }) });
        if let Some(message) = self.links.windows[to.index()].reminder() {
            self.emit(Output::Send { to, message });
        }
    }

    /// Asks for a new view, and says why unless one is already asked for.
    pub fn ask_for_view(&mut self, urgency: Urgency, why: Note) {
        if self.links.view_wanted.is_none() {
            self.emit(Output::Note(why));
        }
        self.links.view_wanted = self.links.view_wanted.max(Some(urgency));
    }
}
