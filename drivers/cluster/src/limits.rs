//! Bounds on a node's memory.

use crate::StartError;
use crate::error::require;
use crate::ids::MAX_GRANTS;

/// Bounds on a node's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Deserialize), serde(default, deny_unknown_fields))]
pub struct Limits {
    /// The most locks that one node holds or waits for at once: 65,536 by default. Equal on all nodes,
    /// because each keeps track of the others' holds across a change of view.
    pub locks: usize,
    /// The most holds, waits and watches at once on this node, over all locks: 262,144 by default.
    pub tickets: usize,
    /// How much memory idle locks may take: 16 MiB by default.
    ///
    /// If the algorithm [can forget](crate::Protocol::can_forget) a lock, as the homing token can, the
    /// node drops idle locks one by one, and stays near half of this.
    ///
    /// With other algorithms, reaching it makes the node ask for a new view, which drops them all. At
    /// twice as much, locks that are new to the node wait for that view. Every lock first used in a view
    /// counts, unless it was held or awaited when the view began.
    pub idle_bytes: usize,
    /// The most messages kept for a view that this node has not promised yet: 131,072 by default.
    pub early_messages: usize,
    /// How many grants of one lock make this node ask for a new view, if the view's fences last that
    /// long. The default is the most, 2²⁷ − 1.
    pub grants_per_epoch: u32,
    /// The most clients that this node serves at once: 16,384 by default.
    pub clients: usize,
    /// The most holds, waits and watches of one client: 4,096 by default. They also count as this
    /// node's own.
    pub client_tickets: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            locks: 1 << 16,
            tickets: 1 << 18,
            idle_bytes: 16 << 20,
            early_messages: 1 << 17,
            grants_per_epoch: MAX_GRANTS,
            clients: 1 << 14,
            client_tickets: 1 << 12,
        }
    }
}

impl Limits {
    pub(crate) fn check(&self) -> Result<(), StartError> {
        require(self.locks > 0, "the limit on locks", "at least 1")?;
        require(self.tickets > 0, "the limit on tickets", "at least 1")?;
        require(self.idle_bytes > 0, "the limit on idle bytes", "at least 1")?;
        require(self.early_messages > 0, "the limit on early messages", "at least 1")?;
        let grants = self.grants_per_epoch;
        require((1..=MAX_GRANTS).contains(&grants), "the grants per epoch", "1 to 134,217,727")
    }
}
