//! What can be done to a world.

use std::time::Duration;

use mutex_cluster::{Members, Name, NodeId};

/// One thing that a user or the world does. A step that makes no sense at the time, such as a request
/// on a crashed or paused node, does nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// A user of this node asks for the lock.
    Request(NodeId, Name),
    /// This node's holder releases the lock.
    Release(NodeId, Name),
    /// This node's holder releases the lock and asks again.
    Requeue(NodeId, Name),
    /// This node's longest waiter gives up.
    Cancel(NodeId, Name),
    /// The process dies. A write in progress may or may not reach the disk.
    Crash(NodeId),
    /// The process says goodbye and ends.
    Leave(NodeId),
    /// A new process starts, after a crash of the old one if it still runs.
    Restart(NodeId),
    /// The process dies and its stored epoch is lost.
    Wipe(NodeId),
    /// The process dies and its disk goes back to before the first view. This breaks an assumption of
    /// the cluster, so storms never do it.
    RestoreBackup(NodeId),
    /// The process freezes. Its clock runs on, and messages wait for it.
    Pause(NodeId),
    /// The process wakes.
    Resume(NodeId),
    /// The node's clock runs this many parts per million fast, or slow if negative, by at most a half.
    Drift(NodeId, i32),
    /// From now on, each write of this node's takes this long.
    SlowDisk(NodeId, Duration),
    /// Sets every link from a node of the first set to a node of the second.
    OneWay(Members, Members, Link),
    /// Sets every link between the two sets, in both directions.
    Between(Members, Members, Link),
    /// The driver tells the first node that its link to the second may have lost messages.
    ReportLoss(NodeId, NodeId),
    /// Recent messages are sent again, even ones that were lost: those of one
    /// [kind](mutex_cluster::Message::kind), or all. Heartbeats and their answers are only sampled.
    Replay(Option<&'static str>),
    /// The node proposes a view, and its members promise it whatever they prefer.
    Propose(NodeId, Members),
}

/// What a link does with messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Link {
    /// Delivers them in order.
    Up,
    /// Loses them, those in flight included.
    Cut,
    /// Keeps them until it is set to something else.
    Stalled,
    /// Loses those of this [kind](mutex_cluster::Message::kind).
    Losing(&'static str),
    /// Loses some, and lets others overtake.
    Flaky,
}
