//! How much memory the state machines of one view may take.
//!
//! An idle machine cannot be dropped alone: made again, it would mint a second token or vote. Only a
//! new view drops them, on every node at once.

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
    /// Locks awaited anywhere when the view began. They would be back at once in the next view, so
    /// counting them would change views for ever.
    awaited: usize,
    machines: usize,
    bytes: usize,
}

impl Room {
    pub fn new(idle_bytes: usize) -> Self {
        Self { idle_bytes, awaited: 0, machines: 0, bytes: 0 }
    }

    pub fn excuse(&mut self, awaited: usize) {
        self.awaited = self.awaited.saturating_add(awaited);
    }

    /// Counts a new machine, unless the view is full.
    pub fn take(&mut self, bytes: usize) -> Level {
        let average = self.bytes.checked_div(self.machines).unwrap_or(0);
        let level = match self.machines.saturating_sub(self.awaited) * average / self.idle_bytes {
            0 => Level::Roomy,
            1 => Level::Crowded,
            _ => return Level::Full,
        };
        self.machines += 1;
        self.bytes += bytes;
        level
    }
}
