//! From settings to a running client, and the tasks that keep its links as it wants them.

use std::sync::Arc;
use std::time::Duration;

use mutex_cluster::{Blocked, Incarnation, Limits};
use mutex_core::NodeId;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, error, info};

use super::executor::Executor;
use super::recovery::random;
use super::traffic::Traffic;
use super::{Linked, Network, Running};
use crate::config::{ClientConfig, ClientSettings};
use crate::connections::{Answered, Backoff, Caller, Links, Receiver};
use crate::error::Error;
use crate::log;
use crate::member::{Member, State, read_clock};

pub(crate) async fn connect(config: ClientConfig) -> Result<(Arc<Running>, Arc<Caller>), Error> {
    let ClientSettings { addresses, dialer, patience } = config.check()?;
    let (executor, traffic) =
        Executor::for_platform(&*dialer.platform, "mutex-client".to_owned()).await?;
    let (dialer, given, first) = executor
        .run(async move {
            let first = dialer.find(&addresses, patience).await?;
            Ok((dialer, addresses, first))
        })
        .await?;

    let (span, lease) = (tracing::info_span!("mutex_client"), first.introduction.lease);
    info!(parent: &span, member = %first.introduction.id, ?lease, "connected");
    let client = mutex_cluster::Client::new(read_clock(&*dialer.platform), Incarnation(random()));
    let member = Arc::new(Member::of_client(client, dialer.platform.clone(), span.clone()));
    let links = Links::new(None, &Limits::default(), member.clone());
    let first_roster = first.introduction.roster.clone();
    let caller = Arc::new(Caller { dialer, links: links.clone(), lease, given, first_roster });
    caller.learn_from(&first);
    let linked = Arc::new(Linked { member: member.clone(), links });
    let (running, ended) = watch::channel(());
    let driver = Driver { linked: linked.clone(), caller: caller.clone(), _running: running };
    executor.spawn(driver.run(first, traffic).instrument(span));
    Ok((
        Arc::new(Running { member, network: Network::Members(linked), executor, lease, ended }),
        caller,
    ))
}

struct Driver {
    linked: Arc<Linked>,
    caller: Arc<Caller>,
    _running: watch::Sender<()>,
}

impl Driver {
    async fn run(self, first: Answered, traffic: Traffic) {
        let (Self { linked, caller, .. }, mut tasks) = (&self, JoinSet::new());
        traffic.spawn(linked, caller.lease, &mut tasks);
        let renewal = caller.dialer.transport.clone().renew();
        tasks.spawn(async { _ = renewal.await }.in_current_span());
        tasks.spawn(follow_roster(linked.clone(), caller.clone()).in_current_span());
        let (answering, mut first) = (first.introduction.id, Some(first));
        for id in linked.links.peers() {
            let first = first.take_if(|_| id == answering);
            tasks.spawn(
                keep_link(linked.member.clone(), caller.clone(), id, first).in_current_span(),
            );
        }
        let reason = loop {
            let due = match linked.member.with(State::tick) {
                Ok(due) => due,
                Err(reason) => break reason,
            };
            linked.links.flush();
            tokio::select! {
                biased;
                () = sleep(due.pause.min(caller.lease)) => {}
                () = linked.member.tick_is_due() => {}
                Some(Err(ended)) = tasks.join_next() => {
                    break if ended.is_panic() { Error::Panicked } else { Error::Stopped };
                }
            }
        };
        if !matches!(reason, Error::Stopped) {
            let reason = reason.clone();
            log::write(move || error!(%reason, "stopping"));
        }
        linked.say_farewell(reason).await;
        tasks.shutdown().await;
        log::flush().await;
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.linked.cut_off();
    }
}

/// Ends when the client's wish for a link to `id` is `wanted`. One that has stopped has no wishes.
async fn until_wanted(member: &Member, id: NodeId, wanted: bool) {
    member
        .until(|state| {
            state.client().filter(|client| client.wanted().contains(id) == wanted).map(drop)
        })
        .await;
}

async fn keep_link(
    member: Arc<Member>,
    caller: Arc<Caller>,
    id: NodeId,
    mut answered: Option<Answered>,
) {
    let new_backoff = || Backoff::up_to((caller.lease / 4).min(Duration::from_secs(1)));
    let mut backoff = new_backoff();
    if answered.is_none() {
        caller.until_known(id).await;
        // The member that answered first will most likely do.
        let is_served = member.until(|state| state.client()?.readiness().ok());
        let _ = timeout(caller.lease / 10, is_served).await;
    }
    loop {
        if answered.is_none() {
            caller.until_known(id).await;
            until_wanted(&member, id, true).await;
            answered = Box::pin(caller.dial(id)).await;
        }
        let began = Instant::now();
        match answered.take() {
            Some(answered) => {
                Box::pin(caller.keep(answered, until_wanted(&member, id, false))).await
            }
            None => member.set_linked(id, false),
        }
        if began.elapsed() > caller.lease / 10 {
            backoff = new_backoff();
        } else if timeout(backoff.next(), until_wanted(&member, id, false)).await.is_ok() {
            // The trouble is over, and the next need may be urgent.
            backoff = new_backoff();
        }
    }
}

/// Takes each roster that a member tells of. If no member answers, asks at the addresses that the user
/// gave: their names may lead to a roster that has changed altogether.
async fn follow_roster(linked: Arc<Linked>, caller: Arc<Caller>) {
    let (mut known, mut was_alone) = (None, false);
    loop {
        let news = linked.member.until(|state| {
            state.roster().filter(|&roster| Some(roster) != known.as_ref()).cloned()
        });
        let news = timeout(caller.lease, news).await;
        if let Ok(roster) = news {
            linked.links.set_roster(known.insert(roster));
            continue;
        }
        let is_alone = linked.member.with(|state| state.client().map(|client| client.readiness()))
            == Some(Err(Blocked::NoMember));
        if std::mem::replace(&mut was_alone, is_alone)
            && is_alone
            && let Ok(answered) = caller.dialer.find(&caller.given, caller.lease).await
        {
            caller.learn_from(&answered);
        }
    }
}
