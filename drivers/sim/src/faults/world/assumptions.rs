//! Keeps a storm within what the guarantees assume, and lets it come as close as it can.
//!
//! A twin, or a node that has forgotten a change of roster, is safe only if its peers tell it in time.
//! Amid other faults they may be out of reach, and no protocol can help that. But such a process
//! supports no lease until it has promised a view. So it runs freely up to its first promise, and is
//! stopped before anyone hears of that.

use mutex_cluster::{NodeId, Roster};
use mutex_core::Protocol;

use super::World;
use crate::faults::failure::Entry;
use crate::faults::host::Stored;
use crate::faults::{Breach, Failure};

/// Which mistakes the world steps in on. By default none, so that a script can show what they cost.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::faults) struct Assumptions {
    /// The machine for twins.
    pub twin: Option<NodeId>,
    /// Whether the peers of a twin can always talk, so that it is up to them to find it.
    pub peers_can_talk: bool,
    /// Whether a change of roster may be forgotten in a way that learning does not make up for.
    pub may_forget_rosters: bool,
}

/// Pending changes have no order that shows from outside, so any other counts as an earlier one.
fn lacks_a_change(roster: &Roster, known: &Roster) -> bool {
    roster.generation() < known.generation()
        || roster.generation() == known.generation() && known.is_changing() && roster != known
}

impl<P: Protocol> World<P> {
    pub(in crate::faults) fn keep_to(&mut self, assumptions: Assumptions) {
        self.assumptions = assumptions;
    }

    /// Empties a disk or restores it, and remembers what it had.
    pub(super) fn lose_disk(&mut self, node: NodeId, content: Option<Stored>) {
        self.stop(node);
        let host = &mut self.hosts[node.index()];
        let lost = std::mem::replace(&mut host.disk, content);
        let roster = host.disk.as_ref().map_or(&host.configured, |disk| &disk.roster);
        let known = host.forgotten.take().or(lost);
        host.forgotten = known.filter(|known| {
            self.assumptions.may_forget_rosters && lacks_a_change(roster, &known.roster)
        });
    }

    pub(super) fn note_relearning(&mut self, node: NodeId, stored: &Roster) {
        let forgotten = &mut self.hosts[node.index()].forgotten;
        let relearned = forgotten.take_if(|known| !lacks_a_change(stored, &known.roster));
        self.counts.relearned_rosters += u64::from(relearned.is_some());
    }

    /// Call it after each input of a node's.
    pub(super) fn keep_assumptions(&mut self, node: NodeId) -> Result<(), Breach> {
        let (host, is_twin) = (&self.hosts[node.index()], self.assumptions.twin == Some(node));
        let suspect = host.process.as_ref().filter(|_| is_twin || host.forgotten.is_some());
        let Some((process, disk)) = suspect.zip(host.disk.as_ref()) else { return Ok(()) };
        if process.cluster.greeting().epoch() <= disk.epoch {
            return Ok(());
        }
        let roster = process.cluster.roster();
        // It takes two peers to compare whom they reach.
        let has_witnesses = self.assumptions.peers_can_talk
            && roster.successor().seats().iter().filter(|seat| seat.votes).count() >= 3;
        if is_twin && !has_witnesses {
            self.log.push(self.now, Entry::Stopped(node, "it is a twin that nobody has found"));
            self.counts.stopped_twins += 1;
            self.stop(node);
        } else if host.forgotten.as_ref().is_some_and(|known| lacks_a_change(roster, &known.roster))
        {
            self.return_disk(node)?;
        }
        Ok(())
    }

    /// Nobody can relearn a roster that all its nodes have forgotten, so they get their disks back. One that
    /// only joins, and has no disk to get back, is started by hand.
    pub(in crate::faults) fn recover_forgotten_roster(&mut self) -> Result<(), Failure> {
        let latest = self.latest_roster().generation();
        let remembers = |node: NodeId| {
            let host = &self.hosts[node.index()];
            host.disk.as_ref().is_some_and(|disk| disk.roster.generation() == latest)
        };
        if self.roster().iter().any(remembers) {
            return Ok(());
        }
        let returned = self.machines().iter().try_for_each(|node| {
            self.return_disk(node)?;
            let host = &self.hosts[node.index()];
            let is_waiting = host.joins && host.process.is_none() && self.roster().contains(node);
            if is_waiting { self.start(node) } else { Ok(()) }
        });
        returned.map_err(|breach| self.failure(breach))
    }

    fn return_disk(&mut self, node: NodeId) -> Result<(), Breach> {
        let Some(known) = self.hosts[node.index()].forgotten.take() else { return Ok(()) };
        self.log.push(self.now, Entry::Stopped(node, "it needs the roster that it has forgotten"));
        self.counts.returned_disks += 1;
        self.replace_disk(node, Some(known));
        self.start(node)
    }
}
