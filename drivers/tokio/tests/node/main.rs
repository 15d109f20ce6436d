//! `mutex-tokio` through its public interface.
//!
//! Whatever depends on timing runs on turmoil, in simulated time. Tests on real sockets and
//! processes assert only safety and eventual progress, so that a busy machine cannot fail them.

mod faults;
mod locking;
mod meeting;
#[cfg(unix)]
mod processes;
mod restarts;
mod runtimes;
mod storage;
mod strangers;
mod support;
mod tls;
