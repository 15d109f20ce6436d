//! The locks that are compared.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::keeper::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Contender {
    /// `Node::start` with every default, in plaintext
    MutexTokio,
    /// The same with mutual TLS
    MutexTokioTls,
    /// Advisory locks, with prepared statements
    Postgres,
    /// The same, with each unlock and the next lock in one statement
    PostgresCombined,
    /// SET NX with a lease, retried at once
    Redis,
    /// One byte passed round a ring of sockets: the floor for a hand-off
    Ring,
    Lamport,
    RicartAgrawala,
    Maekawa,
    Raymond,
    NeilsenMizuno,
    /// Neilsen-Mizuno's variant
    PathReversal,
    PrimarySite,
}

impl Contender {
    pub fn server(self) -> Option<Server> {
        match self {
            Self::Postgres | Self::PostgresCombined => Some(Server::Postgres),
            Self::Redis => Some(Server::Redis),
            _ => None,
        }
    }
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
