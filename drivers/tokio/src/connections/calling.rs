//! A client's side of its connections to members.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join_all, select_ok};
use mutex_cluster::{Mismatch, Roster, RosterChange};
use mutex_core::NodeId;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};
use tracing::{debug, warn};

use super::errands::{ChangeOutcome, Errand, Introduction, LockPart, Report};
use super::handshake::{Greetings, Opening, decode, receive};
use super::link::{self, Link};
use super::{Address, Dialer, Links};
use crate::error::{ConfigError, Error, PeerError, Unreachable};
use crate::log;

/// How long a silent address can delay a client's start, unless the first answer was slow as well.
const CROSS_CHECK: Duration = Duration::from_millis(500);

/// A member's answer to a call, with the connection.
pub(crate) struct Answered {
    pub introduction: Introduction,
    address: Address,
    took: Duration,
    greetings: Greetings,
}

impl Answered {
    async fn next<T: DeserializeOwned>(&mut self) -> Result<T, PeerError> {
        decode(&receive(&mut self.greetings).await?)
    }
}

/// Pauses between attempts, which grow, and differ from one client to the next.
pub(crate) struct Backoff {
    pause: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self { pause: Duration::from_millis(10), longest }
    }

    pub fn next(&mut self) -> Duration {
        let scatter = 128 + getrandom::u32().unwrap_or_default() % 128;
        let pause = self.pause.min(self.longest);
        self.pause = pause * 2;
        pause * scatter / 256
    }
}

impl Dialer {
    async fn call(&self, address: &Address, errand: Errand) -> Result<Answered, PeerError> {
        let answered = self.meet(address, errand).await?;
        answered.introduction.verdict.clone()?;
        Ok(answered)
    }

    async fn meet(&self, address: &Address, errand: Errand) -> Result<Answered, PeerError> {
        let began = Instant::now();
        let mut greetings = self.open(address, &Opening::Client(errand)).await?;
        let introduction: Introduction = decode(&receive(&mut greetings).await?)?;
        Mismatch::check("cluster name", &self.cluster_name, &introduction.cluster_name)?;
        Ok(Answered { introduction, address: address.clone(), took: began.elapsed(), greetings })
    }

    /// Calls every address, again and again, until one answers. Fails if they lead to two clusters.
    pub async fn find(&self, addresses: &[Address], patience: Duration) -> Result<Answered, Error> {
        let mut problems = vec![PeerError::Silent(patience); addresses.len()];
        let calls = addresses.iter().zip(&mut problems).map(|(address, problem)| {
            Box::pin(async move {
                let mut backoff = Backoff::up_to(Duration::from_secs(1));
                loop {
                    match self.call(address, Errand::Session).await {
                        Ok(answered) => return Ok::<_, ()>(answered),
                        Err(error) => *problem = error,
                    }
                    sleep(backoff.next()).await;
                }
            })
        });
        let found = timeout(patience, select_ok(calls)).await.ok().and_then(Result::ok);
        let found = found.map(|(answered, _)| answered);
        let found = found.ok_or_else(|| {
            let attempts = addresses.iter().map(Address::to_string).zip(problems).collect();
            Error::Unreachable(Box::new(Unreachable { attempts }))
        })?;
        Ok(self.cross_check(found, addresses).await?)
    }

    /// Asks each address that `first` does not vouch for which cluster it is in.
    async fn cross_check(
        &self,
        first: Answered,
        addresses: &[Address],
    ) -> Result<Answered, ConfigError> {
        let Introduction { id, roster, .. } = &first.introduction;
        // Only then are the roster's names known to mean here what they mean to the members.
        let is_at_its_seat = roster.find(first.address.as_str()).is_some_and(|seat| seat.id == *id);
        let is_vouched_for = |address: &Address| {
            *address == first.address || is_at_its_seat && roster.find(address.as_str()).is_some()
        };
        let patience = CROSS_CHECK.max(first.took * 4);
        let others = Vec::from_iter(addresses.iter().filter(|address| !is_vouched_for(address)));
        let calls = others
            .into_iter()
            .map(|address| timeout(patience, self.meet(address, Errand::Session)));
        let mut answers = join_all(calls).await.into_iter().flatten().flatten();
        match answers.find(|other| other.introduction.conflicts_with(&first.introduction)) {
            Some(other) => {
                Err(ConfigError::TwoClusters(first.address.to_string(), other.address.to_string()))
            }
            None => Ok(first),
        }
    }
}

/// Makes a client's links, and runs its errands.
pub(crate) struct Caller {
    pub dialer: Dialer,
    pub links: Arc<Links>,
    pub lease: Duration,
    /// The addresses that the user gave.
    pub given: Vec<Address>,
    /// That of the member which answered first. The client keeps to its cluster.
    pub first_roster: Roster,
}

impl Caller {
    /// Learns where the members are.
    pub fn learn_from(&self, Answered { introduction, address, .. }: &Answered) {
        if introduction.roster.is_related_to(&self.first_roster) {
            self.links.set_roster(&introduction.roster);
            self.links.table().set_alias(introduction.id, address);
        }
    }

    /// Tries the member's address in the roster, and any other at which it has answered.
    async fn call(&self, member: NodeId, errand: Errand) -> Result<Answered, PeerError> {
        let addresses = self.links.table().addresses(member);
        let calls = addresses.iter().map(|address| {
            Box::pin(async {
                let answered = self.dialer.call(address, errand.clone()).await?;
                if !answered.introduction.roster.is_related_to(&self.first_roster) {
                    return Err(PeerError::OtherCluster);
                }
                Mismatch::check("id at that address", &member.0, &answered.introduction.id.0)?;
                Ok(answered)
            })
        });
        if addresses.is_empty() {
            return Err(PeerError::Closed);
        }
        select_ok(calls).await.map(|(answered, _)| answered)
    }

    /// Ends when the roster has such a member.
    pub async fn until_known(&self, member: NodeId) {
        self.links.until(|table| table.seat(member).map(drop)).await;
    }

    pub async fn dial(&self, member: NodeId) -> Option<Answered> {
        let failure = match self.call(member, Errand::Session).await {
            Ok(answered) => return Some(answered),
            Err(problem) => problem,
        };
        if self.links.table().call_failed(member, &failure) {
            log::write(move || warn!(%member, problem = %failure, "cannot connect to member"));
        }
        None
    }

    /// Uses a connection as the link to its member, until it breaks or is `unwanted`.
    pub async fn keep(&self, answered: Answered, unwanted: impl Future<Output = ()>) {
        let (member, detach) = (answered.introduction.id, self.dialer.platform.allows_threads());
        let link = Link::new(answered.greetings, detach, link::BYTES_PER_TURN);
        let is_inserted = link.is_ok_and(|link| self.links.insert(member, link));
        let Some(link) = self.links.table().link(member).filter(|_| is_inserted) else { return };
        self.links.flush();
        let hang_up = async {
            unwanted.await;
            self.links.flush();
            link.close(PeerError::Closed);
            std::future::pending().await
        };
        // An idle client hears from its member once a lease, which is four such periods.
        let problem = tokio::select! {
            biased;
            problem = self.links.supervise(member, &link, self.lease / 4) => problem,
            never = hang_up => never,
        };
        log::write(move || debug!(%member, %problem, "member disconnected"));
    }

    pub async fn report_of(&self, member: NodeId) -> Result<(Report, Vec<LockPart>), PeerError> {
        // A member that is slower than this is left out of views.
        let patience = self.lease.clamp(Duration::from_secs(1), Duration::from_secs(5));
        let call = timeout(patience, self.call(member, Errand::Report));
        let mut answered = call.await.map_err(|_| PeerError::Silent(patience))??;
        let (report, mut parts) = (answered.next().await?, Vec::new());
        loop {
            let mut frame: Vec<LockPart> = answered.next().await?;
            if frame.is_empty() {
                return Ok((report, parts));
            }
            parts.append(&mut frame);
        }
    }

    pub async fn change_roster(
        &self,
        member: NodeId,
        change: RosterChange,
    ) -> Result<Roster, Error> {
        let errand =
            Errand::ChangeRoster { cluster_name: self.dialer.cluster_name.clone(), change };
        // At one address only, or the change would be asked for twice.
        let address = self.links.table().addresses(member).pop().ok_or(Error::Stopped)?;
        let mut answered = self.dialer.call(&address, errand).await.map_err(|problem| {
            Error::Unreachable(Box::new(Unreachable {
                attempts: vec![(address.to_string(), problem)],
            }))
        })?;
        let began = Instant::now();
        loop {
            return match answered.next().await {
                Ok(ChangeOutcome::Changed(roster)) => Ok(roster),
                Ok(ChangeOutcome::Refused(why)) => Err(Error::RosterChange(why)),
                Ok(ChangeOutcome::NotPermitted) => Err(Error::NotPermitted),
                Err(PeerError::Silent(_)) if began.elapsed() < self.lease * 12 => continue,
                Ok(ChangeOutcome::Unknown) | Err(_) => Err(Error::RosterUnchanged(began.elapsed())),
            };
        }
    }
}
