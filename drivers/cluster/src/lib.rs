#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;

mod blocked;
mod calls;
mod client;
mod cluster;
mod config;
mod error;
mod holder;
mod ids;
mod limits;
mod links;
mod machines;
mod members;
mod membership;
mod message;
mod name;
mod note;
mod output;
mod quorum;
mod ranks;
mod request;
mod roster;
mod sessions;
mod table;
mod terms;
mod text;
mod time;
mod window;

pub use blocked::{Blocked, LeftOut};
pub use calls::{Call, ConnectionId, Reply, Rights};
pub use client::{Client, ClientOutput};
pub use cluster::Cluster;
pub use config::{Boot, Config};
pub use error::{Error, RosterChangeError, StartError};
pub use holder::{Holder, Label, LabelTooLong};
pub use ids::{Epoch, Incarnation, Ticket};
pub use limits::Limits;
pub use members::{MAX_ROSTER, Members, View};
pub use membership::Greeting;
pub use message::{MAX_OVERHEAD, Message, WIRE_VERSION};
pub use mutex_core::{Fence, NodeId, Protocol};
pub use name::{Name, NameError};
pub use note::Note;
pub use output::{LockStatus, Output};
pub use request::{Mode, Refusal, Request};
pub use roster::{Roster, RosterChange, Seat};
pub use terms::{Mismatch, Terms};
pub use time::Time;
