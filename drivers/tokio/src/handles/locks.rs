//! Every way to take a lock, or to ask who has it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::{Holder, Label, Mode, Name, Refusal, Request};
use mutex_core::Fence;
use tokio::time::{Instant, timeout};

use super::claim::Claim;
use super::{Guard, Guards, Semaphore, Watch};
use crate::error::Error;
use crate::member::{Answer, Question, State};
use crate::runtime::Running;

/// The cluster's locks. A [`Node`](crate::Node) and a [`Client`](crate::Client) dereference to this, so
/// a function that only takes locks can ask for `&Locks`, or keep one.
///
/// Clones are cheap. The node stops when the last handle to it is dropped.
#[derive(Clone)]
pub struct Locks {
    owner: Arc<Owner>,
    label: Label,
    patience: Option<Duration>,
}

struct Owner(Arc<Running>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Locks {
    pub(super) fn new(running: Arc<Running>) -> Self {
        let label = format!("{}:{}", gethostname::gethostname().display(), std::process::id());
        Self {
            owner: Arc::new(Owner(running)),
            label: Label::new(&label).unwrap_or_default(),
            patience: None,
        }
    }

    pub(super) fn running(&self) -> &Arc<Running> {
        &self.owner.0
    }

    /// A handle whose holds have this label, which [`holders`](Self::holders) shows on every node. The
    /// default is `host:pid`. Keep the handle, or use it for one request.
    ///
    /// # Errors
    ///
    /// [`Error::Label`] above 1,024 bytes.
    pub fn with_label(&self, label: &str) -> Result<Self, Error> {
        Ok(Self { label: Label::new(label)?, ..self.clone() })
    }

    /// A handle whose tries, [`holders`](Self::holders) and [`revoke`](Self::revoke) wait this long for
    /// the cluster to answer. The default is two leases and a second, which rides out a change of view.
    #[must_use]
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience: Some(patience), ..self.clone() }
    }

    /// Waits up to `patience` until locks can be granted here.
    ///
    /// # Errors
    ///
    /// [`Error::NotReady`] says what the node is waiting for, which peers are missing, and why.
    pub async fn ready(&self, patience: Duration) -> Result<(), Error> {
        let settled = |state: &mut State| {
            state.obstacle().map(|obstacle| obstacle.is_none().then_some(())).transpose()
        };
        let settled = timeout(patience, self.running().member().until(settled)).await;
        settled.unwrap_or_else(|_| self.running().readiness())
    }

    /// Waits for the lock called `name`: any text of 1 to 1,024 bytes.
    ///
    /// Tasks on this node get it in the order they asked, and other nodes keep their turns. It is
    /// not re-entrant. It waits through failures for as long as it takes, while the node logs what is
    /// missing. Dropping the future, at any point, gives up the request.
    ///
    /// # Errors
    ///
    /// [`Error::Name`], [`Error::Limit`], [`Error::Refused`] if the name is held as a semaphore, or
    /// the reason why the node has stopped.
    pub async fn lock(&self, name: &str) -> Result<Guard, Error> {
        self.take(name, Mode::Exclusive).await
    }

    /// Takes the lock if it is free. It waits for the network, but never for a holder.
    ///
    /// `None` means that someone held or awaited the lock at some moment during the call. Of several
    /// simultaneous tries at a free lock, exactly one wins.
    ///
    /// # Errors
    ///
    /// Those of [`lock`](Self::lock). If the cluster gives no answer [in time](Self::with_patience),
    /// [`Error::NotReady`] or [`Error::NoAnswer`]. If the holder is a client that stays silent for a
    /// fifth of a lease, [`Error::Refused`]: it may have released the lock.
    pub async fn try_lock(&self, name: &str) -> Result<Option<Guard>, Error> {
        self.try_take(name, Mode::Exclusive).await
    }

    /// [`lock`](Self::lock), waiting no longer than `patience` for a holder.
    ///
    /// A free lock is taken even if `patience` is shorter than a round trip. For that, a ready node
    /// gives the network up to a tenth of a lease.
    ///
    /// # Errors
    ///
    /// Also [`Error::Timeout`] if the lock stayed busy, or [`Error::NotReady`] if the node could
    /// grant none.
    pub async fn lock_timeout(&self, name: &str, patience: Duration) -> Result<Guard, Error> {
        self.take_within(name, Mode::Exclusive, patience).await
    }

    /// Waits for a shared hold, which excludes [`lock`](Self::lock) of the same name but no other shared
    /// hold. Readers and writers are served in order of arrival.
    ///
    /// A task that asks again while it has a shared hold can wait for ever, behind a writer.
    pub async fn lock_shared(&self, name: &str) -> Result<Guard, Error> {
        self.take(name, Mode::Shared).await
    }

    /// [`lock_shared`](Self::lock_shared), in the manner of [`try_lock`](Self::try_lock).
    pub async fn try_lock_shared(&self, name: &str) -> Result<Option<Guard>, Error> {
        self.try_take(name, Mode::Shared).await
    }

    /// [`lock_shared`](Self::lock_shared), in the manner of [`lock_timeout`](Self::lock_timeout).
    pub async fn lock_shared_timeout(
        &self,
        name: &str,
        patience: Duration,
    ) -> Result<Guard, Error> {
        self.take_within(name, Mode::Shared, patience).await
    }

    /// The semaphore called `name`, with `limit` permits. While any are held, a caller with another
    /// limit, or one who asks for the name as a lock, gets [`Error::Refused`].
    pub fn semaphore(&self, name: &str, limit: u32) -> Semaphore {
        Semaphore::new(self.clone(), name, limit)
    }

    /// Takes several locks, and returns their guards by name once all are held together.
    ///
    /// They are taken in sorted order, so calls cannot deadlock with each other however they list
    /// them. A name given twice is taken once. Cancel-safe.
    pub async fn lock_all(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Guards, Error> {
        let names: BTreeSet<Name> =
            names.into_iter().map(|name| Name::new(name.as_ref())).collect::<Result<_, _>>()?;
        loop {
            let mut guards = BTreeMap::new();
            for name in &names {
                guards.insert(name.as_str().to_owned(), self.lock(name.as_str()).await?);
            }
            let guards = Guards(guards);
            // An early one may have been lost during the wait for a later one.
            if guards.is_held() {
                return Ok(guards);
            }
        }
    }

    /// Takes a lock, runs `work` with its fence under [`Guard::protect`], and releases it.
    ///
    /// # Errors
    ///
    /// Those of [`lock`](Self::lock), and [`Error::Lost`] if `work` was cut short.
    pub async fn with_lock<F: IntoFuture>(
        &self,
        name: &str,
        work: impl FnOnce(Fence) -> F,
    ) -> Result<F::Output, Error> {
        let guard = self.lock(name).await?;
        guard.protect(work(guard.fence())).await
    }

    /// Who holds the lock, anywhere in the cluster, lowest fence first.
    ///
    /// Each hold in the list existed at some moment during the call, and none that lasted throughout is
    /// missing.
    ///
    /// # Errors
    ///
    /// Those of [`try_lock`](Self::try_lock).
    pub async fn holders(&self, name: &str) -> Result<Vec<Holder>, Error> {
        self.list(name, Question::Holders).await
    }

    /// Follows the lock's [`holders`](Self::holders).
    pub fn watch(&self, name: &str) -> Watch {
        Watch::new(self.clone(), name)
    }

    /// Ends the lock's present holds, wherever they are, and returns them.
    ///
    /// Each guard reports its loss. Nobody enters until it is dropped, or the deadline that it had has
    /// passed. That takes less than a lease, or two for a client. No other hold is affected. If a holder
    /// is a client that does not answer, the call returns only when its hold has run out.
    ///
    /// # Errors
    ///
    /// Those of [`try_lock`](Self::try_lock). After an error, some holds may have been revoked.
    /// [`Error::NotPermitted`] from a client without a member's certificate.
    pub async fn revoke(&self, name: &str) -> Result<Vec<Holder>, Error> {
        let revoked = self.list(name, Question::Revoke).await?;
        self.running().let_a_lease_pass_if_local();
        Ok(revoked)
    }
}

/// What every mode shares.
impl Locks {
    pub(super) fn take(
        &self,
        name: &str,
        mode: Mode,
    ) -> impl Future<Output = Result<Guard, Error>> {
        self.submit(name, mode, Request::new)
    }

    fn take_if_free(&self, name: &str, mode: Mode) -> impl Future<Output = Result<Guard, Error>> {
        self.submit(name, mode, |mode| Request::new(mode).without_waiting())
    }

    pub(super) async fn try_take(&self, name: &str, mode: Mode) -> Result<Option<Guard>, Error> {
        match self.patiently(name, self.take_if_free(name, mode)).await {
            Err(Error::Refused { why: Refusal::Busy, .. }) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub(super) async fn take_within(
        &self,
        name: &str,
        mode: Mode,
        patience: Duration,
    ) -> Result<Guard, Error> {
        let (began, round_trip) = (Instant::now(), self.running().lease() / 10);
        if patience < round_trip && self.running().readiness().is_ok() {
            match timeout(round_trip, self.take_if_free(name, mode)).await {
                Ok(Err(Error::Refused { why: Refusal::Busy | Refusal::Unconfirmed, .. }))
                | Err(_) => {}
                Ok(outcome) => return outcome,
            }
        }
        let left = patience.saturating_sub(began.elapsed());
        if !left.is_zero()
            && let Ok(outcome) = timeout(left, self.take(name, mode)).await
        {
            return outcome;
        }
        Name::new(name)?;
        self.running().readiness()?;
        Err(Error::Timeout { name: name.to_owned(), waited: patience })
    }

    async fn submit(
        &self,
        name: &str,
        mode: Mode,
        request: impl Fn(Mode) -> Request,
    ) -> Result<Guard, Error> {
        let question = || Question::Lock(request(mode).with_label(self.label.clone()));
        match Claim::answered(self.running(), name, question).await? {
            (claim, Answer::Granted(fence)) => Ok(Guard::new(claim, fence, mode)),
            (_, Answer::Refused(why)) => Err(Error::Refused { name: name.to_owned(), why: *why }),
            (_, Answer::Holders(_)) => unreachable!("a request is granted or refused"),
        }
    }

    async fn list(&self, name: &str, question: Question) -> Result<Vec<Holder>, Error> {
        match self
            .patiently(name, async {
                Ok(Claim::answered(self.running(), name, || question.clone()).await?)
            })
            .await?
        {
            (_, Answer::Holders(holders)) => Ok(*holders),
            (_, Answer::Refused(why)) if *why == Refusal::NotPermitted => Err(Error::NotPermitted),
            (_, Answer::Refused(why)) => Err(Error::Refused { name: name.to_owned(), why: *why }),
            (_, Answer::Granted(_)) => unreachable!("only a request is granted"),
        }
    }

    pub(super) fn patience(&self) -> Duration {
        self.patience.unwrap_or_else(|| self.running().lease() * 2 + Duration::from_secs(1))
    }

    async fn patiently<T>(
        &self,
        name: &str,
        call: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let waited = self.patience();
        timeout(waited, call).await.unwrap_or_else(|_| {
            self.running().readiness()?;
            Err(Error::NoAnswer { name: name.to_owned(), waited })
        })
    }
}

impl fmt::Debug for Locks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locks").field("label", &self.label).finish_non_exhaustive()
    }
}
