//! Taking and holding one lock.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use mutex_cluster::{Name, Ticket};
use mutex_core::Fence;
use tokio::time::{Instant, timeout};

use crate::Error;
use crate::shared::Shared;
use crate::state::Outcome;

/// A request, waiting or granted. Dropping it ends it, which is what makes `lock` cancel-safe.
struct Claim {
    shared: Arc<Shared>,
    name: Name,
    ticket: Ticket,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shared.dropping.store(true, Relaxed);
        self.shared.with(|state| state.drop_ticket(self.name.clone(), self.ticket));
        self.shared.dropping.store(false, Relaxed);
    }
}

/// A hold on a lock, released on drop. It can be sent to other tasks and threads.
///
/// The release leaves when the dropping task next yields. If the task asks for the same lock before
/// that, both go as one message, and waiting nodes still have their turns first. Before a
/// long stretch without an `await`, use [`release`](Self::release).
///
/// Unlike a local mutex's, this hold can be **lost**: when the node has not heard from a majority
/// for a lease, or stops. No check can be sure to come in time, since a process can freeze just
/// after it, so send [`fence`](Self::fence) with each write and have the resource check it.
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    claim: Claim,
    fence: Fence,
}

impl Guard {
    pub(crate) async fn acquire(shared: &Arc<Shared>, name: &str) -> Result<Self, Error> {
        loop {
            let (name, ticket, outcome) = shared.with(|state| state.request(name))?;
            let claim = Claim { shared: shared.clone(), name, ticket };
            match outcome {
                Outcome::Granted(fence) => return Ok(Self { claim, fence }),
                Outcome::GrantedButYield => tokio::task::yield_now().await,
                Outcome::Queued => {}
            }
            let grant = poll_fn(|cx| shared.with(|state| state.poll_grant(ticket, cx.waker())));
            if let Some(fence) = grant.await? {
                return Ok(Self { claim, fence });
            }
        }
    }

    /// The lock's name.
    pub fn name(&self) -> &str {
        self.claim.name.as_str()
    }

    /// A number above that of every earlier hold of this lock, on any node. It fits an `i64`.
    pub fn fence(&self) -> Fence {
        self.fence
    }

    /// Whether the lock is still held. It reads the clock itself, so it is right straight after a
    /// freeze or a suspend, before the node's own tasks have run. Once false, it stays false.
    pub fn is_held(&self) -> bool {
        self.remaining().is_some()
    }

    /// Until when the hold is sure if the node hears nothing more, or `None` if it is lost.
    /// Heartbeats keep moving it on. Nobody else enters before then, unless this process shuts down
    /// or drops its node.
    ///
    /// It suits `tokio::time::timeout_at`. An `Instant` may stand still during a suspend, so ask
    /// again rather than keep it.
    pub fn deadline(&self) -> Option<Instant> {
        // Read first, so that a pause between the two readings makes the deadline earlier.
        let now = Instant::now();
        self.remaining().map(|remaining| now + remaining)
    }

    /// Ends when the hold is lost. Cancel-safe.
    pub async fn lost(&self) {
        let Claim { shared, ticket, .. } = &self.claim;
        // A timer of its own, in case the node's runtime is the thing that is stuck.
        while let Some(remaining) = self.remaining() {
            let told = shared.until(|state| state.remaining(*ticket).is_none().then_some(()));
            let _ = timeout(remaining, told).await;
        }
    }

    /// Runs `work` while the lock is held. The hold is checked before each step of `work`, which is
    /// dropped where it stands if the hold is lost.
    ///
    /// # Errors
    ///
    /// [`Error::Lost`], also if the hold was lost during the last step: `Ok` means that all of `work`
    /// ran under the lock.
    pub async fn protect<T>(&self, work: impl IntoFuture<Output = T>) -> Result<T, Error> {
        let (mut work, mut lost) = (pin!(work.into_future()), pin!(self.lost()));
        let finished = poll_fn(|cx| {
            if !self.is_held() {
                return Poll::Ready(None);
            }
            match work.as_mut().poll(cx) {
                Poll::Ready(output) => Poll::Ready(self.is_held().then_some(output)),
                Poll::Pending => lost.as_mut().poll(cx).map(|()| None),
            }
        });
        finished.await.ok_or_else(|| Error::Lost { name: self.name().to_owned() })
    }

    /// Releases the lock and writes to the next holder from this thread, where a drop leaves that to
    /// the runtime. It never waits for the network.
    pub fn release(self) {
        let shared = self.claim.shared.clone();
        drop(self);
        shared.flush_now(|_| {});
    }

    fn remaining(&self) -> Option<Duration> {
        self.claim.shared.with(|state| state.remaining(self.claim.ticket))
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard").field("name", &self.name()).field("fence", &self.fence).finish()
    }
}
