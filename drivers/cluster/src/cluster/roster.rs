//! The inputs and queries that concern the roster, and meeting a peer.

use mutex_core::Protocol;

use super::Cluster;
use crate::{
    Blocked, Greeting, Mismatch, Output, Roster, RosterChange, RosterChangeError, StartError, Time,
};

impl<P: Protocol> Cluster<P> {
    /// The latest roster that this node knows. Store it with the epoch of each [`Output::Store`].
    pub fn roster(&self) -> &Roster {
        self.membership.roster()
    }

    /// Says which roster this node would start from if it lost its disk, or `None` if it would ask a member.
    /// Call it before any other input. Without it, the first roster is assumed.
    ///
    /// If all nodes of the first roster start from it with empty disks, they found a cluster. So a change
    /// that allows a majority without any of them is refused, until one would not start from it.
    ///
    /// # Errors
    ///
    /// If `configured` has one node, and this node's cluster can do without it. Do not run the node.
    pub fn set_configured_roster(&mut self, configured: Option<&Roster>) -> Result<(), StartError> {
        self.membership.set_configured_roster(configured)
    }

    /// Asks the cluster to change its roster. That costs one change of view, and no hold but those of a
    /// removed node. Changes are made one at a time, and each takes a little over a lease.
    ///
    /// The request lasts two leases, or until the next call: repeat it until [`roster`](Self::roster)
    /// shows the change.
    ///
    /// # Errors
    ///
    /// Why the change cannot be made now.
    pub fn change_roster(
        &mut self,
        now: Time,
        change: RosterChange,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), RosterChangeError> {
        let mut result = Err(RosterChangeError::NotReady(Blocked::Left));
        let _ = self.on_membership(now, &mut out, |membership| {
            result = membership.request_change(change);
            Ok(())
        });
        result
    }

    /// What a transport with a handshake sends to a peer, for its [`greet`](Self::greet).
    pub fn greeting(&self) -> Greeting {
        self.membership.greeting()
    }

    /// Takes a peer's [`greeting`](Self::greeting). Greet every peer that is met, even one to be refused:
    /// that is how a node learns of a later roster, or that it was removed.
    ///
    /// If the greeting shows a cluster with another roster at work, one of the two takes no part for the
    /// next three leases, and at least three seconds. Greet a refused peer more often than that.
    ///
    /// # Errors
    ///
    /// The first difference in their settings. Refuse the connection.
    pub fn greet(
        &mut self,
        now: Time,
        greeting: &Greeting,
        mut out: impl FnMut(Output<P::Message>),
    ) -> Result<(), Mismatch> {
        // A node that has left has nothing to learn.
        let _ = self.on_membership(now, &mut out, |membership| {
            membership.on_greeting(greeting);
            Ok(())
        });
        self.greeting().check(greeting)
    }
}
