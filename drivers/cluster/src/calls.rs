//! What clients and members send each other, over connections that keep order and lose nothing.

use alloc::boxed::Box;
use core::time::Duration;

use mutex_core::{Fence, NodeId};

use crate::{
    Blocked, Holder, Incarnation, Label, Mode, Name, Refusal, Request, Roster, Time, View,
};

/// A message from a [`Client`](crate::Client) to a member.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Call(pub(crate) CallBody);

/// A message from a member to a [`Client`](crate::Client).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Reply(pub(crate) ReplyBody);

impl Reply {
    /// Whether it grants a lock, for metrics.
    pub fn is_grant(&self) -> bool {
        matches!(self.0, ReplyBody::Granted { .. })
    }
}

/// A member's number for one connection from a client. The driver never uses a number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub u64);

/// What the other end of a connection has proved to a member's driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// It may take and watch locks.
    Client,
    /// It has a member's credentials, so it may also revoke.
    Member,
}

/// A `ticket` is the client's own number. A `sent` is a reading of its clock.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum CallBody {
    /// Opens or resumes a session. A `Claim` for each hold follows, and then a `Heartbeat`.
    Hello {
        attempt: Attempt,
        keeper: Option<Keeper>,
    },
    Claim(Box<Claim>),
    Heartbeat {
        sent: Time,
    },
    Request {
        sent: Time,
        ticket: u64,
        name: Name,
        request: Request,
        replaces: Option<u64>,
    },
    Query {
        ticket: u64,
        name: Name,
        kind: QueryKind,
    },
    WatchAgain {
        ticket: u64,
    },
    Downgrade {
        ticket: u64,
    },
    Cancel {
        ticket: u64,
    },
    /// The client no longer counts on this member's lease, so it may say goodbye.
    Moved,
    /// Ends the session and its holds. It needs no `Hello`.
    End(Attempt),
    /// The answer to a `Ping`.
    Pong,
    /// The answer to `Revoked`.
    Heard {
        ticket: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum ReplyBody {
    /// What came before this on the connection was for an earlier attempt.
    Welcome {
        attempt: u64,
        incarnation: Incarnation,
        pace: Pace,
    },
    /// The member will not serve this attempt, or no longer does.
    Dismissed {
        attempt: u64,
        why: Blocked,
    },
    Renewal {
        extension: Option<Extension>,
        view: Option<View>,
        readiness: Result<(), Blocked>,
    },
    Granted {
        ticket: u64,
        fence: Fence,
        extension: Option<Extension>,
    },
    Refused {
        ticket: u64,
        why: Refusal,
    },
    /// No later extension applies to this hold.
    Revoked {
        ticket: u64,
    },
    /// Sent at the start of a session, and after each change.
    Roster(Box<Roster>),
    /// One hold of a list.
    Holder(Box<Holder>),
    /// The list is complete.
    Listed {
        ticket: u64,
    },
    /// Answer at once: a try needs to know that no release is on its way.
    Ping,
}

/// A client, and how many sessions it has opened. The count orders calls on different connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Attempt {
    pub client: Incarnation,
    pub count: u64,
}

/// The process whose view knows of a client's holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Keeper {
    pub node: NodeId,
    pub incarnation: Incarnation,
}

/// A hold that a client shows to a member.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Claim {
    pub ticket: u64,
    pub name: Name,
    pub mode: Mode,
    pub label: Label,
    pub fence: Fence,
    pub age: Duration,
    pub is_revoked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum QueryKind {
    List,
    Watch,
    Revoke,
}

/// More time for the holds that have not run out when it arrives. It counts on the client's clock,
/// from the sending of the last call that the member has heard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Extension {
    pub sent: Time,
    /// The member's own lease lasts at least this long.
    pub sure_for: Duration,
    /// If the member is the keeper: it frees no hold unasked for this long, with a lease or without.
    pub kept_for: Option<Duration>,
}

/// What a client times its heartbeats by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Pace {
    pub lease: Duration,
    /// What a member whose lease is brand new gives as `sure_for`.
    pub longest: Duration,
}

impl Pace {
    pub fn of(config: &crate::Config) -> Self {
        Self { lease: config.lease, longest: config.less_drift(config.sure_time()) }
    }
}
