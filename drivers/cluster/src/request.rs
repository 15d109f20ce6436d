//! What a user can ask of a lock, and why a request is refused.

use core::fmt::{self, Display};

use mutex_core::NodeId;

use crate::{Error, Label};

/// How a lock is held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Mode {
    /// Alone.
    #[default]
    Exclusive,
    /// Together with any number of other shared holds.
    Shared,
    /// As some of a semaphore's permits.
    Permits {
        /// How many permits: 1 to `limit`.
        count: u32,
        /// How many the semaphore has. Everyone who uses it at one time must agree.
        limit: u32,
    },
}

impl Mode {
    pub(crate) fn check(self) -> Result<(), Error> {
        match self {
            Self::Permits { count, limit } if !(1..=limit).contains(&count) => {
                Err(Error::BadPermits { count, limit })
            }
            _ => Ok(()),
        }
    }

    /// The limit, if this is a semaphore. Modes with different limits are a mistake, not a conflict.
    pub(crate) fn limit(self) -> Option<u32> {
        if let Self::Permits { limit, .. } = self { Some(limit) } else { None }
    }

    pub(crate) fn permits(self) -> u32 {
        if let Self::Permits { count, .. } = self { count } else { 0 }
    }

    /// This hold together with those that came before it.
    pub(crate) fn added_to(self, held: Option<Self>) -> Self {
        match held {
            Some(Self::Permits { count, limit }) => {
                Self::Permits { count: count + self.permits(), limit }
            }
            _ => self,
        }
    }

    /// Whether the two can be held at once, given enough permits.
    pub(crate) fn can_join(self, other: Self) -> bool {
        self != Self::Exclusive && other != Self::Exclusive && self.limit() == other.limit()
    }
}

impl Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exclusive => f.write_str("exclusive"),
            Self::Shared => f.write_str("shared"),
            Self::Permits { count, limit } => write!(f, "{count} of {limit} permits"),
        }
    }
}

/// What to ask of a lock. The default waits for an exclusive hold, and has an empty label.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Request {
    pub(crate) mode: Mode,
    pub(crate) label: Label,
    pub(crate) is_try: bool,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) is_for_client: bool,
}

impl Request {
    /// A request that waits for its turn.
    #[inline]
    pub fn new(mode: Mode) -> Self {
        Self { mode, ..Self::default() }
    }

    /// Sets what others see of the hold in a [`Holder`](crate::Holder).
    #[must_use]
    #[inline]
    pub fn with_label(self, label: Label) -> Self {
        Self { label, ..self }
    }

    /// Makes it a *try*, which is refused as [busy](Refusal::Busy) rather than wait for a holder.
    ///
    /// A try still waits for the network, and through a change of view.
    #[must_use]
    pub fn without_waiting(self) -> Self {
        Self { is_try: true, ..self }
    }

    pub(crate) fn for_client(self) -> Self {
        Self { is_for_client: true, ..self }
    }

    /// The mode that it asks for.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Its label.
    pub fn label(&self) -> &Label {
        &self.label
    }

    /// Whether it is a try.
    pub fn is_try(&self) -> bool {
        self.is_try
    }
}

/// Why a request ended without a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Refusal {
    /// It was a try, and at some moment since it was made, a hold or a waiter stood in its way.
    #[error("the lock is busy")]
    Busy,
    /// The name is held as a semaphore and was asked for as a lock, or the reverse, or the limits differ.
    #[error("this request ({asked}) does not agree with how node {node} holds the name ({held})")]
    Mismatch {
        /// The request's mode.
        asked: Mode,
        /// What that node holds, in all.
        held: Mode,
        /// A node that holds the name.
        node: NodeId,
    },
    /// The client has [`Limits::client_tickets`](crate::Limits::client_tickets) tickets already.
    #[error("this client already has {limit} holds, waits and watches, which is its limit")]
    TooManyTickets {
        /// The limit.
        limit: usize,
    },
    /// The client's member has as many locks or tickets as its [`Limits`](crate::Limits) allow.
    #[error("the member in use has as many locks or waiters as its limits allow")]
    MemberFull,
    /// A client without a member's [`Rights`](crate::Rights) asked to revoke.
    #[error("only a caller with a member's certificate may revoke")]
    NotPermitted,
    /// The client lost its member during a revocation.
    #[error("the member was lost before it answered, so the holds may or may not be revoked")]
    Interrupted,
    /// It was a try, and a client whose hold or wait stood in its way did not say within a fifth of a
    /// lease whether that has ended.
    #[error("a client that held or awaited the lock does not answer, so it may or may not be free")]
    Unconfirmed,
}

impl Refusal {
    /// The mismatch between the two modes, if there is one.
    pub(crate) fn mismatch(asked: Mode, held: Mode, node: NodeId) -> Option<Self> {
        (asked.limit() != held.limit()).then_some(Self::Mismatch { asked, held, node })
    }
}
