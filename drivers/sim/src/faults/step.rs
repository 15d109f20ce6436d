//! What can be done to a world.

use std::time::Duration;

use mutex_cluster::{Members, Name, NodeId};

use super::{ClientStep, Use};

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
    /// A user of this node does something with a lock of any kind.
    Use(NodeId, Name, Use),
    /// The client of this number does something, or something is done to it.
    Client(u16, ClientStep),
    /// The process dies. A write in progress may or may not reach the disk.
    Crash(NodeId),
    /// The process hands over any clients, says goodbye and ends.
    Leave(NodeId),
    /// A new process starts, after a crash of the old one if it still runs.
    Restart(NodeId),
    /// The process dies and its stored epoch is lost.
    Wipe(NodeId),
    /// The node's stored epoch is copied to its backup.
    Backup(NodeId),
    /// The process dies and its disk goes back to the backup, or to before the first view.
    RestoreBackup(NodeId),
    /// The process freezes. Its clock runs on, and messages wait for it.
    Pause(NodeId),
    /// The process freezes and its clock stops, as in a paused virtual machine. The cluster cannot
    /// prevent a second holder then, so this node's holds are excused until it hears that it missed a view.
    StopClock(NodeId),
    /// The process wakes, and its clock runs.
    Resume(NodeId),
    /// The node's clock runs this many parts per million fast, or slow if negative, by at most a half.
    Drift(NodeId, i32),
    /// The node's wall clock is set this many seconds ahead of the true time, or behind if negative.
    WallClock(NodeId, i64),
    /// From now on, each write of this node's takes this long, and one under way no longer than that.
    SlowDisk(NodeId, Duration),
    /// A [spare machine](super::World::spare) starts with the id and a copy of the disk of a node.
    Twin {
        /// The node that is copied.
        of: NodeId,
        /// The spare machine.
        on: NodeId,
    },
    /// Some machines find a node on another machine from now on, and hear its id from no other.
    Redirect {
        /// The machines that look its address up.
        nodes: Members,
        /// The node.
        id: NodeId,
        /// Where they find it.
        to: NodeId,
    },
    /// A node or a spare machine starts afresh with a roster of this size, and a stored epoch of zero.
    Reconfigure(NodeId, u16),
    /// The first machine asks for the second to be added to the roster.
    Add(NodeId, NodeId),
    /// The first machine asks for the second to be removed from the roster.
    Remove(NodeId, NodeId),
    /// A machine that was added starts with an empty disk, if a member can tell it its id.
    Join(NodeId),
    /// A machine restarts, with settings by which it joins from now on whenever its disk is empty.
    Rejoin(NodeId),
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
    /// Delivers them in order, this much later.
    Delayed(Duration),
    /// Delivers them in order, at this rate, by their
    /// [approximate size](mutex_cluster::Message::approximate_size).
    Limited {
        /// The rate.
        bytes_per_second: u64,
    },
    /// Is reset again and again, loses what is under way, and tells the sender when it is back.
    Flapping {
        /// The time from one reset to the next.
        period: Duration,
        /// How long each outage lasts.
        down: Duration,
    },
}
