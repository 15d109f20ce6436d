//! `dmutex roster`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::connect::ClusterFlags;
use super::member::MemberFlags;
use crate::output::{plain_table, print, printable};

#[derive(Subcommand)]
pub(crate) enum Roster {
    /// Add a member, which then starts with `dmutex serve --join`
    Add(Change),
    /// Remove a member, whether it is running or dead
    Remove(Change),
    /// After a majority is lost for good, make this stopped member a cluster of one
    ///
    /// It refuses while it reaches a working cluster, at an address in its folder or in --cluster. Make
    /// sure that the lost members are not merely cut off: they would go on granting locks.
    Rebuild(Survivor),
}

#[derive(Args)]
pub(crate) struct Change {
    /// The member's address
    #[arg(value_name = "HOST:PORT")]
    address: String,
    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(Args)]
pub(crate) struct Survivor {
    #[command(flatten)]
    member: MemberFlags,
}

impl Roster {
    pub async fn run(&self) -> Result<ExitCode> {
        let roster = match self {
            Self::Add(Change { address, cluster }) => {
                cluster.ask(async |client| client.add_member(address).await).await?
            }
            Self::Remove(Change { address, cluster }) => {
                cluster.ask(async |client| client.remove_member(address).await).await?
            }
            Self::Rebuild(survivor) => survivor.member.config_for_rebuild()?.rebuild().await?,
        };
        let mut table = plain_table(&["id", "member", "votes"]);
        for seat in roster.seats() {
            let votes = if seat.votes { "yes" } else { "once it has joined" };
            table.add_row([seat.id.to_string(), printable(seat.address()), votes.to_owned()]);
        }
        print(&(table.trim_fmt() + "\n"))?;
        Ok(ExitCode::SUCCESS)
    }
}
