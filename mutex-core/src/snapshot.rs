//! A node as stored: format version, algorithm, state, checksum.

use crc::{CRC_32_ISCSI, Crc};
use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Algorithm, COUNTER_LIMIT, ConfigError, Flaw, Lifecycle, Local, SnapshotError};

const VERSION: u8 = 1;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

#[derive(Serialize, Deserialize)]
struct Snapshot<S> {
    version: Version,
    /// The CRC of the algorithm's name.
    algorithm: u32,
    local: Local,
    state: S,
    /// The CRC of the fields above as postcard encodes them, so that it is one value in every format.
    /// A flipped bit can pass every invariant and still mint a token.
    checksum: [u8; 4],
}

/// Refused as soon as it is read, since what follows it may have another shape.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "u8")]
struct Version(u8);

impl TryFrom<u8> for Version {
    type Error = SnapshotError;

    fn try_from(version: u8) -> Result<Self, SnapshotError> {
        match version {
            VERSION => Ok(Self(version)),
            other => Err(SnapshotError::UnknownVersion(other)),
        }
    }
}

impl<S: Serialize> Snapshot<S> {
    fn checksum(&self) -> postcard::Result<[u8; 4]> {
        let content = (&self.version, self.algorithm, &self.local, &self.state);
        postcard::serialize_with_flavor(&content, Checksum(CRC.digest()))
    }
}

impl<A: Algorithm + Serialize> Snapshot<A> {
    fn open(self) -> Result<Lifecycle<A>, SnapshotError> {
        check_algorithm::<A>(self.algorithm)?;
        if self.checksum() != Ok(self.checksum) {
            return Err(SnapshotError::Checksum);
        }
        let Self { local, state, .. } = self;
        ConfigError::check_size(local.cluster_size.into(), A::CAPACITY)?;
        ConfigError::check_member(local.id, local.cluster_size)?;
        // A node that accepted a fence at the limit enters with one more.
        let highest_fence = COUNTER_LIMIT + u64::from(!local.is_waiting());
        Flaw::out_of_range_if(local.fence.0 > highest_fence, "fence")?;
        state.check_state(&local)?;
        let misplaced = !local.is_idle() && state.may_enter(&local) != local.is_holding();
        Flaw::impossible_if(misplaced, "its status disagrees with the algorithm's state")?;
        Ok(Lifecycle { local, algorithm: state })
    }
}

fn algorithm_tag<A: Algorithm>() -> u32 {
    CRC.checksum(A::NAME.as_bytes())
}

fn check_algorithm<A: Algorithm>(tag: u32) -> Result<(), SnapshotError> {
    if tag == algorithm_tag::<A>() {
        Ok(())
    } else {
        Err(SnapshotError::OtherAlgorithm { expected: A::NAME })
    }
}

struct Checksum(crc::Digest<'static, u32>);

impl Flavor for Checksum {
    type Output = [u8; 4];

    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.update(&[byte]);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<[u8; 4]> {
        Ok(self.0.finalize().to_le_bytes())
    }
}

impl<A: Algorithm + Serialize + DeserializeOwned> Lifecycle<A> {
    /// Restores a node that was serialized with postcard.
    ///
    /// `Deserialize` makes the same checks in any format, but postcard drops the cause of a refusal.
    /// **Restore only a node's latest snapshot**: an older one can duplicate a token or a vote.
    ///
    /// # Errors
    ///
    /// The snapshot is damaged, too large for this `CAP`, or of another algorithm or format version.
    pub fn restore(snapshot: &[u8]) -> Result<Self, SnapshotError> {
        let undecodable = |error| match error {
            postcard::Error::DeserializeUnexpectedEnd => SnapshotError::Truncated,
            _ => SnapshotError::Malformed,
        };
        let (version, rest) = postcard::take_from_bytes::<u8>(snapshot).map_err(undecodable)?;
        Version::try_from(version)?;
        check_algorithm::<A>(postcard::from_bytes(rest).map_err(undecodable)?)?;
        postcard::from_bytes::<Snapshot<A>>(snapshot).map_err(undecodable)?.open()
    }
}

impl<A: Algorithm + Serialize> Serialize for Lifecycle<A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut snapshot = Snapshot {
            version: Version(VERSION),
            algorithm: algorithm_tag::<A>(),
            local: self.local,
            state: &self.algorithm,
            checksum: [0; 4],
        };
        snapshot.checksum = snapshot.checksum().map_err(ser::Error::custom)?;
        snapshot.serialize(serializer)
    }
}

impl<'de, A: Algorithm + Serialize + Deserialize<'de>> Deserialize<'de> for Lifecycle<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Snapshot::deserialize(deserializer)?.open().map_err(de::Error::custom)
    }
}
