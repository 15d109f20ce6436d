//! What can go wrong under faults, and the log that shows how.

use std::collections::VecDeque;
use std::fmt::{self, Debug, Display};
use std::time::Duration;

use mutex_cluster::{Blocked, Epoch, Error, Fence, Name, NodeId, Note, StartError};

use super::{Setup, Step};
use crate::Violation;

/// How many of the latest entries a failure shows.
const LOG_LENGTH: usize = 300;

/// A promise that was broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Breach {
    /// Two holders at once, or a fence out of order.
    #[error("lock {name:?}: {violation}")]
    Lock {
        /// The lock.
        name: Name,
        /// What happened to it.
        violation: Violation,
    },
    /// A node broke another promise to its users or its driver.
    #[error("node {node} {fault}")]
    Contract {
        /// The node.
        node: NodeId,
        /// What it did.
        fault: &'static str,
    },
    /// A node broke a promise about a try, a shared hold, a permit, a list of holders or a revocation.
    #[error("lock {name:?}: node {node} {fault}")]
    Promise {
        /// The node.
        node: NodeId,
        /// The lock.
        name: Name,
        /// What it did.
        fault: &'static str,
    },
    /// A client broke a promise to its users, or a promise to it was broken.
    #[error("client {client} {fault}")]
    Client {
        /// The client's number.
        client: u16,
        /// What happened.
        fault: &'static str,
    },
    /// A node refused an input that is in order.
    #[error("node {node} refused an input: {error}")]
    Refused {
        /// The node.
        node: NodeId,
        /// Its answer.
        error: Error,
    },
    /// Long after everything healed, a node still waits for a lock or for a view of the whole roster.
    #[error("node {node} is stuck although everything has healed; its readiness is {readiness:?}")]
    Stuck {
        /// The first such node.
        node: NodeId,
        /// What it says of itself.
        readiness: Result<(), Blocked>,
    },
    /// Messages cause each other without end.
    #[error("more than {limit} messages are under way")]
    Flood {
        /// How many a world allows.
        limit: usize,
    },
    /// A node that stays sick is still in the view.
    #[error("node {node} is sick, but the others have found no view without it")]
    NotLeftOut {
        /// The sick node.
        node: NodeId,
    },
    /// A sick node slows the others although it was left out.
    #[error("the healthy nodes keep only {percent_kept}% of their throughput")]
    Throughput {
        /// What they keep.
        percent_kept: u64,
    },
    /// A step named a kind of message and met none, so it tested nothing.
    #[error("a fault for messages of kind {kind:?} hit none")]
    NoHit {
        /// The kind.
        kind: &'static str,
    },
    /// A node would not start.
    #[error(transparent)]
    Start(#[from] StartError),
}

/// A breach and what led to it. `Debug` prints as `Display` does, so `unwrap` reads well.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub breach: Box<Breach>,
    /// The seed that repeats the run.
    pub seed: u64,
    /// The setup and the latest events, one to a line.
    pub log: String,
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}seed {}: {}", self.log, self.seed, self.breach)
    }
}

impl Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}

#[derive(Clone, Debug)]
pub(super) enum Entry {
    Step(Step),
    Granted(NodeId, Name, Fence),
    Lost(NodeId, Name),
    Client(u16, String),
    Told(NodeId, Name, String),
    Store(NodeId, Epoch),
    Note(NodeId, Note),
    Stopped(NodeId, &'static str),
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => write!(f, "{step:?}"),
            Self::Granted(node, name, fence) => {
                write!(f, "  node {node}: holds {name:?} with fence {fence}")
            }
            Self::Lost(node, name) => write!(f, "  node {node}: has lost {name:?}"),
            Self::Client(client, what) => write!(f, "  client {client} {what}"),
            Self::Told(node, name, what) => write!(f, "  node {node}: of {name:?}, {what}"),
            Self::Store(node, epoch) => write!(f, "  node {node}: stores epoch {epoch}"),
            Self::Note(node, note) => write!(f, "  node {node}: {note}"),
            Self::Stopped(node, why) => write!(f, "  node {node}: is stopped, as {why}"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log(VecDeque<(Duration, Entry)>);

impl Log {
    pub fn push(&mut self, at: Duration, entry: Entry) {
        if self.0.len() == LOG_LENGTH {
            self.0.pop_front();
        }
        self.0.push_back((at, entry));
    }

    pub fn failure(&self, setup: &Setup, breach: Breach) -> Failure {
        let lines =
            self.0.iter().map(|(at, entry)| format!("{:9.4} s  {entry}\n", at.as_secs_f64()));
        let log = format!("{setup:?}\n{}", lines.collect::<String>());
        Failure { breach: Box::new(breach), seed: setup.seed, log }
    }
}
