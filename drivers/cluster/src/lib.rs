#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;

mod cluster;
mod config;
mod error;
mod ids;
mod links;
mod machines;
mod members;
mod membership;
mod message;
mod name;
mod output;
mod table;
mod terms;
mod time;

pub use cluster::Cluster;
pub use config::{Boot, Config, Limits};
pub use error::{Blocked, Error, StartError};
pub use ids::{Epoch, Incarnation, Ticket};
pub use members::{MAX_ROSTER, Members, View};
pub use message::{MAX_OVERHEAD, Message, WIRE_VERSION};
pub use mutex_core::{Fence, NodeId, Protocol};
pub use name::{Name, NameError};
pub use output::{LockStatus, Note, Output};
pub use terms::{Mismatch, Terms};
pub use time::Time;
