//! Where the cluster's outputs wait until a task acts on them.

use std::task::Waker;

use mutex_cluster::{ClientOutput, Epoch, Holder, Name, Note, Output, Refusal, Ticket, Time};
use mutex_core::{Fence, Message, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use smallvec::SmallVec;
use tracing::{Span, error, info, warn};

use super::Counters;
use crate::connections::Outbox;
use crate::log;

/// Boxed where it is large, because a grant is moved several times.
pub(crate) enum Answer {
    Granted(Fence),
    Refused(Box<Refusal>),
    #[expect(clippy::box_collection)]
    Holders(Box<Vec<Holder>>),
}

/// A question whose task has yet to collect its answer.
pub(super) struct Waiter {
    pub name: Name,
    pub asked: Time,
    pub waker: Option<Waker>,
    pub answer: Option<Answer>,
}

pub(super) struct Effects {
    pub waiters: FxHashMap<Ticket, Waiter>,
    /// Answers with no waiter: they came within the call that asked, or after their task had gone.
    pub unclaimed: Vec<(Ticket, Answer)>,
    /// Holds whose guards must report a loss, although they still keep others out.
    pub revoked: FxHashSet<Ticket>,
    pub to_store: Option<Epoch>,
    pub outbox: Outbox,
    pub counters: Counters,
    /// Tasks to wake once the state is unlocked.
    pub to_wake: SmallVec<[Waker; 4]>,
    /// Whether to wake those who await readiness or a loss.
    pub changed: bool,
    span: Span,
}

impl Effects {
    pub fn new(span: Span) -> Self {
        Self {
            waiters: FxHashMap::default(),
            unclaimed: Vec::new(),
            revoked: FxHashSet::default(),
            to_store: None,
            outbox: Outbox::new(),
            counters: Counters::default(),
            to_wake: SmallVec::new(),
            changed: false,
            span,
        }
    }

    pub fn sink<M: Message + Serialize>(&mut self) -> impl FnMut(Output<M>) {
        |output| match output {
            Output::Send { to, message } => {
                if self.outbox.push(to, &message) {
                    self.counters.messages_sent += 1;
                    self.counters.algorithm_messages_sent += u64::from(message.is_algorithm());
                }
            }
            _ => self.take(output),
        }
    }

    pub fn client_sink(&mut self) -> impl FnMut(ClientOutput) {
        |output| self.take(output)
    }

    /// Every output but a message to a peer.
    #[inline]
    fn take<M>(&mut self, output: Output<M>) {
        match output {
            Output::Call { to, call } => {
                self.counters.messages_sent += u64::from(self.outbox.push(to, &call))
            }
            Output::Reply { to, reply } => {
                self.counters.messages_sent += 1;
                self.counters.grants += u64::from(reply.is_grant());
                self.outbox.push_reply(to, &reply);
            }
            Output::Granted { ticket, fence, .. } => {
                self.counters.grants += 1;
                self.answer(ticket, Answer::Granted(fence));
            }
            Output::Refused { ticket, why, .. } => self.answer(ticket, Answer::Refused(why.into())),
            Output::Holders { ticket, holders, .. } => {
                self.answer(ticket, Answer::Holders(holders.into()))
            }
            Output::Revoked { name, ticket, .. } => {
                self.revoked.insert(ticket);
                self.lost(&name, "hold revoked");
            }
            Output::Lost { ticket, .. } if self.revoked.contains(&ticket) => {}
            Output::Lost { name, .. } => self.lost(&name, "hold lost"),
            // Guards ask the cluster how long they are sure.
            Output::Lease { .. } => {}
            Output::Store(epoch) => self.to_store = Some(epoch),
            Output::Send { .. } => {}
            Output::Note(note) => self.note(note),
        }
    }

    #[cold]
    pub fn ignored(&mut self, peer: NodeId, error: &mutex_cluster::Error) {
        self.counters.messages_ignored += 1;
        if self.counters.messages_ignored.is_power_of_two() {
            let so_far = self.counters.messages_ignored;
            let error = error.clone();
            self.log(move || warn!(%peer, %error, so_far, "message ignored"));
        }
    }

    /// Notes that the cluster has been told to end a ticket.
    #[inline]
    pub fn ended(&mut self, ticket: Ticket, held_since: Option<Time>, now: Time) {
        held_since.inspect(|&since| self.counters.holds.record(since, now));
        if !self.revoked.is_empty() {
            self.revoked.remove(&ticket);
        }
    }

    #[inline(always)]
    fn answer(&mut self, ticket: Ticket, answer: Answer) {
        match self.waiters.get_mut(&ticket) {
            Some(waiter) => {
                waiter.answer = Some(answer);
                if let Some(waker) = waiter.waker.take() {
                    self.to_wake.push(waker);
                }
            }
            None => self.unclaimed.push((ticket, answer)),
        }
    }

    #[cold]
    fn lost(&mut self, name: &Name, how: &'static str) {
        self.counters.holds_lost += 1;
        self.changed = true;
        let name = name.clone();
        self.log(move || warn!(lock = ?name.as_str(), "{how}"));
    }

    #[cold]
    fn note(&mut self, note: Note) {
        self.changed = true;
        self.counters.views += u64::from(matches!(note, Note::ViewOpened(_)));
        self.log(move || match note {
            Note::ViewOpened(view) => {
                info!(epoch = view.epoch.0, members = %view.members, "view opened")
            }
            _ if note.is_error() => error!("{note}"),
            Note::OnProbation(..)
            | Note::AheadOfClock(_)
            | Note::ClientSilent { .. }
            | Note::Suspected(_)
            | Note::MessagesLost(_)
            | Note::AlgorithmFailed { .. } => warn!("{note}"),
            _ => info!("{note}"),
        });
    }

    fn log(&self, event: impl FnOnce() + Send + 'static) {
        self.span.in_scope(|| log::write(event));
    }
}
