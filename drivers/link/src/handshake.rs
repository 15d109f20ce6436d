//! Agreement on one incarnation of every node, before the algorithm takes its first step.
//!
//! A node asks each peer who it is, digests all the answers into a *session*, and is ready once every
//! peer has shown it the same session. Agreeing pair by pair is not enough: in a rolling restart a token
//! would pass along a chain of pairs, and reach the new boot of the node that made it.
//!
//! Until it is ready a node replaces a peer by a later boot, and never by an earlier one. So of two
//! sessions that two live nodes have both shown, both take the same one to be the later, and the nodes
//! cannot be ready in different ones.

use heapless::Vec;
use mutex_core::{Digest, NodeId};

use crate::frame::{Greeting, Terms, Turn};
use crate::{Fault, Incarnation, WIRE_VERSION};

/// All that a node tells its peers about itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Profile {
    pub id: NodeId,
    pub incarnation: Incarnation,
    pub cluster_size: u16,
    pub algorithm: &'static str,
    pub configuration: u64,
}

impl Profile {
    fn algorithm_digest(&self) -> u64 {
        let mut digest = Digest::new();
        digest.add_bytes(self.algorithm.as_bytes());
        digest.finish()
    }

    fn terms(&self) -> Terms {
        let fold = |digest: u64| (digest >> 32) as u32 ^ digest as u32;
        Terms {
            cluster_size: self.cluster_size,
            algorithm: fold(self.algorithm_digest()),
            configuration: fold(self.configuration),
        }
    }

    fn difference(&self, theirs: Terms) -> Option<Fault> {
        let ours = self.terms();
        if ours.cluster_size != theirs.cluster_size {
            Some(Fault::ClusterSize { ours: ours.cluster_size, theirs: theirs.cluster_size })
        } else if ours.algorithm != theirs.algorithm {
            Some(Fault::Algorithm { ours: self.algorithm })
        } else {
            (ours.configuration != theirs.configuration).then_some(Fault::Configuration)
        }
    }
}

/// What a greeting tells of its sender.
pub(crate) enum News {
    Nothing,
    Answered,
    Fault(Fault),
}

#[derive(Debug, Default)]
struct Peer {
    incarnation: Option<Incarnation>,
    /// It has shown this node's present session.
    accepted: bool,
    /// From its last `Hello`.
    nonce: u64,
    owed: Owed,
}

/// The greetings that wait to be sent to one peer.
#[derive(Debug, Default)]
struct Owed {
    hello: Option<Turn>,
    terms: bool,
    identity: bool,
    accept: Option<Turn>,
}

#[derive(Debug)]
pub(crate) struct Handshake<const CAP: usize> {
    profile: Profile,
    /// By id. This node has an entry too, which is known and accepted from the start.
    peers: Vec<Peer, CAP>,
    /// Known once every incarnation is.
    session: Option<u64>,
    unaccepted: u16,
}

impl<const CAP: usize> Handshake<CAP> {
    pub fn new(profile: Profile) -> Self {
        let greeted =
            || Peer { owed: Owed { hello: Some(Turn::Ask), ..Owed::default() }, ..Peer::default() };
        let peers = (0..profile.cluster_size).map(|_| greeted()).collect();
        let mut handshake = Self { profile, peers, session: None, unaccepted: 0 };
        handshake.learn(profile.id, profile.incarnation);
        handshake
    }

    /// The session, once every peer has accepted it. It never changes after that.
    pub fn agreed(&self) -> Option<u64> {
        self.session.filter(|_| self.unaccepted == 0)
    }

    pub fn is_accepted_by(&self, peer: NodeId) -> bool {
        self.peers[peer.index()].accepted
    }

    /// The peer most to blame that the handshake is not over.
    pub fn missing(&self) -> Option<NodeId> {
        if self.agreed().is_some() {
            return None;
        }
        let unknown = self.peers.iter().position(|peer| peer.incarnation.is_none());
        let index = unknown.or_else(|| self.peers.iter().position(|peer| !peer.accepted))?;
        Some(NodeId(index as u16))
    }

    /// What `peer`'s answers must be tied to.
    pub fn nonce(&self, peer: NodeId) -> u64 {
        nonce(self.profile.incarnation, self.peers[peer.index()].incarnation)
    }

    /// Asks again for what is missing from `peer`, or just for a sign of life.
    pub fn ask(&mut self, peer: NodeId) {
        let peer = &mut self.peers[peer.index()];
        if !peer.accepted {
            peer.owed.hello = Some(Turn::Ask);
        }
        peer.owed.accept = Some(Turn::Ask);
    }

    pub fn receive(&mut self, from: NodeId, greeting: Greeting) -> News {
        match greeting {
            Greeting::Hello { version, turn, nonce } => self.on_hello(from, version, turn, nonce),
            Greeting::Terms { terms, refused } => {
                let fault = self.profile.difference(terms).or(refused.then_some(Fault::Refused));
                fault.map_or(News::Answered, News::Fault)
            }
            Greeting::Identity { incarnation } => self.on_identity(from, Incarnation(incarnation)),
            Greeting::Accept { turn, session } => self.on_accept(from, turn, session),
        }
    }

    /// A `Hello` may be stale, so it changes nothing but what is owed.
    fn on_hello(&mut self, from: NodeId, version: u8, turn: Turn, nonce: u64) -> News {
        let peer = &mut self.peers[from.index()];
        if turn == Turn::Ask {
            peer.owed.hello.get_or_insert(Turn::Reply);
        }
        if version != WIRE_VERSION {
            return News::Fault(Fault::WireVersion { theirs: version });
        }
        peer.nonce = nonce;
        peer.owed.terms = true;
        peer.owed.identity = true;
        News::Nothing
    }

    fn on_identity(&mut self, from: NodeId, incarnation: Incarnation) -> News {
        if self.peers[from.index()].incarnation == Some(incarnation) {
            return News::Nothing;
        }
        if self.agreed().is_some() {
            return News::Fault(Fault::Restarted);
        }
        self.learn(from, incarnation);
        News::Nothing
    }

    fn on_accept(&mut self, from: NodeId, turn: Turn, session: u64) -> News {
        if self.session != Some(session) {
            return News::Nothing;
        }
        let peer = &mut self.peers[from.index()];
        if !peer.accepted {
            peer.accepted = true;
            self.unaccepted -= 1;
        }
        if turn == Turn::Ask {
            peer.owed.accept.get_or_insert(Turn::Reply);
        }
        News::Answered
    }

    /// Another incarnation makes another session, which every peer must accept anew.
    fn learn(&mut self, id: NodeId, incarnation: Incarnation) {
        self.peers[id.index()].incarnation = Some(incarnation);
        self.session = self.digest_session();
        self.unaccepted = self.profile.cluster_size - 1;
        for peer in &mut self.peers {
            peer.accepted = false;
            peer.owed.accept = Some(Turn::Ask);
        }
        let own = &mut self.peers[self.profile.id.index()];
        own.accepted = true;
        own.owed = Owed::default();
    }

    fn digest_session(&self) -> Option<u64> {
        let mut digest = Digest::new();
        digest.add(self.profile.algorithm_digest());
        digest.add(self.profile.configuration);
        for peer in &self.peers {
            digest.add(peer.incarnation?.0);
        }
        Some(digest.finish())
    }

    /// The next greeting for a peer, and the nonce that answers are tied to.
    pub fn next_greeting(&mut self, to: NodeId) -> Option<(Greeting, u64)> {
        let (own, ready) = (self.profile.incarnation, self.agreed().is_some());
        let peer = &mut self.peers[to.index()];
        let greeting = if let Some(turn) = peer.owed.hello.take() {
            Greeting::Hello { version: WIRE_VERSION, turn, nonce: nonce(own, peer.incarnation) }
        } else if core::mem::take(&mut peer.owed.terms) {
            // The boot that this node runs with has accepted it, which fixes the nonce that it uses.
            let is_known =
                peer.incarnation.is_some_and(|known| peer.nonce == nonce(known, Some(own)));
            Greeting::Terms { terms: self.profile.terms(), refused: ready && !is_known }
        } else if core::mem::take(&mut peer.owed.identity) {
            Greeting::Identity { incarnation: own.0 }
        } else {
            Greeting::Accept { turn: peer.owed.accept.take()?, session: self.session? }
        };
        Some((greeting, peer.nonce))
    }
}

/// Changes whenever the asker learns of another boot. An answer tied to it was given after the asker
/// learned of `known`, so if it comes from another boot, that boot is the later one.
fn nonce(asker: Incarnation, known: Option<Incarnation>) -> u64 {
    let mut digest = Digest::new();
    for word in [asker.0, known.is_some().into(), known.map_or(0, |known| known.0)] {
        digest.add(word);
    }
    digest.finish()
}
