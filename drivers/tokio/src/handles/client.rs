//! A client of the cluster: connecting it, its errands, and closing it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::{Roster, RosterChange};
use mutex_core::NodeId;

use super::{ClusterStatus, Locks};
use crate::config::ClientConfig;
use crate::connections::{Address, Caller};
use crate::error::Error;
use crate::runtime;

/// Takes locks through a cluster's members, without being one: it needs no id, port or disk. It has
/// every method of [`Locks`]. Clones are cheap and share it.
///
/// Its holds and waits outlive the crash of the member that it uses, and a rolling restart of them
/// all. If the client dies, its locks are free within two leases.
///
/// Dropping the last clone closes it as [`close`](Self::close) does, without waiting.
///
/// ```no_run
/// # async fn example(security: mutex_tokio::Security) -> Result<(), mutex_tokio::Error> {
/// use mutex_tokio::{Client, ClientConfig};
///
/// let client = Client::connect(ClientConfig::new(["a:7400", "b:7400"], security)).await?;
/// client.with_lock("migrations", |fence| async move { println!("migrating under {fence}") }).await?;
/// client.close().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client {
    locks: Locks,
    caller: Arc<Caller>,
}

impl Client {
    /// Connects, and returns once any member has answered, even one that is not [`ready`](Locks::ready).
    ///
    /// The client has a thread of its own, so it keeps its locks even if the current runtime is blocked.
    ///
    /// # Errors
    ///
    /// [`Error::Unreachable`] says what went wrong at each address. Also [`Error::Thread`], or
    /// [`Error::Config`], as when the addresses lead to two clusters.
    pub async fn connect(config: ClientConfig) -> Result<Self, Error> {
        let (running, caller) = runtime::connect(config).await?;
        Ok(Self { locks: Locks::new(running), caller })
    }

    /// [`connect`](Self::connect), for a thread that has no runtime. See [`Locks::block_on`].
    pub fn blocking_connect(config: ClientConfig) -> Result<Self, Error> {
        pollster::block_on(Self::connect(config))
    }

    /// A handle for code that only takes locks.
    pub fn locks(&self) -> Locks {
        self.locks.clone()
    }

    /// The members' lease.
    pub fn lease(&self) -> Duration {
        self.caller.lease
    }

    /// The member that this client uses at the moment.
    pub fn member(&self) -> Option<NodeId> {
        self.running().member().with(|state| state.client()?.member())
    }

    /// Asks every member how it is, and what is held and awaited there. Each answers for itself, so this
    /// works without a majority.
    pub async fn cluster_status(&self) -> ClusterStatus {
        ClusterStatus::gather(&self.caller).await
    }

    /// [`Node::add_member`](crate::Node::add_member), asked of the member in use.
    ///
    /// # Errors
    ///
    /// Also [`Error::NotPermitted`] without a member's certificate, [`Error::NotReady`] or
    /// [`Error::Unreachable`].
    pub async fn add_member(&self, address: &str) -> Result<Roster, Error> {
        self.change_roster(RosterChange::Add, address).await
    }

    /// [`Node::remove_member`](crate::Node::remove_member), in the manner of [`add_member`](Self::add_member).
    pub async fn remove_member(&self, address: &str) -> Result<Roster, Error> {
        self.change_roster(RosterChange::Remove, address).await
    }

    async fn change_roster(
        &self,
        change: fn(String) -> RosterChange,
        address: &str,
    ) -> Result<Roster, Error> {
        let change = change(Address::parse(address)?.to_string());
        loop {
            self.ready(self.patience()).await?;
            if let Some(member) = self.member() {
                return self.caller.change_roster(member, change).await;
            }
        }
    }

    /// Closes the client for all its clones. Await it before the process exits.
    ///
    /// Every waiter fails, and every guard reports its loss. Once the guards are dropped, or the
    /// [deadline](crate::Guard::deadline) that they had has passed, the client tells its member, and waits
    /// up to a second until that has freed the locks. Drop the guards first to be done at once.
    pub async fn close(&self) {
        self.running().stop();
        self.running().ended().await;
    }
}

impl Deref for Client {
    type Target = Locks;

    fn deref(&self) -> &Locks {
        &self.locks
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("member", &self.member()).finish_non_exhaustive()
    }
}
