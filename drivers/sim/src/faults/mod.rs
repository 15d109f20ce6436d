//! Any [`Protocol`](mutex_core::Protocol) under `mutex-cluster`, on machines and links that fail.
//!
//! A [`World`] is a cluster in simulated time that takes one [`Step`] after another and checks every
//! grant. [`Storms`] draws the steps from a seed: crashes, lost and restored disks, pauses, drifting
//! and stopped clocks, twins, bad links and disks, replays and competing proposals. Then it heals
//! everything and demands that every waiter gets its lock. Clients, other kinds of lock and changes of
//! roster can be added, all in one storm. [`SickNode`] leaves one fault in place, and judges the
//! throughput of the other nodes.
//!
//! ```
//! use mutex_sim::faults::Storms;
//!
//! let totals = Storms::new(5, primary_site::Node::<8>::new).run(0..10)?;
//! assert!(totals.counts.grants > 0 && totals.counts.lost_holds > 0);
//! # Ok::<(), mutex_sim::faults::Failure>(())
//! ```

mod clients;
mod failure;
mod host;
mod judge;
mod mixed;
mod network;
mod plan;
mod sick_node;
mod step;
mod storm;
mod world;

pub use clients::{ClientCounts, ClientStep};
pub use failure::{Breach, Failure};
pub use mixed::{MixedCounts, Use};
pub use sick_node::{Cost, SickNode};
pub use step::{Link, Step};
pub use storm::{Storms, Totals};
pub use world::{Counts, Setup, World};
