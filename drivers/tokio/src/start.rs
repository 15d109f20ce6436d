//! From settings to a running node.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mutex_cluster::{Boot, Epoch, Incarnation, StartError, Terms};
use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tracing::info;

use crate::driver::Driver;
use crate::effects::Effects;
use crate::engine::Engine;
use crate::handshake::Hello;
use crate::shared::Shared;
use crate::state::{State, read_clock};
use crate::store::{Owner, Store};
use crate::writer::{Writers, max_backlog};
use crate::{Config, ConfigError, Error, StorageError};

/// A node that was just dropped or killed may need a moment to let go of its folder.
const FOLDER_RETRIES: (u32, Duration) = (40, Duration::from_millis(50));

pub(crate) async fn start(
    config: Config,
    build: impl FnOnce(mutex_cluster::Config, Boot) -> Result<(Terms, Box<dyn Engine>), StartError>,
) -> Result<(Arc<Shared>, watch::Receiver<()>), Error> {
    let roster = config.addresses()?;
    let owner = config.owner(&roster);
    let store = Arc::new(open_folder(&config).await?);
    let stored = recover(&store, &owner, config.cluster.lease).await?;

    let Config { cluster, security, listen, platform, .. } = config;
    let (id, lease) = (cluster.id, cluster.lease);
    let incarnation = Incarnation(getrandom::u64().expect("the system has no random numbers"));
    let boot = Boot { now: read_clock(&*platform), incarnation, stored };
    let (terms, engine) = build(cluster, boot).map_err(ConfigError::Cluster)?;

    let address = listen.unwrap_or_else(|| roster[id.index()].to_string());
    let listener = match platform.listen(address.trim()).await {
        Ok(listener) => listener,
        Err(error) => return Err(Error::Listen { address, error: Arc::new(error) }),
    };

    let span = tracing::info_span!("mutex", node = id.0);
    info!(parent: &span, address, ?security, ?lease, epoch = stored.map(|epoch| epoch.0), "started");
    let effects = Effects::new(roster.len(), span.clone());
    let shared = Arc::new(Shared {
        hello: Hello { cluster: owner.cluster.clone(), terms, id, incarnation },
        state: Mutex::new(State::new(engine, effects, platform.clone())),
        writers: Mutex::new(Writers::new(roster.len(), max_backlog(&cluster.limits))),
        dropping: AtomicBool::new(false),
        changed: Notify::new(),
        wake_driver: Notify::new(),
        roster,
        lease,
        security,
        platform,
        span,
    });
    Ok((shared.clone(), Driver::spawn(shared, listener, store, owner)))
}

async fn open_folder(config: &Config) -> Result<Store, Error> {
    let (mut retries, pause) = FOLDER_RETRIES;
    loop {
        let folder = config.folder.clone();
        match on_disk(move || Store::create(&folder)).await {
            Err(Error::Storage(StorageError::InUse { .. })) if retries > 0 => retries -= 1,
            opened => return opened,
        }
        sleep(pause).await;
    }
}

async fn recover(
    store: &Arc<Store>,
    owner: &Owner,
    lease: Duration,
) -> Result<Option<Epoch>, Error> {
    let (reader, expected) = (store.clone(), owner.clone());
    let Some(record) = on_disk(move || reader.load_own(&expected)).await? else { return Ok(None) };
    // The cluster sits out one lease so that the last run's acknowledgements expire. If that run had
    // a longer lease, they need longer.
    if record.lease > lease {
        info!(before = ?record.lease, now = ?lease, "waiting out the longer lease of the last run");
        sleep(record.lease - lease).await;
    }
    // Also finds a full or read-only disk now, rather than at the next change of view.
    let (writer, renewed) = (store.clone(), owner.record(lease, record.epoch));
    on_disk(move || writer.save(&renewed)).await?;
    Ok(Some(record.epoch))
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StorageError> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|_| Error::Stopped)??)
}
