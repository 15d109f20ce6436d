//! The flags that describe one member.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;
use mutex_tokio::{Config, NodeId};

use super::Failure;
use super::security::SecurityFlags;
use super::settings::duration;

#[derive(Args, Clone)]
#[command(next_help_heading = "Member")]
pub(super) struct MemberFlags {
    /// This member's position in --roster, from 0
    #[arg(long)]
    id: Option<u16>,
    /// The cluster's first members, in the same order on each
    #[arg(long, value_name = "HOST:PORT,…", value_delimiter = ',')]
    roster: Vec<String>,
    /// In place of --id: this member's address, as given to `dmutex roster add`
    #[arg(long, value_name = "HOST:PORT")]
    join: Option<String>,
    /// With --join, or for a rebuild: some of the members
    #[arg(long, value_name = "HOST:PORT,…", value_delimiter = ',')]
    cluster: Vec<String>,
    /// This member's own folder, which must outlast restarts. Never copy or restore it
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
    /// Listen here, such as 0.0.0.0:7400, in place of this member's own address
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// How long a silent process keeps its locks; the same on every member [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    lease: Option<Duration>,
    #[command(flatten)]
    security: SecurityFlags,
}

impl MemberFlags {
    /// Settings that name the members in `--cluster`, if any are given, so that a rebuild asks them too.
    pub fn config_for_rebuild(&self) -> Result<Config> {
        let own = self.id.and_then(|id| self.roster.get(usize::from(id)));
        match own.filter(|_| !self.cluster.is_empty() && self.join.is_none()) {
            Some(own) => Self { id: None, join: Some(own.clone()), ..self.clone() }.config(),
            None => self.config(),
        }
    }

    pub fn config(&self) -> Result<Config> {
        let (state, security) = (&self.state, self.security.load()?);
        let mut config = match (self.id, &self.roster[..], &self.join, &self.cluster[..]) {
            (Some(id), roster @ [_, ..], None, _) => {
                Config::new(NodeId(id), roster, state, security)
            }
            (None, _, Some(own), members @ [_, ..]) => Config::join(own, members, state, security),
            _ => bail!(Failure::Usage(
                "give either --id with --roster, or --join with --cluster".to_owned()
            )),
        };
        if let Some(lease) = self.lease {
            config = config.lease(lease);
        }
        if let Some(address) = &self.listen {
            config = config.listen(address);
        }
        Ok(config.cluster_name(self.security.cluster_name()))
    }
}
