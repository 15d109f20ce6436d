//! The memory that a link works in.

use crate::agenda::{Entry, Listed};
use crate::channel::Channel;
use crate::handshake::Acquaintance;

/// What a link keeps per node of the cluster. The caller owns the slots, so that they can be on the
/// heap, on the stack or in a `static`, and are never copied.
///
/// `OUTBOX` and `INBOX` are in bytes, and at least [`smallest_outbox`](crate::smallest_outbox) and
/// [`smallest_inbox`](crate::smallest_inbox). Nodes need not agree on them. `Slot<1280>` suits every
/// algorithm of this project with its default `CAP`.
#[derive(Clone, Debug)]
pub struct Slot<const OUTBOX: usize, const INBOX: usize = OUTBOX> {
    pub(crate) acquaintance: Acquaintance,
    pub(crate) channel: Channel<OUTBOX, INBOX>,
    entry: Entry,
}

impl<const OUTBOX: usize, const INBOX: usize> Slot<OUTBOX, INBOX> {
    /// An empty slot.
    pub const fn new() -> Self {
        Self { acquaintance: Acquaintance::new(), channel: Channel::new(), entry: Entry::new() }
    }
}

impl<const OUTBOX: usize, const INBOX: usize> Listed for Slot<OUTBOX, INBOX> {
    fn entry(&self) -> &Entry {
        &self.entry
    }

    fn entry_mut(&mut self) -> &mut Entry {
        &mut self.entry
    }
}

impl<const OUTBOX: usize, const INBOX: usize> Default for Slot<OUTBOX, INBOX> {
    fn default() -> Self {
        Self::new()
    }
}
