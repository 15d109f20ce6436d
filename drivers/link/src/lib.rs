#![doc = include_str!("../README.md")]
#![no_std]

mod agenda;
mod capacity;
mod channel;
mod config;
mod endpoint;
mod error;
mod frame;
mod handshake;
mod inbox;
mod link;
mod outbox;
mod output;
mod slot;

pub use capacity::{smallest_inbox, smallest_outbox};
pub use config::{Config, Incarnation};
pub use error::{ConfigError, Error};
pub use frame::{MAX_FRAME, MIN_FRAME, WIRE_VERSION};
pub use link::Link;
pub use mutex_core::{Fence, NodeId, Protocol, Status};
pub use output::{Fault, Output, Receipt};
pub use slot::Slot;
