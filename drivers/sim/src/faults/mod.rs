//! Any [`Protocol`](mutex_core::Protocol) under `mutex-cluster`, on machines and links that fail.
//!
//! A [`World`] is a cluster in simulated time that takes one [`Step`] after another and checks every
//! grant. [`Storms`] draws the steps from a seed: crashes, restarts, lost epochs, pauses, drifting
//! clocks, partitions, broken links, replays and competing proposals. Then it heals everything and
//! demands that every waiter gets its lock.
//!
//! ```
//! use mutex_sim::faults::Storms;
//!
//! let totals = Storms::new(5, primary_site::Node::<8>::new).run(0..10)?;
//! assert!(totals.counts.grants > 0 && totals.counts.lost_holds > 0);
//! # Ok::<(), mutex_sim::faults::Failure>(())
//! ```

mod failure;
mod host;
mod judge;
mod network;
mod step;
mod storm;
mod weather;
mod world;

pub use failure::{Breach, Failure};
pub use step::{Link, Step};
pub use storm::{Storms, Totals};
pub use world::{Counts, Setup, World};
