//! The flags that say which cluster this is, and how its processes know each other.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use mutex_tokio::Security;

use super::Failure;

#[derive(Args, Clone)]
#[command(next_help_heading = "Security (there is no default)")]
pub(super) struct SecurityFlags {
    /// The cluster's authority, as `dmutex certs` makes it
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// This process's certificate
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Use no TLS: whoever reaches a member's port can break any lock
    #[arg(long)]
    insecure_plaintext: bool,
    /// Keeps apart clusters whose addresses read the same, such as staging and production
    #[arg(long, value_name = "NAME")]
    cluster_name: Option<String>,
}

impl SecurityFlags {
    /// Checked here and not by clap, which would overlook values from a file.
    pub fn load(&self) -> Result<Security> {
        let problem = match (&self.ca, &self.cert, &self.key, self.insecure_plaintext) {
            #[cfg(any(feature = "aws-lc-rs", feature = "ring"))]
            (Some(ca), Some(cert), Some(key), false) => {
                return Ok(Security::mutual_tls(ca, cert, key)?);
            }
            #[cfg(not(any(feature = "aws-lc-rs", feature = "ring")))]
            (Some(_), Some(_), Some(_), false) => bail!(Failure::NoTls),
            (None, None, None, true) => return Ok(Security::insecure_plaintext()),
            (None, None, None, false) => {
                "give --ca, --cert and --key (`dmutex certs` makes them), or --insecure-plaintext"
            }
            (.., true) => "--insecure-plaintext cannot go with --ca, --cert or --key",
            (.., false) => "TLS needs all three of --ca, --cert and --key",
        };
        bail!(Failure::Usage(problem.to_owned()))
    }

    pub fn cluster_name(&self) -> &str {
        self.cluster_name.as_deref().unwrap_or_default()
    }
}
