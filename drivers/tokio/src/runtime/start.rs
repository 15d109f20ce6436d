//! From settings to a running node.

use std::sync::Arc;

use mutex_cluster::{Boot, Cluster, Incarnation};
use mutex_core::{NodeId, Protocol};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tracing::{Instrument, info};

use super::driver::Driver;
use super::executor::Executor;
use super::recovery::{Recovered, random, recover};
use super::traffic::Traffic;
use super::{Linked, Network, Running};
use crate::config::{Config, Settings};
use crate::connections::{Connections, Links, Setup};
use crate::error::{ConfigError, Error};
use crate::member::{Member, read_clock};
use crate::platform::{Listener, Platform};

/// A node that has its folder and its roster, and lacks an algorithm.
pub(crate) struct Starting {
    settings: Settings,
    executor: Executor,
    traffic: Traffic,
    recovered: Recovered,
}

impl Starting {
    pub async fn new(config: Config) -> Result<Self, Error> {
        let settings = config.check()?;
        let name =
            if settings.joins { "joined".to_owned() } else { settings.cluster.id.to_string() };
        let (executor, traffic) =
            Executor::for_platform(&*settings.platform, format!("mutex-node-{name}")).await?;
        let recovered = executor.run(recover(settings.clone())).await?;
        Ok(Self { settings, executor, traffic, recovered })
    }

    pub async fn run<P>(
        self,
        algorithm: impl FnMut(NodeId, u16) -> Result<P, mutex_core::ConfigError>,
    ) -> Result<Arc<Running>, Error>
    where
        P: Protocol<Message: Serialize + DeserializeOwned + Send> + Send + 'static,
    {
        let Self { settings, executor, traffic, recovered } = self;
        let configured = settings.first_roster();
        let Settings { cluster: config, cluster_name, listen, transport, platform, .. } = settings;
        let Recovered { store, record, stored } = recovered;
        let (id, lease, limits) = (record.node, config.lease, config.limits);
        let incarnation = Incarnation(random());
        let boot = Boot { now: read_clock(&*platform), incarnation, stored };
        let config = mutex_cluster::Config { id, ..config };
        let mut cluster = Cluster::with_roster(config, boot, record.roster.clone(), algorithm)
            .map_err(ConfigError::Cluster)?;
        cluster.set_configured_roster(configured.as_ref()).map_err(ConfigError::Cluster)?;
        let listener = executor.run(open_port(platform.clone(), listen.clone())).await?;

        let span = tracing::info_span!("mutex", node = id.0);
        info!(parent: &span, address = listen, ?lease, epoch = stored.map(|epoch| epoch.0), "started");
        let member = Arc::new(Member::new(cluster, platform.clone(), span.clone()));
        let since = record.roster.seat(id).map_or(0, |seat| seat.since);
        let (greeter, host) = (member.clone(), member.clone());
        let setup = Setup {
            cluster_name,
            id,
            since,
            incarnation,
            greeter,
            host,
            lease,
            limits,
            transport,
            platform,
        };
        let links = Links::new(Some(id), &limits, member.clone());
        links.set_roster(&record.roster);
        let connections = Connections::new(setup, links.clone());
        let (running, ended) = watch::channel(());
        let node = Arc::new(Linked { member: member.clone(), links });
        let network = Network::Peers(node.clone(), connections.clone());
        let drive = async move {
            Driver::new(node, store, record, running).run(connections, listener, traffic).await
        };
        executor.spawn(drive.instrument(span));
        Ok(Arc::new(Running { member, network, executor, lease, ended }))
    }
}

async fn open_port(
    platform: Arc<dyn Platform>,
    address: String,
) -> Result<Box<dyn Listener>, Error> {
    let listener = platform.listen(address.trim()).await;
    listener.map_err(|error| Error::Listen { address, error: error.into() })
}
