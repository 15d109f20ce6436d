//! Where the cluster's outputs wait until a task acts on them.

use std::task::Waker;

use mutex_cluster::{Epoch, Name, Note, Output, Ticket, Time};
use mutex_core::{Fence, Message, NodeId};
use rustc_hash::FxHashMap;
use serde::Serialize;
use smallvec::SmallVec;
use tracing::{Span, info, warn};

use crate::Counters;
use crate::peers::Peers;

/// How a request stands.
pub(crate) enum Progress {
    Waiting(Option<Waker>),
    Granted(Fence),
    Lost,
}

pub(crate) struct Effects {
    pub tickets: FxHashMap<Ticket, Progress>,
    /// Every hold that is not lost is sure until then.
    pub lease: Time,
    pub to_store: Option<Epoch>,
    pub peers: Peers,
    pub counters: Counters,
    /// Tasks to wake once the state is unlocked.
    pub to_wake: SmallVec<[Waker; 4]>,
    /// Whether to wake those who await readiness, a loss or a closed link.
    pub changed: bool,
    span: Span,
}

impl Effects {
    pub fn new(roster_size: usize, span: Span) -> Self {
        Self {
            tickets: FxHashMap::default(),
            lease: Time(0),
            to_store: None,
            peers: Peers::new(roster_size),
            counters: Counters::default(),
            to_wake: SmallVec::new(),
            changed: false,
            span,
        }
    }

    pub fn sink<M: Message + Serialize>(&mut self) -> impl FnMut(Output<M>) {
        |output| match output {
            Output::Send { to, message } => {
                if self.peers.queue(to, &message) {
                    self.counters.messages_sent += 1;
                    self.counters.algorithm_messages_sent += u64::from(message.is_algorithm());
                }
            }
            Output::Granted { ticket, fence, .. } => self.granted(ticket, fence),
            Output::Lost { name, ticket } => self.lost(&name, ticket),
            Output::Lease { until } => self.lease = until,
            Output::Store(epoch) => self.to_store = Some(epoch),
            Output::Note(note) => self.note(&note),
        }
    }

    pub fn ignored(&mut self, peer: NodeId, error: &mutex_cluster::Error) {
        self.counters.messages_ignored += 1;
        if self.counters.messages_ignored.is_power_of_two() {
            let so_far = self.counters.messages_ignored;
            warn!(parent: &self.span, %peer, %error, so_far, "message ignored");
        }
    }

    /// Ends every hold, and wakes every waiter to find that the node has stopped.
    pub fn end_all(&mut self) {
        let mut holds = 0;
        for (_, progress) in self.tickets.drain() {
            match progress {
                Progress::Waiting(waker) => self.to_wake.extend(waker),
                Progress::Granted(_) => holds += 1,
                Progress::Lost => {}
            }
        }
        if holds > 0 {
            self.counters.holds_lost += holds;
            warn!(parent: &self.span, holds, "holds lost, because the node has stopped");
        }
        self.changed = true;
    }

    fn granted(&mut self, ticket: Ticket, fence: Fence) {
        self.counters.grants += 1;
        let before = self.tickets.insert(ticket, Progress::Granted(fence));
        if let Some(Progress::Waiting(Some(waker))) = before {
            self.to_wake.push(waker);
        }
    }

    fn lost(&mut self, name: &Name, ticket: Ticket) {
        if let Some(progress) = self.tickets.get_mut(&ticket) {
            *progress = Progress::Lost;
        }
        self.counters.holds_lost += 1;
        self.changed = true;
        warn!(parent: &self.span, lock = ?name.as_str(), "hold lost");
    }

    fn note(&mut self, note: &Note) {
        self.changed = true;
        match note {
            Note::ViewOpened(view) => {
                self.counters.views += 1;
                let (epoch, members) = (view.epoch.0, view.members);
                info!(parent: &self.span, epoch, %members, "view opened");
            }
            Note::Suspected(_) | Note::MessagesLost(_) | Note::AlgorithmFailed { .. } => {
                warn!(parent: &self.span, "{note}");
            }
            _ => info!(parent: &self.span, "{note}"),
        }
    }
}
