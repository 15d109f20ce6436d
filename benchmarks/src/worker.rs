//! One client process. Every contender runs the same loops.

use std::io::{Write, stdin, stdout};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe;
use tokio::runtime::Builder;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::child;
use crate::clients::ours::Tls;
use crate::clients::{Client, Lock, ours, postgres, redis, ring};
use crate::contender::Contender;
use crate::history::Hold;
use crate::keeper::Site;
use crate::machine::{Nanos, now, processor_time};

/// One hold in this many gives up the core. Otherwise no other process would ever run during an
/// empty critical section, and a lock that excludes nobody would pass the check.
const HOLDS_PER_YIELD: usize = 1024;

/// Locks between readings of the clock, which would otherwise be a good part of a fast one.
const RELOCK_BATCH: u64 = 256;

#[derive(Clone, Serialize, Deserialize)]
pub struct Role {
    pub contender: Contender,
    pub id: u16,
    pub roster: Vec<SocketAddr>,
    pub tasks: usize,
    pub multi_thread: bool,
    pub tls: Option<Tls>,
    pub site: Site,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Order {
    /// Every task takes one random lock after another, and logs each hold. It takes at least one.
    Contend { locks: Lock, pace: Pace, until: Nanos },
    /// Take one lock again and again, and only count.
    Relock { until: Nanos },
    /// Take no lock.
    Rest { until: Nanos },
}

/// When a task asks for its next lock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Pace {
    AtOnce,
    /// Too late for the release and the request to leave together.
    AfterYield,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub holds: Vec<Hold>,
    pub relocks: u64,
    pub elapsed: Nanos,
    pub processor_time: Nanos,
}

pub fn main() -> Result<()> {
    let role: Role = child::first_order()?;
    let mut builder =
        if role.multi_thread { Builder::new_multi_thread() } else { Builder::new_current_thread() };
    let served = builder.enable_all().build()?.block_on(async {
        match role.contender {
            Contender::Postgres | Contender::PostgresCombined => {
                serve(postgres::connect(&role)).await
            }
            Contender::Redis => serve(redis::connect(&role)).await,
            Contender::Ring => serve(ring::connect(&role)).await,
            _ => serve(ours::connect(&role)).await,
        }
    });
    if let Err(error) = served {
        // A parent that has gone needs no answer.
        let _ = stdout().write_all(&child::answer::<()>(Err(&error)));
    }
    Ok(())
}

async fn serve<C: Client>(connect: impl Future<Output = Result<Vec<C>>>) -> Result<()> {
    let input = pipe::Receiver::from_owned_fd(stdin().as_fd().try_clone_to_owned()?)?;
    let mut orders = BufReader::new(input).lines();
    // Not a blocking write: while its answer waits to be read, a node must still serve its peers.
    let mut answers = pipe::Sender::from_owned_fd(stdout().as_fd().try_clone_to_owned()?)?;
    let mut clients = unless_dismissed(&mut orders, connect).await?;
    answers.write_all(&child::answer(Ok(&()))).await?;
    while let Some(order) = orders.next_line().await? {
        let work = carry_out(serde_json::from_str(&order)?, &mut clients);
        let outcome = unless_dismissed(&mut orders, work).await?;
        answers.write_all(&child::answer(Ok(&outcome))).await?;
    }
    Ok(())
}

async fn unless_dismissed<T>(
    orders: &mut Lines<BufReader<pipe::Receiver>>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        done = work => done,
        _ = orders.next_line() => bail!("it was dismissed"),
    }
}

async fn carry_out<C: Client>(order: Order, clients: &mut Vec<C>) -> Result<Outcome> {
    let (began, used) = (now(), processor_time());
    let mut tasks = JoinSet::new();
    for mut client in clients.drain(..) {
        tasks.spawn(async move {
            let mut part = Outcome::default();
            match order {
                Order::Contend { locks, pace, until } => {
                    part.holds = contend(&mut client, locks, pace, until).await?;
                }
                Order::Relock { until } => part.relocks = relock(&mut client, until).await?,
                Order::Rest { until } => {
                    sleep(Duration::from_nanos(until.saturating_sub(now()))).await;
                }
            }
            anyhow::Ok((client, part))
        });
    }
    let mut outcome = Outcome::default();
    while let Some(task) = tasks.join_next().await {
        let (client, part) = task??;
        clients.push(client);
        outcome.holds.extend(part.holds);
        outcome.relocks += part.relocks;
    }
    Ok(Outcome { elapsed: now() - began, processor_time: processor_time() - used, ..outcome })
}

async fn contend(
    client: &mut impl Client,
    locks: Lock,
    pace: Pace,
    until: Nanos,
) -> Result<Vec<Hold>> {
    let mut random = fastrand::Rng::new();
    let mut holds = Vec::new();
    let mut lock = random.u16(..locks);
    let mut asked = now();
    let mut fence = client.lock(lock).await?;
    loop {
        let entered = now();
        if random.usize(..HOLDS_PER_YIELD) == 0 {
            std::thread::yield_now();
        }
        let left = now();
        holds.push(Hold { lock, asked, entered, left, fence });
        if left >= until {
            client.unlock(lock).await?;
            return Ok(holds);
        }
        let next = random.u16(..locks);
        fence = match pace {
            Pace::AtOnce => client.swap(lock, next).await?,
            Pace::AfterYield => {
                client.unlock(lock).await?;
                tokio::task::yield_now().await;
                client.lock(next).await?
            }
        };
        (lock, asked) = (next, left);
    }
}

async fn relock(client: &mut impl Client, until: Nanos) -> Result<u64> {
    let mut relocks = 0;
    client.lock(0).await?;
    while relocks == 0 || now() < until {
        for _ in 0..RELOCK_BATCH {
            client.swap(0, 0).await?;
        }
        relocks += RELOCK_BATCH;
    }
    client.unlock(0).await?;
    Ok(relocks)
}
