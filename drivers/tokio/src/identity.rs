//! What tells one cluster from another.

use std::fmt::{self, Debug};

use serde::{Deserialize, Serialize};

use crate::PeerError;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub name: String,
    pub roster: Vec<String>,
}

impl Identity {
    /// Names the first difference.
    pub fn check(&self, theirs: &Self) -> Result<(), PeerError> {
        same("cluster name", &self.name, &theirs.name)?;
        same("roster", &self.roster, &theirs.roster)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cluster {:?} with roster {:?}", self.name, self.roster)
    }
}

/// Values are quoted with `Debug`, so that a peer's text cannot forge a line of the log.
pub(crate) fn same<T: PartialEq + Debug>(
    setting: &str,
    ours: &T,
    theirs: &T,
) -> Result<(), PeerError> {
    if ours == theirs {
        return Ok(());
    }
    Err(PeerError::Mismatch(format!("its {setting} is {theirs:?}, and ours is {ours:?}")))
}
