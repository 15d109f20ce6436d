//! [`Cluster`] with its algorithm's type erased, so that nothing else here is generic.

use std::time::Duration;

use mutex_cluster::{
    Blocked, Client, Cluster, ConnectionId, Epoch, Error, Greeting, Holder, LeftOut, LockStatus,
    Members, Name, Request, Rights, Roster, RosterChange, RosterChangeError, Ticket, Time, View,
};
use mutex_core::{NodeId, Protocol};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::effects::Effects;
use crate::connections::Inbox;
use crate::error::PeerError;

/// An input that has no result.
pub(super) enum Input<'a> {
    Cancel(&'a Name, Ticket),
    Connected(NodeId),
    Disconnected(NodeId),
    ClientDisconnected(ConnectionId),
    Stored(Epoch),
    StoreFailed,
    Greeted(&'a Greeting),
    /// Since 1970.
    WallClock(Duration),
    Tick,
    HandOver,
    Leave,
}

/// What a user can ask about a lock.
#[derive(Clone)]
pub(crate) enum Question {
    Lock(Request),
    Holders,
    Watch,
    Revoke,
}

/// An input about one lock, whose result is the ticket that it concerns.
pub(super) enum LockCall {
    /// A request ends the given ticket in the same step.
    Ask(Question, Option<Ticket>),
    WatchAgain(Ticket),
    Downgrade(Ticket),
}

/// Makes a [`LockCall`] on a [`Cluster`] or a [`Client`], which have these methods but no common trait.
macro_rules! forward {
    ($call:ident, $to:ident, $now:ident, $name:ident, $sink:expr) => {
        match $call {
            LockCall::Ask(Question::Lock(new), old) => $to.submit($now, $name, new, old, $sink),
            LockCall::Ask(Question::Holders, _) => $to.holders($now, $name, $sink),
            LockCall::Ask(Question::Watch, _) => $to.watch($now, $name, $sink),
            LockCall::Ask(Question::Revoke, _) => $to.revoke($now, $name, $sink),
            LockCall::WatchAgain(it) => $to.watch_again($now, $name, it, $sink).map(|()| it),
            LockCall::Downgrade(it) => $to.downgrade($now, $name, it, $sink).map(|()| it),
        }
    };
}
pub(super) use forward;

pub(super) trait Engine: Send {
    fn call(
        &mut self,
        now: Time,
        name: &Name,
        call: LockCall,
        effects: &mut Effects,
    ) -> Result<Ticket, Error>;

    /// Takes every whole message.
    fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        inbox: &mut Inbox,
        effects: &mut Effects,
    ) -> Result<(), PeerError>;

    fn input(&mut self, now: Time, input: Input<'_>, effects: &mut Effects);
    fn next_deadline(&self) -> Time;
    fn lease(&self) -> Option<Time>;
    fn sure_until(&self, name: &Name, ticket: Ticket) -> Option<Time>;
    fn readiness(&self) -> Result<(), Blocked>;
    fn view(&self) -> Option<View>;
    fn locks(&self) -> Vec<LockStatus>;
    fn roster(&self) -> Option<&Roster>;

    fn as_node(&self) -> Option<&dyn NodeEngine> {
        None
    }

    fn as_node_mut(&mut self) -> Option<&mut dyn NodeEngine> {
        None
    }

    fn as_client(&self) -> Option<&Client> {
        None
    }
}

/// What a node has and a client lacks.
pub(super) trait NodeEngine {
    fn suspects(&self) -> Members;
    fn left_out(&self) -> Vec<(NodeId, LeftOut)>;
    fn greeting(&self) -> Greeting;
    fn change_roster(
        &mut self,
        now: Time,
        change: RosterChange,
        effects: &mut Effects,
    ) -> Result<(), RosterChangeError>;
    fn receive_calls(
        &mut self,
        now: Time,
        from: ConnectionId,
        rights: Rights,
        inbox: &mut Inbox,
        effects: &mut Effects,
    ) -> Result<(), PeerError>;
    fn relied_on_until(&self) -> Time;
    fn clients(&self) -> usize;
    fn holders_here(&self, name: &Name) -> Vec<Holder>;
}

impl<P> Engine for Cluster<P>
where
    P: Protocol<Message: Serialize + DeserializeOwned + Send> + Send,
{
    fn call(
        &mut self,
        now: Time,
        name: &Name,
        call: LockCall,
        effects: &mut Effects,
    ) -> Result<Ticket, Error> {
        forward!(call, self, now, name, effects.sink())
    }

    fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        inbox: &mut Inbox,
        effects: &mut Effects,
    ) -> Result<(), PeerError> {
        while let Some(message) = inbox.take()? {
            effects.counters.messages_received += 1;
            if let Err(error) = self.receive(now, from, message, effects.sink()) {
                effects.ignored(from, &error);
            }
        }
        Ok(())
    }

    fn input(&mut self, now: Time, input: Input<'_>, effects: &mut Effects) {
        let sink = effects.sink();
        match input {
            Input::Cancel(name, ticket) => self.cancel(now, name, ticket, sink),
            Input::Connected(peer) => self.link_lost(now, peer, sink),
            // What was lost shows when the link is back.
            Input::Disconnected(_) => {}
            Input::ClientDisconnected(client) => self.client_disconnected(now, client, sink),
            Input::HandOver => self.hand_over(now, sink),
            Input::Stored(epoch) => {
                self.stored(now, epoch, sink).expect("the cluster asked for this epoch");
            }
            Input::StoreFailed => self.store_failed(now, sink),
            // The handshake makes the same checks.
            Input::Greeted(greeting) => _ = self.greet(now, greeting, sink),
            Input::WallClock(reading) => self.set_wall_clock(now, reading),
            Input::Tick => self.tick(now, sink),
            Input::Leave => self.leave(now, sink),
        }
    }

    fn next_deadline(&self) -> Time {
        self.next_deadline()
    }

    fn lease(&self) -> Option<Time> {
        self.lease()
    }

    fn sure_until(&self, name: &Name, ticket: Ticket) -> Option<Time> {
        self.sure_until(name, ticket)
    }

    fn readiness(&self) -> Result<(), Blocked> {
        self.readiness()
    }

    fn view(&self) -> Option<View> {
        self.view()
    }

    fn locks(&self) -> Vec<LockStatus> {
        self.locks().collect()
    }

    fn roster(&self) -> Option<&Roster> {
        Some(self.roster())
    }

    fn as_node(&self) -> Option<&dyn NodeEngine> {
        Some(self)
    }

    fn as_node_mut(&mut self) -> Option<&mut dyn NodeEngine> {
        Some(self)
    }
}

impl<P: Protocol<Message: Serialize>> NodeEngine for Cluster<P> {
    fn left_out(&self) -> Vec<(NodeId, LeftOut)> {
        self.left_out().collect()
    }

    fn greeting(&self) -> Greeting {
        self.greeting()
    }

    fn change_roster(
        &mut self,
        now: Time,
        change: RosterChange,
        effects: &mut Effects,
    ) -> Result<(), RosterChangeError> {
        self.change_roster(now, change, effects.sink())
    }

    fn suspects(&self) -> Members {
        self.suspects()
    }

    fn receive_calls(
        &mut self,
        now: Time,
        from: ConnectionId,
        rights: Rights,
        inbox: &mut Inbox,
        effects: &mut Effects,
    ) -> Result<(), PeerError> {
        while let Some(call) = inbox.take()? {
            effects.counters.messages_received += 1;
            self.receive_call(now, from, rights, call, effects.sink())
                .map_err(PeerError::bad_frame)?;
        }
        Ok(())
    }

    fn relied_on_until(&self) -> Time {
        self.relied_on_until()
    }

    fn clients(&self) -> usize {
        self.clients()
    }

    fn holders_here(&self, name: &Name) -> Vec<Holder> {
        self.holders_here(name)
    }
}
