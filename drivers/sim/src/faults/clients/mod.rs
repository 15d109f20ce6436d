//! Clients: processes outside the roster that take locks through members, and fail in their own ways.

mod judge;
mod workload;

use mutex_cluster::{Members, Name, Request};

pub(super) use self::judge::ClientJudge;
pub(super) use self::workload::ClientWorkload;

/// What a client does, or what is done to it. A name that clients use must get no steps of members.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientStep {
    /// A process starts, after a crash of the old one if it still runs.
    Start(mutex_cluster::Rights),
    /// The process dies, and its connections close.
    Crash,
    /// The process stops its work, tells its members, and ends.
    Exit,
    /// The process freezes, or wakes. Its clock runs on.
    Pause(bool),
    /// Its clock runs this many parts per million fast, or slow if negative.
    Drift(i32),
    /// From now on, nothing passes between it and these members, and everything between it and the rest.
    /// What was sent arrives when the way is clear again.
    Block(Members),
    /// Its connections to these members break. Some calls under way may still arrive.
    Reset(Members),
    /// Makes a request.
    Submit(Name, Request),
    /// Makes a request in place of its oldest hold of the lock.
    Replace(Name, Request),
    /// Ends its oldest hold of the lock.
    Release(Name),
    /// Ends its oldest ticket for the lock that holds nothing.
    Cancel(Name),
    /// Downgrades its exclusive hold.
    Downgrade(Name),
    /// Asks who holds the lock.
    Holders(Name),
    /// Starts a watch, which asks for the next list as soon as it has one.
    Watch(Name),
    /// Revokes the lock's holds.
    Revoke(Name),
}

/// What has happened to clients.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClientCounts {
    /// Grants.
    pub grants: u64,
    /// Times that a hold was extended by another member than the last.
    pub moved_holds: u64,
    /// Holds that ran out.
    pub lost_holds: u64,
    /// Holds that were revoked.
    pub revoked_holds: u64,
    /// Tickets that were refused.
    pub refusals: u64,
    /// Those of them that were tries at a busy lock.
    pub busy_tries: u64,
    /// Lists with a holder in them.
    pub lists: u64,
    /// Calls sent.
    pub calls: u64,
    /// Replies sent.
    pub replies: u64,
}

impl std::ops::AddAssign for ClientCounts {
    fn add_assign(&mut self, other: Self) {
        self.grants += other.grants;
        self.moved_holds += other.moved_holds;
        self.lost_holds += other.lost_holds;
        self.revoked_holds += other.revoked_holds;
        self.refusals += other.refusals;
        self.busy_tries += other.busy_tries;
        self.lists += other.lists;
        self.calls += other.calls;
        self.replies += other.replies;
    }
}
