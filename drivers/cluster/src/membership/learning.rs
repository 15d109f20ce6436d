//! How a node with no stored epoch finds out what it may have promised in an earlier run.
//!
//! Whatever it promised, the proposer stored first, and if the view opened then so did a majority. So
//! it asks every peer. A peer may lose its own epoch while the question goes round, so the node asks
//! again until two rounds in a row are answered by the same incarnations.

use alloc::vec;
use alloc::vec::Vec;

use mutex_core::NodeId;

use super::message::Ack;
use crate::{Boot, Config, Incarnation, Members, Time};

#[derive(Clone, Debug)]
pub(super) struct Learning {
    peers: Members,
    missing: Members,
    /// When the previous round ended. Only heartbeats sent later count in this one.
    since: Option<Time>,
    answered_by: Vec<Option<Incarnation>>,
    has_changed: bool,
}

impl Learning {
    pub fn new(config: &Config, boot: &Boot) -> Self {
        Self {
            peers: config.peers(),
            missing: if boot.stored.is_some() { Members::NONE } else { config.peers() },
            since: None,
            answered_by: vec![None; config.roster_size.into()],
            has_changed: false,
        }
    }

    /// The peers that have not answered in this round. None once learning is over.
    pub fn missing(&self) -> Members {
        self.missing
    }

    /// Returns whether the answer is one that this node was waiting for.
    pub fn hear(&mut self, now: Time, peer: NodeId, ack: &Ack) -> bool {
        if !self.missing.contains(peer) || Some(ack.sent) <= self.since {
            return false;
        }
        self.missing = self.missing.without(peer);
        self.has_changed |= self.answered_by[peer.index()].replace(ack.from) != Some(ack.from);
        if self.missing.is_empty() && self.has_changed {
            (self.missing, self.since, self.has_changed) = (self.peers, Some(now), false);
        }
        true
    }
}
