//! Keeps a cluster from being founded a second time.
//!
//! Nodes that start from the first roster with empty disks cannot tell that from a first start, and if all
//! of them do, they form a view. That is harmless while every majority needs one of them. Before that ends,
//! one must have settings with which it would ask a member for the roster instead.

use super::Membership;
use crate::roster::Edit;
use crate::{Members, Roster, RosterChangeError, StartError};

impl Membership {
    pub fn set_configured_roster(&mut self, configured: Option<&Roster>) -> Result<(), StartError> {
        let is_alone = configured.is_some_and(|roster| roster.seats().len() == 1);
        if is_alone && self.roster.has_majority(self.others()) {
            return Err(StartError::WouldFoundAgain);
        }
        // After a rebuild, the first roster is another cluster's.
        self.joins = !is_alone && configured.is_none_or(|r| r.origin() != self.roster.origin());
        Ok(())
    }

    pub(super) fn check_founders(
        &self,
        edit: &Edit,
        live: Members,
    ) -> Result<(), RosterChangeError> {
        let Some(founders) = self.roster.founders() else { return Ok(()) };
        let can_do_without = |voters: Members| 2 * (voters - founders).len() > voters.len();
        let voters_after = match edit {
            // Every seat gets a vote sooner or later.
            Edit::Add(id, _) => self.ids.with(*id),
            _ => self.roster.quorum_with(Some(edit)).new,
        };
        let joins = |node| self.peers.state(node).is_some_and(|state| state.joins);
        let is_safe = can_do_without(self.quorum.old)
            || !can_do_without(voters_after)
            || (founders & live).iter().any(joins);
        if is_safe { Ok(()) } else { Err(RosterChangeError::CouldFoundAgain { founders }) }
    }
}
