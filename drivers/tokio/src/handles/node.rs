//! A member of the cluster: starting it, looking at it and stopping it.

use std::fmt;
use std::ops::Deref;

use mutex_cluster::{Roster, RosterChange};
use mutex_core::{NodeId, Protocol};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Locks, Status};
use crate::algorithm::DefaultAlgorithm;
use crate::config::Config;
use crate::connections::Address;
use crate::error::Error;
use crate::runtime::{Running, Starting};

/// This process's member of the cluster. It has every method of [`Locks`]. Clones are cheap and
/// share it.
///
/// Dropping the last clone stops the node as [`shutdown`](Self::shutdown) does, without waiting.
/// Guards do not keep it running.
#[derive(Clone)]
pub struct Node(Locks);

impl Node {
    /// Starts a node with the default algorithm, the homing token.
    ///
    /// The node has a thread of its own, so it keeps its locks and serves its peers even if the
    /// current runtime is blocked, or ends.
    ///
    /// It returns without waiting for peers, which may start in any order. The node is
    /// [`ready`](Locks::ready) a little over one lease later at best; locks asked for sooner wait.
    ///
    /// # Errors
    ///
    /// [`Error::Config`], [`Error::Storage`], [`Error::Listen`] or [`Error::Thread`].
    pub async fn start(config: Config) -> Result<Self, Error> {
        Self::start_with(config, DefaultAlgorithm::new).await
    }

    /// [`start`](Self::start) with any algorithm, given as its constructor from an id and a cluster
    /// size. Each view numbers its members afresh, so the constructor must accept every size from a
    /// majority to the whole roster. An encoded message may take up to 56 KiB.
    ///
    /// ```no_run
    /// # async fn example(config: mutex_tokio::Config) -> Result<(), mutex_tokio::Error> {
    /// let node = mutex_tokio::Node::start_with(config, raymond::Node::<32>::new).await?;
    /// # Ok(()) }
    /// ```
    pub async fn start_with<P>(
        config: Config,
        algorithm: impl FnMut(NodeId, u16) -> Result<P, mutex_core::ConfigError>,
    ) -> Result<Self, Error>
    where
        P: Protocol<Message: Serialize + DeserializeOwned + Send> + Send + 'static,
    {
        Ok(Self(Locks::new(Starting::new(config).await?.run(algorithm).await?)))
    }

    /// [`start`](Self::start), for a thread that has no runtime. See [`Locks::block_on`].
    pub fn blocking_start(config: Config) -> Result<Self, Error> {
        pollster::block_on(Self::start(config))
    }

    /// A cluster of one, for tests. It is ready at once, and has no port or folder.
    ///
    /// It works under tokio's paused time, and never loses a hold by itself. To see how your code takes
    /// a loss, [`revoke`](Locks::revoke) the lock:
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), mutex_tokio::Error> {
    /// let node = mutex_tokio::Node::local();
    /// let guard = node.lock("reports/daily").await?;
    /// node.revoke("reports/daily").await?;
    /// assert!(!guard.is_held());
    /// # Ok(()) }
    /// ```
    pub fn local() -> Self {
        Self(Locks::new(Running::local()))
    }

    /// A handle for code that only takes locks.
    pub fn locks(&self) -> Locks {
        self.0.clone()
    }

    /// This node's position in the roster.
    pub fn id(&self) -> NodeId {
        self.running().id()
    }

    /// A snapshot of the node's view, peers, locks and counters.
    pub fn status(&self) -> Status {
        Status::of(self.running())
    }

    /// The latest roster that this node knows.
    ///
    /// # Errors
    ///
    /// Why the node has stopped.
    pub fn roster(&self) -> Result<Roster, Error> {
        self.running()
            .member()
            .with(|state| state.obstacle().map(|_| state.roster().cloned()))?
            .ok_or(Error::Stopped)
    }

    /// Adds the node at `host:port` to the roster, and returns the new roster. Start it with
    /// [`Config::join`]. It gets a vote once every member reaches it, so a wrong address costs nothing.
    ///
    /// It takes a little over a lease. No hold is lost, and grants pause as for any change of view.
    ///
    /// # Errors
    ///
    /// [`Error::RosterChange`] says why it is refused. After ten leases, [`Error::RosterUnchanged`].
    pub async fn add_member(&self, address: &str) -> Result<Roster, Error> {
        self.change_roster(RosterChange::Add, address).await
    }

    /// Removes the node at `host:port` from the roster, and returns the new roster. If that node is
    /// running, it loses its holds and [stops](Self::stopped).
    ///
    /// # Errors
    ///
    /// As for [`add_member`](Self::add_member). It is refused if no live majority would be left.
    pub async fn remove_member(&self, address: &str) -> Result<Roster, Error> {
        self.change_roster(RosterChange::Remove, address).await
    }

    async fn change_roster(
        &self,
        change: fn(String) -> RosterChange,
        address: &str,
    ) -> Result<Roster, Error> {
        let (node, change) = (self.running(), change(Address::parse(address)?.to_string()));
        node.member().change_roster(change, node.lease()).await
    }

    /// Waits until the node has stopped, and says why: [`Error::Removed`], for one.
    pub async fn stopped(&self) -> Error {
        self.running().member().until(|state| state.obstacle().err()).await
    }

    /// Stops the node for all its clones. On return the port and the state folder are free.
    ///
    /// Every waiter fails, and every guard reports its loss. Once the guards are dropped, or the
    /// [deadline](crate::Guard::deadline) that they had has passed, the node says goodbye, so that its peers
    /// need not wait out a lease. Drop the guards first to be done at once.
    pub async fn shutdown(&self) {
        self.running().stop();
        self.running().ended().await;
    }
}

impl Deref for Node {
    type Target = Locks;

    fn deref(&self) -> &Locks {
        &self.0
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node").field("id", &self.id()).finish_non_exhaustive()
    }
}
