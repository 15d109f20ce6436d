//! The stored epoch: [`MAGIC`], a version byte, and a [`Record`] in postcard followed by its CRC-32C.

use std::path::PathBuf;
use std::time::Duration;

use crc::{CRC_32_ISCSI, Crc};
use mutex_cluster::{Epoch, Roster};
use mutex_core::NodeId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::StorageError;

const MAGIC: &[u8] = b"mutex-tokio epoch\n";
const VERSION: u8 = 2;
static CHECKSUM: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub cluster_name: String,
    pub node: NodeId,
    /// How long the acknowledgements given by the run that wrote this may be relied on.
    pub lease: Duration,
    pub epoch: Epoch,
    pub roster: Roster,
}

/// Format 1, whose roster could not change.
#[derive(Deserialize)]
struct FirstRecord {
    cluster_name: String,
    addresses: Vec<String>,
    node: NodeId,
    lease: Duration,
    epoch: u64,
}

impl From<FirstRecord> for Record {
    fn from(FirstRecord { cluster_name, addresses, node, lease, epoch }: FirstRecord) -> Self {
        let roster = Roster::new(addresses.iter().map(String::as_str));
        Self { cluster_name, node, lease, epoch: Epoch::from_first_release(epoch), roster }
    }
}

impl Record {
    /// The node's own.
    pub fn address(&self) -> &str {
        self.roster.seat(self.node).map_or("", |seat| seat.address())
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let body = postcard::to_stdvec_crc32(self, CHECKSUM.digest())
            .expect("strings and integers always serialize");
        [MAGIC, &[VERSION], &body].concat()
    }

    pub(super) fn decode(bytes: &[u8], path: PathBuf) -> Result<Self, StorageError> {
        let record = match bytes.strip_prefix(MAGIC) {
            Some([VERSION, body @ ..]) => checked(body),
            Some([1, body @ ..]) => checked::<FirstRecord>(body).map(Self::from),
            Some(&[found, ..]) => return Err(StorageError::Version { path, found }),
            _ => None,
        };
        record.ok_or(StorageError::Damaged { path })
    }
}

fn checked<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let (record, rest) = postcard::take_from_bytes_crc32(body, CHECKSUM.digest()).ok()?;
    rest.is_empty().then_some(record)
}
