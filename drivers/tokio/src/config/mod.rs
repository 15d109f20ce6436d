//! A node's settings.

mod client;
mod file;

use std::fmt;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::{Epoch, Limits, MAX_ROSTER, Roster};
use mutex_core::NodeId;

pub use self::client::ClientConfig;
pub(crate) use self::client::ClientSettings;
use crate::connections::{Address, Dialer, Security, Transport};
use crate::error::{ConfigError, Error, LEASES, StorageError};
use crate::platform::{Platform, System};
use crate::storage::{Record, Store};

/// What a [`Node`](crate::Node) starts from. It is checked when it is used.
///
/// It can be read with serde. The keys are named after the arguments of [`new`](Self::new) and the
/// other methods, and an unknown key is an error:
///
/// ```
/// let config: mutex_tokio::Config = toml::from_str(r#"
///     id = 0
///     roster = ["a.internal:7400", "b.internal:7400", "c.internal:7400"]
///     state_folder = "/var/lib/reports/lock"
///     security = "insecure_plaintext"
///     lease = "3s"
///     listen = "0.0.0.0:7400"
///     cluster_name = "reports"
///     limits = { locks = 100_000 }
/// "#)?;
/// # Ok::<(), toml::de::Error>(())
/// ```
///
/// A node that [joins](Self::join) has `join = "d.internal:7400"` in place of `id`.
/// For TLS, write `security.mutual_tls = { authority = "…", certificate = "…", key = "…" }`.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "file::File")]
pub struct Config {
    cluster: mutex_cluster::Config,
    name: String,
    roster: Vec<String>,
    /// This node's address, if `roster` is only whom to ask.
    joins_as: Option<String>,
    folder: PathBuf,
    security: Security,
    listen: Option<String>,
    platform: Arc<dyn Platform>,
}

impl Config {
    /// The leases that a node accepts.
    pub const LEASES: RangeInclusive<Duration> = LEASES;

    /// Settings for the node at position `id` of `roster`.
    ///
    /// The roster lists the cluster's first nodes as `host:port`, in the same order and words everywhere.
    /// Leave it as it is when nodes are added or removed: the roster in the state folder outranks it.
    /// If the cluster is to more than double, see [`join`](Self::join).
    ///
    /// The state folder is created if need be. It belongs to this node alone and should outlast restarts.
    pub fn new(
        id: NodeId,
        roster: impl IntoIterator<Item: ToString>,
        state_folder: impl Into<PathBuf>,
        security: Security,
    ) -> Self {
        let roster: Vec<_> = roster.into_iter().map(|entry| entry.to_string()).collect();
        Self {
            cluster: mutex_cluster::Config::new(id, roster.len().try_into().unwrap_or(u16::MAX)),
            name: String::new(),
            roster,
            joins_as: None,
            folder: state_folder.into(),
            security,
            listen: None,
            platform: Arc::new(System::default()),
        }
    }

    /// Settings for a node that was [added](crate::Node::add_member) to a running cluster at `address`.
    ///
    /// While its state folder is empty, it asks the `members` for the roster and its id when it starts.
    /// The same settings serve for every later start.
    ///
    /// A node of the first roster can change to these settings at any restart. One must have, before the
    /// nodes that were added can be a majority by themselves: until then such a change is refused.
    pub fn join(
        address: impl ToString,
        members: impl IntoIterator<Item: ToString>,
        state_folder: impl Into<PathBuf>,
        security: Security,
    ) -> Self {
        Self {
            joins_as: Some(address.to_string()),
            ..Self::new(NodeId(0), members, state_folder, security)
        }
    }

    /// How long a node may be silent before others take over its locks: 3 s unless set. It must be
    /// the same on every node.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.cluster.lease = lease;
        self
    }

    /// Listens on this address, such as `0.0.0.0:7400`, in place of the node's own roster entry.
    #[must_use]
    pub fn listen(mut self, address: impl ToString) -> Self {
        self.listen = Some(address.to_string());
        self
    }

    /// Keeps apart clusters whose rosters read the same, such as staging and production.
    #[must_use]
    pub fn cluster_name(mut self, name: impl Into<String>) -> Self {
        self.name = name.into();
        self
    }

    /// Changes the most locks and waiters that a node takes on, and its memory for idle locks.
    /// `Limits::locks` must be the same on every node.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.cluster.limits = limits;
        self
    }

    /// Replaces TCP and the system's clock.
    #[must_use]
    pub fn platform(mut self, platform: impl Platform) -> Self {
        self.platform = Arc::new(platform);
        self
    }

    /// Stores a first epoch, so that this node need not hear from the whole roster to take part.
    /// Blocks on the disk, and fails if the folder has an epoch already.
    ///
    /// Give [`Epoch::ZERO`], once and by hand. Fences then rest on the nodes' wall clocks to be above any
    /// that an earlier cluster gave. Never use it to change the roster: see
    /// [`Node::add_member`](crate::Node::add_member).
    pub fn initialise(&self, epoch: Epoch) -> Result<(), Error> {
        let settings = self.check()?;
        let roster = settings.first_roster().ok_or(ConfigError::InitialiseJoiner)?;
        let store = Store::create(&self.folder)?;
        if store.load()?.is_some() {
            return Err(StorageError::Initialised { path: store.path() }.into());
        }
        Ok(store
            .save(&Record { epoch, ..settings.record(self.cluster.id, roster) }, &*self.platform)?)
    }

    pub(crate) fn check(&self) -> Result<Settings, ConfigError> {
        let size = mutex_core::ConfigError::check_size(self.roster.len(), MAX_ROSTER.into())?;
        mutex_core::ConfigError::check_member(self.cluster.id, size)?;
        if !Self::LEASES.contains(&self.cluster.lease) {
            return Err(ConfigError::Lease(self.cluster.lease));
        }
        if self.name.len() > u8::MAX.into() {
            return Err(ConfigError::ClusterName(self.name.len()));
        }
        let mut addresses = Vec::new();
        for entry in &self.roster {
            let address = Address::parse(entry)?;
            if addresses.contains(&address) {
                return Err(ConfigError::RepeatedAddress(address.to_string()));
            }
            addresses.push(address);
        }
        let own = match &self.joins_as {
            Some(address) => Address::parse(address)?,
            None => addresses[self.cluster.id.index()].clone(),
        };
        Ok(Settings {
            cluster: self.cluster,
            cluster_name: self.name.clone(),
            joins: self.joins_as.is_some(),
            folder: self.folder.clone(),
            listen: self.listen.clone().unwrap_or_else(|| own.to_string()),
            transport: self.security.transport(Some(&own), &self.platform)?,
            platform: self.platform.clone(),
            addresses,
            own,
        })
    }
}

/// A [`Config`] that has passed its checks.
#[derive(Clone)]
pub(crate) struct Settings {
    pub cluster: mutex_cluster::Config,
    pub cluster_name: String,
    pub own: Address,
    /// The first roster, or whom to ask if this node `joins`.
    pub addresses: Vec<Address>,
    pub joins: bool,
    pub folder: PathBuf,
    pub listen: String,
    pub transport: Arc<dyn Transport>,
    pub platform: Arc<dyn Platform>,
}

impl Settings {
    pub fn first_roster(&self) -> Option<Roster> {
        (!self.joins).then(|| Roster::new(self.addresses.iter().map(Address::as_str)))
    }

    /// That of a node which has promised nothing.
    pub fn record(&self, node: NodeId, roster: Roster) -> Record {
        let (cluster_name, lease) = (self.cluster_name.clone(), self.cluster.lease);
        Record { cluster_name, node, lease, epoch: Epoch::ZERO, roster }
    }

    pub fn dialer(&self) -> Dialer {
        let (transport, platform) = (self.transport.clone(), self.platform.clone());
        Dialer { cluster_name: self.cluster_name.clone(), transport, platform }
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("cluster", &self.cluster)
            .field("name", &self.name)
            .field("roster", &self.roster)
            .field("join", &self.joins_as)
            .field("state_folder", &self.folder)
            .field("security", &self.security)
            .field("listen", &self.listen)
            .finish_non_exhaustive()
    }
}

/// The epoch in a stopped node's state folder, if it ever stored one. Blocks on the disk.
pub fn stored_epoch(state_folder: impl AsRef<Path>) -> Result<Option<Epoch>, StorageError> {
    Ok(Store::open(state_folder.as_ref())?.load()?.map(|record| record.epoch))
}
