//! The node's own thread, or the caller's runtime where a platform allows no threads.

use std::sync::Arc;
use std::{io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, Instrument, dispatcher};

use super::alarm::Alarm;
use super::standby::SOON;
use super::traffic::Traffic;
use crate::error::Error;
use crate::log;
use crate::platform::Platform;

#[derive(Clone)]
pub(super) struct Executor {
    handle: Handle,
    /// The thread ends when the last clone is dropped.
    _thread: Option<Arc<oneshot::Sender<()>>>,
}

impl Executor {
    pub fn current() -> Self {
        Self { handle: Handle::current(), _thread: None }
    }

    pub async fn for_platform(
        platform: &dyn Platform,
        name: String,
    ) -> Result<(Self, Traffic), Error> {
        if !platform.allows_threads() {
            log::allow_no_thread();
            return Ok((Self::current(), Traffic::Here));
        }
        let executor = Self::own_thread(name).await?;
        let alarm = async { Alarm::new(SOON).map_err(|error| Error::Thread(error.into())) };
        let alarm = executor.run(alarm).await?;
        Ok((executor, Traffic::Shared(Handle::try_current().ok(), alarm)))
    }

    pub async fn own_thread(name: String) -> Result<Self, Error> {
        let (started, has_started) = oneshot::channel::<io::Result<Handle>>();
        let (keep, kept) = oneshot::channel::<()>();
        // With none here, the thread must go on to see one that is installed for the whole process.
        let subscriber =
            Some(dispatcher::get_default(Dispatch::clone)).filter(|d| !d.is::<NoSubscriber>());
        let builder = thread::Builder::new().name(name.clone());
        let spawned = builder.spawn(move || {
            let _logging = subscriber.as_ref().map(dispatcher::set_default);
            match Builder::new_current_thread().enable_all().thread_name(name).build() {
                Ok(runtime) => {
                    let _ = started.send(Ok(runtime.handle().clone()));
                    let _ = runtime.block_on(kept);
                    // A name lookup cannot be cancelled, and is not worth waiting for.
                    runtime.shutdown_background();
                }
                Err(error) => drop(started.send(Err(error))),
            }
        });
        let failed = |error: io::Error| Error::Thread(error.into());
        spawned.map_err(failed)?;
        let handle = has_started.await.map_err(|_| Error::Panicked)?.map_err(failed)?;
        Ok(Self { handle, _thread: Some(Arc::new(keep)) })
    }

    /// Runs `work` there. Dropping the future cancels it.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Error>> + Send + 'static,
    ) -> Result<T, Error> {
        let mut task = JoinSet::new();
        task.spawn_on(work.in_current_span(), &self.handle);
        task.join_next().await.and_then(Result::ok).unwrap_or(Err(Error::Panicked))
    }

    /// Leaves `work` running there. The thread lasts at least as long.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        let keep = self.clone();
        self.handle.spawn(async move {
            let _keep = keep;
            work.await;
        });
    }

    /// Runs `future` on the calling thread, which needs no runtime of its own.
    pub fn lend_timers_to<T>(&self, future: impl Future<Output = T>) -> T {
        let _context = self.handle.enter();
        // Inside a task, tokio would put off a wake-up until that task yields. So each wait begins with
        // a second poll, which ends a yield, and nothing is rationed.
        let mut future = std::pin::pin!(tokio::task::unconstrained(future));
        pollster::block_on(std::future::poll_fn(|cx| match future.as_mut().poll(cx) {
            std::task::Poll::Pending => future.as_mut().poll(cx),
            ready => ready,
        }))
    }
}
