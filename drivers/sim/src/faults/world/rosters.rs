//! Rosters in a world, where a machine's address is its number.

use mutex_cluster::{Members, NodeId, Roster, RosterChange, Seat};
use mutex_core::Protocol;

use super::World;
use crate::faults::Breach;
use crate::faults::judge::require;

/// The roster of the first `size` machines.
pub(super) fn first_roster(size: u16) -> Roster {
    let addresses: Vec<_> = (0..size).map(|machine| machine.to_string()).collect();
    Roster::new(addresses.iter().map(String::as_str))
}

pub(super) fn machine_of(seat: &Seat) -> Option<NodeId> {
    seat.address().parse().ok().map(NodeId)
}

impl<P: Protocol> World<P> {
    /// The machines of the latest roster that any node has had. Until it changes, each has its id's number.
    pub fn roster(&self) -> Members {
        self.latest_roster().seats().iter().filter_map(machine_of).collect()
    }

    pub(in crate::faults) fn latest_roster(&self) -> &Roster {
        self.rosters.last().expect("the first roster is always there")
    }

    /// The machine on which `node` finds an id.
    pub(super) fn route(&self, node: NodeId, id: NodeId) -> Option<NodeId> {
        let machine = machine_of(self.node(node)?.roster().seat(id)?)?;
        self.hosts[node.index()].finds.get(machine.index()).copied()
    }

    /// What a handshake does for two machines that may not link.
    pub(super) fn greet(&mut self, from: NodeId, to: NodeId) -> Result<(), Breach> {
        let sender = self.hosts[from.index()].awake();
        let Some(greeting) = sender.map(|process| process.cluster.greeting()) else {
            return Ok(());
        };
        self.call(to, |cluster, now, out| cluster.greet(now, &greeting, out));
        self.carry_out(to)
    }

    pub(super) fn change_roster(
        &mut self,
        node: NodeId,
        change: RosterChange,
    ) -> Result<(), Breach> {
        self.has_roster_changes = true;
        // A refusal is a step that makes no sense at the time.
        self.call(node, |cluster, now, out| cluster.change_roster(now, change, out));
        self.carry_out(node)
    }

    pub(in crate::faults) fn can_join(&self, machine: NodeId) -> bool {
        self.invitation(machine).is_some()
    }

    /// The machine's id and a member's roster, if it has a seat that it has not taken, or has forgotten.
    fn invitation(&self, machine: NodeId) -> Option<(NodeId, Roster)> {
        let address = machine.to_string();
        let seat = self.latest_roster().find(&address)?;
        let has_seat =
            |roster: &Roster| roster.find(&address).is_some_and(|s| s.since == seat.since);
        let host = &self.hosts[machine.index()];
        let must_ask = host.joins && host.disk.is_none() && host.process.is_none();
        if has_seat(&host.configured) && !must_ask {
            return None;
        }
        let greetings = self.roster().iter().filter_map(|node| Some(self.node(node)?.greeting()));
        Some((seat.id, greetings.filter_map(|greeting| greeting.roster().cloned()).find(has_seat)?))
    }

    pub(super) fn join(&mut self, machine: NodeId) -> Result<(), Breach> {
        let Some((id, roster)) = self.invitation(machine) else { return Ok(()) };
        self.replace_disk(machine, None);
        let host = &mut self.hosts[machine.index()];
        (host.id, host.configured, host.backup, host.forgotten) = (id, roster, None, None);
        self.start(machine)
    }

    pub(super) fn on_roster_changed(&mut self, node: NodeId) -> Result<(), Breach> {
        let Some(roster) = self.node(node).map(|node| node.roster().clone()) else { return Ok(()) };
        match self.rosters.iter().find(|known| known.generation() == roster.generation()) {
            Some(known) => require(
                known.seats() == roster.seats(),
                node,
                "has a second roster of one generation",
            ),
            None => {
                self.counts.roster_changes += 1;
                self.rosters.push(roster);
                Ok(())
            }
        }
    }
}
