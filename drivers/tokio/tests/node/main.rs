//! `mutex-tokio` through its public interface.
//!
//! Whatever depends on timing runs on turmoil, in simulated time. Tests on real sockets and
//! processes assert only safety and eventual progress, so that a busy machine cannot fail them.

mod applications;
mod certificates;
mod client_sockets;
mod clients;
mod faults;
mod formats;
mod kinds;
mod local;
mod locking;
mod meeting;
mod networks;
#[cfg(unix)]
mod processes;
mod restarts;
mod rosters;
mod runtimes;
mod storage;
mod strangers;
mod support;
mod tls;
mod two_clusters;
