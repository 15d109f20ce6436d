#![doc = include_str!("../README.md")]

// Each part uses only those that are listed after it.
mod handles;

mod runtime;

mod algorithm;
mod config;
mod member;

mod storage;

mod connections;

mod error;
mod log;
pub mod platform;

pub use config::{ClientConfig, Config, stored_epoch};
pub use connections::Security;
pub use error::{
    Cause, ConfigError, Error, NotReady, PeerError, PeerStatus, Refusal, StorageError, Unreachable,
};
pub use handles::{
    Client, ClusterStatus, Guard, Guards, LockReport, Locks, MemberStatus, Node, Semaphore, Status,
    Watch,
};
pub use member::{Counters, Histogram};
pub use mutex_cluster::{
    self, Blocked, Epoch, Error as ClusterError, Holder, Label, LabelTooLong, LeftOut, Limits,
    LockStatus, Members, Mismatch, Mode, Name, NameError, Refusal as LockRefusal, Roster,
    RosterChangeError, Seat, StartError, Ticket, View,
};
pub use mutex_core::{self, ConfigError as RosterError, Fence, NodeId, Protocol};
pub use tokio::time::Instant;
