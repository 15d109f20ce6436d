//! Which epochs a new view takes. They follow the wall clock, so that fences grow even if stored epochs
//! are lost: a view takes only epochs that the clock has passed, unless a lock outruns the clock.

use alloc::vec::Vec;
use core::cmp::Reverse;
use core::time::Duration;

use super::{Effect, Membership};
use crate::ids::MAX_GRANTS;
use crate::{Epoch, Members, Note, Time};

/// A view that has run out of fences is followed by one with as many, or with this many times more if
/// the clock is behind and so gives none.
const GROWTH: u32 = 8;

impl Membership {
    pub fn set_wall_clock(&mut self, now: Time, since_1970: Duration) {
        self.wall_clock = Some((since_1970, now));
    }

    pub(super) fn wall_clock_millis(&self) -> Option<u64> {
        let (reading, at) = self.wall_clock?;
        reading.saturating_add(self.now.since(at)).as_millis().try_into().ok()
    }

    /// The floor of the time that a majority's clocks had reached `ago`. A clock that is far ahead would
    /// otherwise lift the epochs beyond the others' floor for years.
    fn epoch_floor(&self, ago: Duration) -> Epoch {
        let reading = |node| Some((node, self.peers.wall_clock(self.now, node)?));
        let mut readings: Vec<_> = self.ids.iter().filter_map(reading).collect();
        readings.sort_unstable_by_key(|&(_, reading)| Reverse(reading));
        let reached = self.quorum.reached(&readings);
        reached.map_or(Epoch::ZERO, |reading| Epoch::floor(reading.saturating_sub(ago)))
    }

    /// The first and the last epoch for a view of `members`, if any is left.
    pub(super) fn next_epochs(&self, members: Members) -> Option<(Epoch, Epoch)> {
        let states = || members.iter().filter_map(|node| Some((node, self.peers.state(node)?)));
        let (unused, floor) = (self.highest_epoch().next()?, self.epoch_floor(Duration::ZERO));
        let is_unchanged = states().all(|(node, state)| self.is_member(node, state.incarnation));
        let Some(open) =
            self.promises.view().filter(|_| is_unchanged && self.open_view().is_some())
        else {
            // A member may have forgotten a view. If it is available, it has since sat out a lease.
            let are_available = states().all(|(_, state)| state.is_available);
            let ago = if are_available { self.config.lease / 3 } else { Duration::ZERO };
            return Some((unused.max(self.epoch_floor(ago)), unused.max(floor)));
        };
        // These processes are a majority and have forgotten nothing, so all later epochs are free.
        let has_run_out =
            states().any(|(_, s)| s.is_out_of_fences && s.promised == open.ballot.epoch);
        let growth = if floor < unused { GROWTH } else { 1 };
        let wanted = if has_run_out { (open.fences().count * growth).min(MAX_GRANTS) } else { 0 };
        Some((unused, Epoch::of(unused.fence(wanted)).clamp(floor, Epoch::MAX)))
    }

    /// Says once when epochs lead the floor by more than a restart makes up for.
    pub(super) fn check_lead(&mut self, epoch: Epoch) {
        let floor = self.epoch_floor(Duration::ZERO);
        let lead = Duration::from_millis(epoch.0.saturating_sub(floor.0));
        let is_ahead = floor > Epoch::ZERO && lead >= self.config.lease / 2;
        if is_ahead && !self.is_ahead_of_clock {
            self.effects.push_back(Effect::Note(Note::AheadOfClock(lead)));
        }
        self.is_ahead_of_clock = is_ahead;
    }
}
