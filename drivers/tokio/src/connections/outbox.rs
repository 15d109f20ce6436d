//! The messages that are due to each peer and client, as bytes.

use std::mem;

use mutex_cluster::{ConnectionId, MAX_ROSTER, Members};
use mutex_core::NodeId;
use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::inbox::MAX_MESSAGE;
use crate::log;

/// Empties a buffer, and gives back the memory that a burst made it take.
#[inline]
pub(super) fn recycle(buffer: &mut Vec<u8>) {
    buffer.clear();
    if buffer.capacity() > 1 << 20 {
        *buffer = Vec::new();
    }
}

pub(crate) struct Outbox {
    queues: Vec<Vec<u8>>,
    linked: Members,
    /// Those whose queue has messages.
    due: Members,
    /// The messages for clients, and whose each is, with its end.
    replies: (Vec<u8>, Vec<(ConnectionId, usize)>),
}

impl Outbox {
    pub fn new() -> Self {
        let (queues, none) = (vec![Vec::new(); MAX_ROSTER.into()], Members::default());
        Self { queues, linked: none, due: none, replies: Default::default() }
    }

    pub fn set_linked(&mut self, peer: NodeId, linked: bool) {
        self.linked = if linked { self.linked.with(peer) } else { self.linked.without(peer) };
    }

    /// False if the message is dropped, which the cluster finds out and recovers from.
    #[inline]
    pub fn push(&mut self, to: NodeId, message: &impl Serialize) -> bool {
        if !self.linked.contains(to) {
            return false;
        }
        self.due = self.due.with(to);
        encode(message, &mut self.queues[to.index()])
    }

    pub fn push_reply(&mut self, to: ConnectionId, reply: &mutex_cluster::Reply) {
        let (bytes, ends) = &mut self.replies;
        let is_encoded = encode(reply, bytes);
        debug_assert!(is_encoded, "no reply is too long");
        match ends.last_mut() {
            Some((last, end)) if *last == to => *end = bytes.len(),
            _ => ends.push((to, bytes.len())),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.due.is_empty() && self.replies.1.is_empty()
    }

    /// How many writes it will take, at most.
    #[inline]
    pub fn writes(&self) -> usize {
        self.due.len() + self.replies.1.len()
    }

    #[inline]
    pub(super) fn drain_replies(&mut self, mut take: impl FnMut(ConnectionId, &[u8])) {
        let ((bytes, ends), mut start) = (&mut self.replies, 0);
        for &(client, end) in &*ends {
            take(client, &bytes[mem::replace(&mut start, end)..end]);
        }
        ends.clear();
        recycle(bytes);
    }

    /// Passes each queue that has messages to `take`, which must leave it empty.
    #[inline]
    pub(super) fn drain(&mut self, mut take: impl FnMut(NodeId, &mut Vec<u8>)) {
        for peer in mem::take(&mut self.due).iter() {
            take(peer, &mut self.queues[peer.index()]);
        }
    }
}

/// False if the message is too long, or its own `Serialize` fails.
#[inline]
fn encode(message: &impl Serialize, queue: &mut Vec<u8>) -> bool {
    let start = queue.len();
    let error = postcard::serialize_with_flavor(message, Append(queue)).err();
    let is_encoded = error.is_none() && queue.len() - start <= MAX_MESSAGE;
    if !is_encoded {
        queue.truncate(start);
        report(error.unwrap_or(postcard::Error::SerializeBufferFull));
    }
    is_encoded
}

#[cold]
fn report(error: postcard::Error) {
    log::write(move || tracing::error!(%error, limit = MAX_MESSAGE, "a message cannot be encoded"));
}

/// Postcard's own flavors own their buffer, or call `memcpy` for each number.
struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match *bytes {
            [byte] => self.0.push(byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
