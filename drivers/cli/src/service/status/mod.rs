//! `dmutex status` and `dmutex revoke`.

mod json;
mod tables;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueEnum};
use mutex_tokio::Name;

use super::Exit;
use super::connect::ClusterFlags;
use crate::output::{print, remark};

#[derive(Args)]
pub(crate) struct Status {
    /// Show only this lock
    #[arg(value_parser = Name::new)]
    name: Option<Name>,
    /// The form of the output
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

impl Status {
    pub async fn run(&self) -> Result<ExitCode> {
        let mut status = self.cluster.ask(async |client| Ok(client.cluster_status().await)).await?;
        if let Some(name) = &self.name {
            status.locks.retain(|lock| lock.name == *name);
        }
        print(&match self.format {
            Format::Table => {
                tables::members(&status.members) + "\n" + &tables::locks(&status.locks)
            }
            Format::Json => json::render(&status),
        })?;
        if status.members.iter().any(|member| member.ready) {
            return Ok(ExitCode::SUCCESS);
        }
        remark("dmutex: no member can grant locks");
        Ok(Exit::Unreachable.into())
    }
}

#[derive(Args)]
pub(crate) struct Revoke {
    /// The lock
    #[arg(value_parser = Name::new)]
    name: Name,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Revoke {
    pub async fn run(&self) -> Result<ExitCode> {
        let name = self.name.as_str();
        let revoked = self.cluster.ask(async |client| {
            // A dead client never answers, so its hold has to run out first.
            let patience = self.cluster.patience() + client.lease() * 2;
            client.with_patience(patience).revoke(name).await
        });
        match &revoked.await?[..] {
            [] => remark(&format!("dmutex: nobody holds {name:?}")),
            holders => print(&tables::revoked(holders))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
