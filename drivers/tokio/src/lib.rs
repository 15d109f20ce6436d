#![doc = include_str!("../README.md")]

mod address;
mod config;
mod driver;
mod effects;
mod engine;
mod error;
mod guard;
mod guards;
mod handshake;
mod identity;
mod links;
mod node;
mod peers;
pub mod platform;
mod security;
mod shared;
mod start;
mod state;
mod status;
mod store;
mod writer;

pub use config::{Config, stored_epoch};
pub use error::{ConfigError, Error, PeerError, StorageError};
pub use guard::Guard;
pub use guards::Guards;
pub use mutex_cluster::{
    Blocked, Epoch, Error as ClusterError, Limits, LockStatus, Members, Name, NameError,
    StartError, View,
};
pub use mutex_core::{Fence, NodeId, Protocol};
pub use node::Node;
pub use security::Security;
pub use status::{Counters, NotReady, PeerStatus, Status};
