//! How much memory the state machines of one view may take.
//!
//! An idle machine cannot be dropped alone: made again, it would mint a second token or vote. Only a
//! new view drops them, on every node at once.

use crate::Name;

/// What a lock takes beside its machine and its name: an entry in a table that may be half empty, an
/// empty queue, and the allocator's headers.
const ENTRY_BYTES: usize = 384;

/// The bytes that a lock takes once it has a machine.
pub(super) fn footprint<P>(name: &Name) -> usize {
    size_of::<P>() + name.as_str().len() + ENTRY_BYTES
}

/// How full a view is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Level {
    Roomy,
    /// Time to ask for a new view.
    Crowded,
    /// No new machine until that view.
    Full,
}

#[derive(Clone, Debug)]
pub(super) struct Room {
    idle_bytes: usize,
    /// For the locks held or awaited anywhere when the view began. They would be back in the next
    /// view, so counting them would change views for ever.
    excused: usize,
    taken: usize,
}

impl Room {
    pub fn new(idle_bytes: usize) -> Self {
        Self { idle_bytes, excused: 0, taken: 0 }
    }

    pub fn excuse(&mut self, bytes: usize) {
        self.excused = self.excused.saturating_add(bytes);
    }

    /// Counts a new machine, unless the view is full.
    pub fn take(&mut self, bytes: usize) -> Level {
        let level = match self.taken.saturating_sub(self.excused) / self.idle_bytes {
            0 => Level::Roomy,
            1 => Level::Crowded,
            _ => return Level::Full,
        };
        self.taken += bytes;
        level
    }
}
