//! A [`Client`] in the place of a cluster's node, so that handles, guards and links are the same for both.

use mutex_cluster::{
    Blocked, Client, Error, LockStatus, Members, Name, NodeId, Roster, Ticket, Time, View,
};

use super::effects::Effects;
use super::engine::{Engine, Input, LockCall, Question, forward};
use crate::connections::Inbox;
use crate::error::PeerError;

pub(super) struct ClientEngine {
    client: Client,
    /// What the tasks that dial were last woken for.
    wanted: Members,
}

impl ClientEngine {
    pub fn new(client: Client) -> Self {
        Self { wanted: client.wanted(), client }
    }

    fn step<T>(
        &mut self,
        effects: &mut Effects,
        input: impl FnOnce(&mut Client, &mut Effects) -> T,
    ) -> T {
        let result = input(&mut self.client, effects);
        let wanted = self.client.wanted();
        effects.changed |= std::mem::replace(&mut self.wanted, wanted) != wanted;
        result
    }
}

impl Engine for ClientEngine {
    fn call(
        &mut self,
        now: Time,
        name: &Name,
        call: LockCall,
        effects: &mut Effects,
    ) -> Result<Ticket, Error> {
        self.step(effects, |client, effects| {
            forward!(call, client, now, name, effects.client_sink())
        })
    }

    fn receive(
        &mut self,
        now: Time,
        from: NodeId,
        inbox: &mut Inbox,
        effects: &mut Effects,
    ) -> Result<(), PeerError> {
        let version =
            |client: &Client| client.roster().map(|roster| (roster.generation(), roster.ids()));
        let known = version(&self.client);
        let received = self.step(effects, |client, effects| {
            while let Some(reply) = inbox.take()? {
                effects.counters.messages_received += 1;
                client.receive(now, from, reply, effects.client_sink());
            }
            Ok(())
        });
        effects.changed |= version(&self.client) != known;
        received
    }

    fn input(&mut self, now: Time, input: Input<'_>, effects: &mut Effects) {
        self.step(effects, |client, effects| {
            let sink = effects.client_sink();
            match input {
                Input::Cancel(name, ticket) => client.cancel(now, name, ticket, sink),
                Input::Connected(member) => client.connected(now, member, sink),
                Input::Disconnected(member) => client.disconnected(now, member, sink),
                Input::Tick => client.tick(now, sink),
                Input::Leave => client.leave(now, sink),
                // The rest is for members.
                _ => {}
            }
        });
    }

    fn next_deadline(&self) -> Time {
        self.client.next_deadline()
    }

    fn lease(&self) -> Option<Time> {
        self.client.lease()
    }

    fn sure_until(&self, name: &Name, ticket: Ticket) -> Option<Time> {
        self.client.sure_until(name, ticket)
    }

    fn readiness(&self) -> Result<(), Blocked> {
        self.client.readiness()
    }

    fn view(&self) -> Option<View> {
        self.client.view()
    }

    fn locks(&self) -> Vec<LockStatus> {
        self.client.locks().collect()
    }

    fn roster(&self) -> Option<&Roster> {
        self.client.roster()
    }

    fn as_client(&self) -> Option<&Client> {
        Some(&self.client)
    }
}
