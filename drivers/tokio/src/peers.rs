//! Which peers are linked, and the frames queued for each.

use std::mem;

use bytes::BytesMut;
use mutex_cluster::{Incarnation, Members};
use mutex_core::NodeId;
use serde::Serialize;
use tokio_util::codec::{Encoder, LengthDelimitedCodec};

use crate::PeerError;
use crate::writer::recycle;

/// Far above what `mutex-cluster` adds to any algorithm's message.
const MAX_FRAME: usize = 64 << 10;

/// Each frame is a 32-bit big-endian length, then one message in postcard.
pub(crate) fn codec() -> LengthDelimitedCodec {
    LengthDelimitedCodec::builder().max_frame_length(MAX_FRAME).new_codec()
}

/// Tells a connection from the one that replaces it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LinkId {
    pub peer: NodeId,
    serial: u64,
}

#[derive(Default)]
struct Peer {
    /// `Some` while linked.
    incarnation: Option<Incarnation>,
    serial: u64,
    queue: BytesMut,
    problem: Option<PeerError>,
}

pub(crate) struct Peers {
    peers: Vec<Peer>,
    /// Those whose queue has frames.
    queued: Members,
    codec: LengthDelimitedCodec,
    scratch: Vec<u8>,
}

impl Peers {
    pub fn new(roster_size: usize) -> Self {
        let peers = (0..roster_size).map(|_| Peer::default()).collect();
        Self { peers, queued: Members::default(), codec: codec(), scratch: Vec::new() }
    }

    pub fn link(&mut self, peer: NodeId, incarnation: Incarnation) -> LinkId {
        let entry = &mut self.peers[peer.index()];
        let serial = entry.serial + 1;
        *entry = Peer { incarnation: Some(incarnation), serial, ..Peer::default() };
        LinkId { peer, serial }
    }

    pub fn unlink(&mut self, peer: NodeId, problem: PeerError) {
        let entry = &mut self.peers[peer.index()];
        *entry = Peer { serial: entry.serial, problem: Some(problem), ..Peer::default() };
    }

    pub fn is_current(&self, link: LinkId) -> bool {
        self.peers[link.peer.index()].serial == link.serial
    }

    pub fn incarnation(&self, peer: NodeId) -> Option<Incarnation> {
        self.peers[peer.index()].incarnation
    }

    pub fn any_linked(&self) -> bool {
        self.peers.iter().any(|peer| peer.incarnation.is_some())
    }

    pub fn problem(&self, peer: NodeId) -> Option<&PeerError> {
        self.peers[peer.index()].problem.as_ref()
    }

    /// Records why a call failed, unless the peer has linked meanwhile. True if that is news.
    pub fn call_failed(&mut self, peer: NodeId, problem: &PeerError) -> bool {
        let entry = &mut self.peers[peer.index()];
        entry.incarnation.is_none()
            && entry.problem.replace(problem.clone()).as_ref() != Some(problem)
    }

    /// False if the message is dropped, which the cluster finds out and recovers from.
    pub fn queue(&mut self, to: NodeId, message: &impl Serialize) -> bool {
        let peer = &mut self.peers[to.index()];
        if peer.incarnation.is_none() {
            return false;
        }
        self.scratch.clear();
        let framed = postcard::to_io(message, &mut self.scratch)
            .map_err(std::io::Error::other)
            .and_then(|encoded| self.codec.encode(encoded.as_slice(), &mut peer.queue));
        if let Err(error) = &framed {
            tracing::error!(%error, limit = MAX_FRAME, "a message cannot be encoded");
        }
        self.queued = self.queued.with(to);
        framed.is_ok()
    }

    pub fn any_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    /// Passes each queue that has frames to `take`, and empties it.
    pub fn drain(&mut self, mut take: impl FnMut(NodeId, &[u8])) {
        for peer in mem::take(&mut self.queued).iter() {
            let queue = &mut self.peers[peer.index()].queue;
            take(peer, queue);
            recycle(queue);
        }
    }
}
