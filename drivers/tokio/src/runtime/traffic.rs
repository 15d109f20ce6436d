//! The tasks that read and write messages. They run on the application's runtime, on the standby's,
//! or on both.
//!
//! A hand-off runs three tasks, each waking the next and making at most one system call: a link's
//! reader steps the cluster, the user's task works and asks again, and the flusher writes. The flusher
//! runs last, so all that has become due to a peer leaves in one write. A request with nothing else under
//! way is written by its own task.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::Linked;
use super::alarm::Alarm;
use super::standby::Standby;
use crate::connections::Flusher;

/// Where lock traffic is read and written.
pub(super) enum Traffic {
    /// On the driver's runtime, which is the application's.
    Here,
    /// On the application's runtime, if it has one, with the driver's standing by.
    Shared(Option<Handle>, Alarm),
}

impl Traffic {
    /// Call it on the driver's runtime.
    pub fn spawn(self, node: &Arc<Linked>, lease: Duration, tasks: &mut JoinSet<()>) {
        let node = node.clone();
        tasks.spawn(node.links.clone().retry_writes());
        match self {
            Self::Here => {
                tasks.spawn(async move { flush(&node, Flusher::Application, || false).await })
            }
            Self::Shared(application, alarm) => {
                tasks.spawn(Standby::new(alarm, lease).run(node, application))
            }
        };
    }
}

/// Flushes whenever there is work, until `is_done` says so after a flush.
pub(super) async fn flush(node: &Linked, flusher: Flusher, mut is_done: impl FnMut() -> bool) {
    poll_fn(|cx| {
        node.links.flush_and_await(Some((flusher, cx.waker())));
        if is_done() { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}
