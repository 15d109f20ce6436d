//! The inputs and queries that concern locks.

use alloc::vec::Vec;

use mutex_core::{NodeId, Protocol};

use super::Cluster;
use crate::ids::Fences;
use crate::links::{Envelope, Outbox, Sink, Turn, Urgency};
use crate::message::Position;
use crate::ranks::Ranks;
use crate::table::{Purpose, Table};
use crate::{Error, Holder, LockStatus, Name, Note, Output, Request, Ticket, Time, View};

impl<P: Protocol> Cluster<P> {
    /// Asks for a lock, behind this node's earlier requests for it. The request waits through start-up,
    /// partitions and changes of view until it is [granted](Output::Granted), [refused](Output::Refused)
    /// or cancelled. If it `replaces` a ticket, that ends in the same step, as in [`requeue`](Self::requeue).
    ///
    /// # Errors
    ///
    /// [`Error::BadPermits`], [`Error::TooManyLocks`], [`Error::TooManyTickets`] or [`Error::Left`].
    pub fn submit(
        &mut self,
        now: Time,
        name: &Name,
        request: Request,
        replaces: Option<Ticket>,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.on_table(now, &mut out, |table, outbox| table.request(name, request, replaces, outbox))
    }

    /// [Submits](Self::submit) a request for an exclusive hold.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyLocks`], [`Error::TooManyTickets`] or [`Error::Left`].
    pub fn request(
        &mut self,
        now: Time,
        name: &Name,
        out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.submit(now, name, Request::default(), None, out)
    }

    /// Ends a hold.
    ///
    /// # Errors
    ///
    /// [`Error::NotHeld`] if the ticket does not hold the lock, as after a loss, or [`Error::Left`].
    pub fn release(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.on_table(now, &mut out, |table, outbox| table.release(name, ticket, outbox))
    }

    /// Ends a ticket, whether it waits, holds or has already ended. No other ticket is affected.
    pub fn cancel(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        mut out: impl FnMut(Output<P::Message>),
    ) {
        // A node that has left has no tickets to end.
        let _ = self.on_table(now, &mut out, |table, outbox| {
            table.cancel(name, ticket, outbox);
            Ok(())
        });
    }

    /// [`cancel`](Self::cancel) and [`request`](Self::request) as one input, which lets the algorithm
    /// save messages. Waiters on this node and on others keep their turns.
    ///
    /// # Errors
    ///
    /// Those of `request`, and only if `ticket` had already ended.
    pub fn requeue(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.submit(now, name, Request::default(), Some(ticket), out)
    }

    /// Makes an exclusive hold shared, with no moment at which a writer could enter. It keeps its ticket
    /// and its fence.
    ///
    /// # Errors
    ///
    /// [`Error::NotHeld`], also if the hold is revoked, [`Error::NotExclusive`] or [`Error::Left`].
    pub fn downgrade(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.on_table(now, &mut out, |table, outbox| table.downgrade(name, ticket, outbox))
    }

    /// Asks every member who holds a lock. The ticket ends with one [`Output::Holders`].
    ///
    /// Each hold in the list existed at some moment since this call, and none that lasted throughout is
    /// missing. The question waits through partitions and changes of view, unless it is cancelled.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyTickets`] or [`Error::Left`].
    pub fn holders(
        &mut self,
        now: Time,
        name: &Name,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.on_table(now, &mut out, |table, outbox| table.query(name, Purpose::List, outbox))
    }

    /// [`holders`](Self::holders), with a ticket that lasts until it is cancelled and can
    /// [ask for the next change](Self::watch_again).
    ///
    /// # Errors
    ///
    /// [`Error::TooManyTickets`] or [`Error::Left`].
    pub fn watch(
        &mut self,
        now: Time,
        name: &Name,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.on_table(now, &mut out, |table, outbox| {
            table.query(name, Purpose::Watch(None), outbox)
        })
    }

    /// Asks for one more [`Output::Holders`], as soon as the list differs from the last. Changes in
    /// between are skipped, so a watcher that lags costs nothing.
    ///
    /// # Errors
    ///
    /// [`Error::NotWatching`] or [`Error::Left`].
    pub fn watch_again(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Error> {
        self.on_table(now, &mut out, |table, outbox| table.watch_again(name, ticket, outbox))
    }

    /// [Revokes](Output::Revoked) the holds that [`holders`](Self::holders) would list. The ticket ends
    /// with an [`Output::Holders`] that lists them, once their holders know. Each ends within a lease.
    /// The hold of a client that does not answer is waited out, which takes up to two leases.
    ///
    /// # Errors
    ///
    /// [`Error::TooManyTickets`] or [`Error::Left`].
    pub fn revoke(
        &mut self,
        now: Time,
        name: &Name,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<Ticket, Error> {
        self.on_table(now, &mut out, |table, outbox| {
            table.query(name, Purpose::Revoke(None), outbox)
        })
    }

    /// Until when this ticket's hold is sure, or `None` if it holds nothing. Compare it with the clock:
    /// a hold is over at that time, even if no input has reported the loss yet.
    pub fn sure_until(&self, name: &Name, ticket: Ticket) -> Option<Time> {
        self.table.sure_until(name, ticket)
    }

    /// The locks that this node holds or waits for.
    pub fn locks(&self) -> impl Iterator<Item = LockStatus> {
        self.table.statuses()
    }

    /// The holds of a lock on this node, its clients' included.
    pub fn holders_here(&self, name: &Name) -> Vec<Holder> {
        self.table.local_holders(name)
    }
}

/// The wiring.
impl<P: Protocol> Cluster<P> {
    fn on_table<T>(
        &mut self,
        now: Time,
        out: Sink<'_, P::Message>,
        handle: impl FnOnce(&mut Table<P>, &mut Outbox<'_, P::Message>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.input(now, out, |node, out| {
            handle(&mut node.table, &mut Outbox { links: &mut node.links, out })
        })
    }

    pub(super) fn on_promised(&mut self, view: View, fences: Fences, out: Sink<'_, P::Message>) {
        let ranks = Ranks::new(view.members, view.home);
        let fresh = self.machines.for_view(&ranks);
        self.table.promise(view, fences, ranks, fresh);
        for envelope in self.links.restart(view) {
            // A refusal has already asked for another view, and its sender's call is over.
            let _ = self.on_report(envelope, out);
        }
    }

    /// Gives the table a message of the open view, if it is the next on its link.
    pub(super) fn in_turn(
        &mut self,
        from: NodeId,
        at: Position,
        out: Sink<'_, P::Message>,
        handle: impl FnOnce(&mut Table<P>, &mut Outbox<'_, P::Message>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Never early: a view opens only after this node has promised it.
        if self.turn(from, at, out) != Turn::Next {
            return Ok(());
        }
        let handled = handle(&mut self.table, &mut Outbox { links: &mut self.links, out });
        self.links.conclude(from, handled)
    }

    pub(super) fn turn(&mut self, from: NodeId, at: Position, out: Sink<'_, P::Message>) -> Turn {
        let turn = self.links.turn(from, at);
        if turn == Turn::Beyond {
            self.membership.messages_lost(from);
            Outbox { links: &mut self.links, out }
                .ask_for_view(Urgency::AtOnce, Note::MessagesLost(from));
        }
        turn
    }

    pub(super) fn on_report(
        &mut self,
        envelope: Envelope,
        out: Sink<'_, P::Message>,
    ) -> Result<(), Error> {
        let Envelope { from, incarnation, at, .. } = envelope;
        match self.turn(from, at, out) {
            Turn::Early => self.links.keep(envelope),
            Turn::Next if self.membership.is_member(from, incarnation) => {
                let outbox = &mut Outbox { links: &mut self.links, out };
                let handled = self.table.on_report(from, envelope.report, outbox);
                self.links.conclude(from, handled.map_err(|flaw| Error::BadMessage { from, flaw }))
            }
            _ => Ok(()),
        }
    }
}
