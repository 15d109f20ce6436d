//! Agreement on one incarnation of every node, before the algorithm takes its first step.
//!
//! A node asks each peer who it is, digests all the answers into a *session*, and is ready once every
//! peer has shown it the same session. Agreeing pair by pair is not enough: in a rolling restart a token
//! would pass along a chain of pairs, and reach the new boot of the node that made it.
//!
//! Until it is ready a node replaces a peer by a later boot, and never by an earlier one. So of two
//! sessions that two live nodes have both shown, both take the same one to be the later, and the nodes
//! cannot be ready in different ones.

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
    /// It is a boot that was not known, so the session must be [renewed](Handshake::renew).
    NewBoot,
    /// It has accepted the session, for the first time.
    Accepted,
    Answered,
    Fault(Fault),
}

/// How far the handshake with one node has come.
#[derive(Clone, Debug)]
pub(crate) struct Acquaintance {
    incarnation: Option<Incarnation>,
    /// It has shown this node's present session.
    accepted: bool,
    /// From its last `Hello`.
    nonce: u64,
    owed: Owed,
}

/// The greetings that wait to be sent to one peer.
#[derive(Clone, Debug)]
struct Owed {
    hello: Option<Turn>,
    terms: bool,
    identity: bool,
    accept: Option<Turn>,
}

impl Acquaintance {
    pub const fn new() -> Self {
        let owed = Owed { hello: Some(Turn::Ask), terms: false, identity: false, accept: None };
        Self { incarnation: None, accepted: false, nonce: 0, owed }
    }

    pub fn is_known(&self) -> bool {
        self.incarnation.is_some()
    }

    pub fn has_accepted(&self) -> bool {
        self.accepted
    }

    /// Asks again for what is missing, or just for a sign of life.
    pub fn ask(&mut self) {
        if !self.accepted {
            self.owed.hello = Some(Turn::Ask);
        }
        self.owed.accept = Some(Turn::Ask);
    }

    /// A `Hello` may be stale, so it changes nothing but what is owed.
    fn on_hello(&mut self, version: u8, turn: Turn, nonce: u64) -> News {
        if turn == Turn::Ask {
            self.owed.hello.get_or_insert(Turn::Reply);
        }
        if version != WIRE_VERSION {
            return News::Fault(Fault::WireVersion { theirs: version });
        }
        self.nonce = nonce;
        self.owed.terms = true;
        self.owed.identity = true;
        News::Nothing
    }
}

#[derive(Debug)]
pub(crate) struct Handshake {
    profile: Profile,
    /// Known once every incarnation is.
    session: Option<u64>,
    /// How many peers have yet to accept it.
    unaccepted: u16,
}

impl Handshake {
    /// `nodes` are in order of id, with one for this node.
    pub fn new<'a>(profile: Profile, nodes: impl Iterator<Item = &'a mut Acquaintance>) -> Self {
        let mut handshake = Self { profile, session: None, unaccepted: 0 };
        handshake.renew(nodes);
        handshake
    }

    /// Another incarnation makes another session, which every peer must accept anew.
    pub fn renew<'a>(&mut self, nodes: impl Iterator<Item = &'a mut Acquaintance>) {
        let mut digest = Some(Digest::new());
        for (index, node) in nodes.enumerate() {
            node.accepted = index == self.profile.id.index();
            node.owed.accept = Some(Turn::Ask);
            if node.accepted {
                node.incarnation = Some(self.profile.incarnation);
            }
            match (&mut digest, node.incarnation) {
                (Some(digest), Some(incarnation)) => digest.add(incarnation.0),
                _ => digest = None,
            }
        }
        self.unaccepted = self.profile.cluster_size - 1;
        self.session = digest.map(|mut digest| {
            digest.add(self.profile.algorithm_digest());
            digest.add(self.profile.configuration);
            digest.finish()
        });
    }

    /// What all peers' greetings and segments depend on.
    pub fn stage(&self) -> (Option<u64>, bool) {
        (self.session, self.unaccepted == 0)
    }

    /// The session, once every peer has accepted it. It never changes after that.
    pub fn agreed(&self) -> Option<u64> {
        self.session.filter(|_| self.unaccepted == 0)
    }

    /// What `peer`'s answers must be tied to.
    pub fn nonce(&self, peer: &Acquaintance) -> u64 {
        nonce(self.profile.incarnation, peer.incarnation)
    }

    pub fn receive(&mut self, peer: &mut Acquaintance, greeting: Greeting) -> News {
        match greeting {
            Greeting::Hello { version, turn, nonce } => peer.on_hello(version, turn, nonce),
            Greeting::Terms { terms, refused } => {
                let fault = self.profile.difference(terms).or(refused.then_some(Fault::Refused));
                // With a session on offer only `Accept` will do, so no stuck handshake goes unreported.
                let suffices = peer.accepted || self.session.is_none();
                fault.map_or(if suffices { News::Answered } else { News::Nothing }, News::Fault)
            }
            Greeting::Identity { incarnation } => self.on_identity(peer, Incarnation(incarnation)),
            Greeting::Accept { turn, session } => self.on_accept(peer, turn, session),
        }
    }

    fn on_identity(&self, peer: &mut Acquaintance, incarnation: Incarnation) -> News {
        if peer.incarnation == Some(incarnation) {
            return News::Nothing;
        }
        if self.agreed().is_some() {
            return News::Fault(Fault::Restarted);
        }
        peer.incarnation = Some(incarnation);
        News::NewBoot
    }

    fn on_accept(&mut self, peer: &mut Acquaintance, turn: Turn, session: u64) -> News {
        if self.session != Some(session) {
            return News::Nothing;
        }
        if turn == Turn::Ask {
            peer.owed.accept.get_or_insert(Turn::Reply);
        }
        if peer.accepted {
            return News::Answered;
        }
        peer.accepted = true;
        self.unaccepted -= 1;
        News::Accepted
    }

    /// The next greeting for a peer, and the nonce that answers are tied to.
    pub fn next_greeting(&self, peer: &mut Acquaintance) -> Option<(Greeting, u64)> {
        let own = self.profile.incarnation;
        let greeting = if let Some(turn) = peer.owed.hello.take() {
            Greeting::Hello { version: WIRE_VERSION, turn, nonce: self.nonce(peer) }
        } else if core::mem::take(&mut peer.owed.terms) {
            // The boot that this node runs with has accepted it, which fixes the nonce that it uses.
            let is_known =
                peer.incarnation.is_some_and(|known| peer.nonce == nonce(known, Some(own)));
            Greeting::Terms {
                terms: self.profile.terms(),
                refused: self.agreed().is_some() && !is_known,
            }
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
