//! Finds a starting node's epoch and roster: in its folder, in its settings, or with a member.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use mutex_cluster::{Epoch, Members, Roster};
use tokio::time::{Instant, sleep};
use tracing::{info, warn};

use crate::config::{Config, Settings};
use crate::connections::Address;
use crate::error::{Error, PeerError, StorageError};
use crate::storage::{Record, Store};

/// A node that was just dropped or killed may need a moment to let go of its folder.
const FOLDER_RETRIES: (u32, Duration) = (40, Duration::from_millis(50));
/// A node that joins may be started just as it is being added.
const JOIN_LEASES: u32 = 4;

pub(super) struct Recovered {
    pub store: Arc<Store>,
    pub record: Record,
    pub stored: Option<Epoch>,
}

pub(super) async fn recover(settings: Settings) -> Result<Recovered, Error> {
    let (store, record) = load(&settings).await?;
    let Some(record) = record else {
        let record = match settings.first_roster() {
            Some(roster) => settings.record(settings.cluster.id, roster),
            None => ask_for_roster(&settings).await?,
        };
        return Ok(Recovered { store, record, stored: None });
    };
    let is_unchanged = record.roster.generation() == 0 && !record.roster.is_changing();
    if is_unchanged
        && settings.first_roster().is_some_and(|first| !first.is_related_to(&record.roster))
    {
        let stored = Vec::from_iter(record.roster.seats().iter().map(|seat| seat.address()));
        warn!(?stored, "the roster in the settings is ignored: add or remove members to change it");
    }
    // The cluster sits out one lease so that the last run's acknowledgements expire. If that run had
    // a longer lease, they need longer.
    let lease = settings.cluster.lease;
    if record.lease > lease {
        info!(before = ?record.lease, now = ?lease, "waiting out the longer lease of the last run");
        sleep(record.lease - lease).await;
    }
    // Also finds a full or read-only disk now, rather than at the next change of view.
    let record = Record { lease, ..record };
    save(&store, &record, &settings).await?;
    Ok(Recovered { store, stored: Some(record.epoch), record })
}

async fn ask_for_roster(settings: &Settings) -> Result<Record, Error> {
    let (dialer, lease, address) =
        (settings.dialer(), settings.cluster.lease, settings.own.as_str());
    let deadline = Instant::now() + lease * JOIN_LEASES;
    loop {
        let members = settings.addresses.iter().filter(|&member| *member != settings.own);
        let answers = join_all(members.map(|member| dialer.inquire(member))).await;
        let rosters = answers.iter().flatten().filter_map(|greeting| greeting.roster());
        let latest = rosters.max_by_key(|roster| roster.generation());
        if let Some((seat, roster)) =
            latest.and_then(|roster| Some((roster.find(address)?, roster)))
        {
            return Ok(settings.record(seat.id, roster.clone()));
        }
        if Instant::now() >= deadline {
            let problem =
                answers.iter().find_map(|answer| answer.clone().err()).filter(|_| latest.is_none());
            return Err(Error::Join { address: address.to_owned(), problem });
        }
        sleep(lease / 4).await;
    }
}

impl Config {
    /// Makes this stopped node a cluster of its own, after a majority of its roster is lost for good.
    /// Start it with the same settings, then [add](crate::Node::add_member) the other nodes, each with
    /// an empty folder. Fences carry on upward.
    ///
    /// Make sure that the lost nodes are not merely cut off, or they go on granting locks. It asks those in
    /// this node's stored roster and in these settings, so choose the survivor that ran last.
    ///
    /// # Errors
    ///
    /// [`Error::Rebuild`] if the folder is empty, a node that answers can grant locks or cannot be
    /// asked, or enough answer to make a majority with this one. [`Error::Config`] or [`Error::Storage`]
    /// as for a start.
    pub async fn rebuild(&self) -> Result<Roster, Error> {
        let settings = self.check()?;
        let refuse = |why: &str| Error::Rebuild(why.to_owned());
        let is_empty = || refuse(&format!("{:?} has no stored roster", settings.folder));
        let folder = settings.folder.clone();
        if !on_disk(move || Store::has_record(&folder)).await? {
            return Err(is_empty());
        }
        let (store, record) = load(&settings).await?;
        let record = record.ok_or_else(is_empty)?;
        let dialer = settings.dialer();
        let ask = async |address| Some(dialer.inquire(&Address::parse(address).ok()?).await);
        let others =
            Vec::from_iter(record.roster.seats().iter().filter(|seat| seat.id != record.node));
        let answers = join_all(others.iter().map(|seat| ask(seat.address()))).await;

        // The stored roster may be long out of date, and the settings may name later members.
        let unknown = |address: &&Address| record.roster.find(address.as_str()).is_none();
        let inquire = async |address| (address, dialer.inquire(address).await);
        for (address, answer) in
            join_all(settings.addresses.iter().filter(unknown).map(inquire)).await
        {
            if answer.is_ok_and(|greeting| greeting.is_running()) {
                return Err(refuse(&format!("the node at {address} can grant locks")));
            }
        }

        let (mut alive, mut epoch) = (Members::NONE.with(record.node), record.epoch);
        for (seat, answer) in others.iter().zip(&answers) {
            let greeting = match answer {
                Some(Ok(greeting)) => greeting,
                None | Some(Err(PeerError::Io(_) | PeerError::Silent(_))) => continue,
                // With the wrong certificate, a working cluster would otherwise pass for a lost one.
                Some(Err(problem)) => {
                    let address = seat.address();
                    return Err(refuse(&format!(
                        "something runs at {address}, and may be granting locks: {problem}"
                    )));
                }
            };
            if greeting.is_running() {
                return Err(refuse(&format!("the node at {} can grant locks", seat.address())));
            }
            (alive, epoch) = (alive.with(seat.id), epoch.max(greeting.epoch()));
        }
        if record.roster.has_majority(alive) {
            return Err(refuse(&format!("nodes {alive} are a majority, so just start this one")));
        }
        let roster =
            record.roster.rebuilt(record.node, random()).expect("`load` has found its seat");
        save(&store, &Record { epoch, roster: roster.clone(), ..record }, &settings).await?;
        Ok(roster)
    }
}

pub(super) fn random() -> u64 {
    getrandom::u64().expect("the system has no random numbers")
}

async fn load(settings: &Settings) -> Result<(Arc<Store>, Option<Record>), Error> {
    let store = Arc::new(open_folder(settings.folder.clone()).await?);
    let (reader, name, own) = (store.clone(), settings.cluster_name.clone(), settings.own.clone());
    Ok((store, on_disk(move || reader.load_own(&name, own.as_str())).await?))
}

async fn save(store: &Arc<Store>, record: &Record, settings: &Settings) -> Result<(), Error> {
    let (store, record, platform) = (store.clone(), record.clone(), settings.platform.clone());
    on_disk(move || store.save(&record, &*platform)).await
}

async fn open_folder(folder: PathBuf) -> Result<Store, Error> {
    let (mut retries, pause) = FOLDER_RETRIES;
    loop {
        let folder = folder.clone();
        match on_disk(move || Store::create(&folder)).await {
            Err(Error::Storage(StorageError::InUse { .. })) if retries > 0 => retries -= 1,
            opened => return opened,
        }
        sleep(pause).await;
    }
}

async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StorageError> + Send + 'static,
) -> Result<T, Error> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(|_| Error::Stopped)??)
}
