//! One process of the service: it takes the lock, and counts for as long as it holds it.
//!
//! It reaches the store through its standard output and input, one JSON value to a line.

use std::path::PathBuf;
use std::time::Duration;
use std::{io, process, thread};

use anyhow::{Context, Result};
use mutex_tokio::{Config, Fence, Node, NodeId, Security};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{self, Receiver};

use crate::{LEASE, TIME_LIMIT};

#[derive(clap::Args)]
pub struct Arguments {
    id: u16,
    folder: PathBuf,
    roster: Vec<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Report {
    Ready,
    Granted(Fence),
    Read(Fence),
    Write(Fence, u64),
    Lost,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Value(u64),
    Refused,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(Arguments { id, folder, roster }: Arguments) -> Result<()> {
    let mut replies = replies();
    let security = Security::mutual_tls(
        folder.join("ca.pem"),
        folder.join(format!("{id}.pem")),
        folder.join(format!("{id}.key")),
    )?;
    let config = Config::new(NodeId(id), roster, folder.join(format!("state-{id}")), security);
    let node = Node::start(config.lease(LEASE)).await?;
    node.ready(TIME_LIMIT).await?;
    send(Report::Ready)?;

    loop {
        let guard = node.lock("counter").await?;
        send(Report::Granted(guard.fence()))?;
        // `guard.protect` would stop this work as soon as the process woke from a freeze. It is left
        // unprotected to show the last defence, for a write that is already on its way: the fence.
        while guard.is_held() {
            send(Report::Read(guard.fence()))?;
            if let Reply::Value(value) = receive(&mut replies).await? {
                send(Report::Write(guard.fence(), value + 1))?;
                receive(&mut replies).await?;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        send(Report::Lost)?;
    }
}

fn send(report: Report) -> Result<()> {
    println!("{}", serde_json::to_string(&report)?);
    Ok(())
}

async fn receive(replies: &mut Receiver<String>) -> Result<Reply> {
    Ok(serde_json::from_str(&replies.recv().await.context("the store has gone")?)?)
}

/// Lines of standard input. The process ends with them, so that it cannot outlive its parent.
fn replies() -> Receiver<String> {
    let (sender, receiver) = mpsc::channel(1);
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|l| sender.blocking_send(l));
        process::exit(0)
    });
    receiver
}
