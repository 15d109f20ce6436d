//! [`Cluster`] with its algorithm's type erased, so that nothing else here is generic.

use std::time::Duration;

use mutex_cluster::{
    Blocked, Client, Cluster, ConnectionId, Epoch, Error, Greeting, Holder, LeftOut,
    LockStatus, Members, Name, Request, Rights, Roster, RosterChange, RosterChangeError, Ticket,
    Time, View,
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

pub(super) trait Engine: Send {
    /// A request ends the ticket that it `replaces` in the same step.
    fn ask(
        &mut self,
        now: Time,
        name: &Name,
        question: Question,
        replaces: Option<Ticket>,
        effects: &mut Effects,
    ) -> Result<Ticket, Error>;

    fn watch_again(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        effects: &mut Effects,
    ) -> Result<(), Error>;

    fn downgrade(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        effects: &mut Effects,
    ) -> Result<(), Error>;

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
    fn ask(
        &mut self,
        now: Time,
        name: &Name,
        question: Question,
        replaces: Option<Ticket>,
        effects: &mut Effects,
    ) -> Result<Ticket, Error> {
        let sink = effects.sink();
        match question {
            Question::Lock(request) => self.submit(now, name, request, replaces, sink),
            Question::Holders => self.holders(now, name, sink),
            Question::Watch => self.watch(now, name, sink),
            Question::Revoke => self.revoke(now, name, sink),
        }
    }

    fn watch_again(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        self.watch_again(now, name, ticket, effects.sink())
    }

    fn downgrade(
        &mut self,
        now: Time,
        name: &Name,
        ticket: Ticket,
        effects: &mut Effects,
    ) -> Result<(), Error> {
        self.downgrade(now, name, ticket, effects.sink())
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
