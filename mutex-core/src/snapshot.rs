//! A node as stored: format version, algorithm, state, checksum.

use core::marker::PhantomData;

use crc::{CRC_32_ISCSI, Crc};
use postcard::ser_flavors::Flavor;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::{Algorithm, COUNTER_LIMIT, ConfigError, Flaw, Lifecycle, Local, SnapshotError};

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

#[derive(Serialize, Deserialize)]
struct Snapshot<H, S> {
    header: H,
    state: S,
    /// The CRC of the fields above as postcard encodes them, so that it is one value in every format.
    /// A flipped bit can pass every invariant and still mint a token.
    checksum: [u8; 4],
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u8,
    /// The CRC of the algorithm's name.
    algorithm: u32,
    local: Local,
}

/// A header that suits `A`. It is checked as soon as it is read: behind any other, the state would
/// fail to decode without saying why.
#[derive(Deserialize)]
#[serde(try_from = "Header", bound = "A: Algorithm")]
struct Suited<A>(Header, PhantomData<A>);

impl Header {
    fn new<A: Algorithm>(local: Local) -> Self {
        Self { version: A::SNAPSHOT_VERSION, algorithm: CRC.checksum(A::NAME.as_bytes()), local }
    }

    fn checksum(&self, state: &impl Serialize) -> postcard::Result<[u8; 4]> {
        postcard::serialize_with_flavor(&(self, state), Checksum(CRC.digest()))
    }
}

impl<A: Algorithm> TryFrom<Header> for Suited<A> {
    type Error = SnapshotError;

    fn try_from(header: Header) -> Result<Self, SnapshotError> {
        let Header { version, algorithm, local } = header;
        if algorithm != Header::new::<A>(local).algorithm {
            return Err(SnapshotError::OtherAlgorithm { expected: A::NAME });
        }
        if version != A::SNAPSHOT_VERSION {
            return Err(SnapshotError::UnknownVersion(version));
        }
        ConfigError::check_size(local.cluster_size.into(), A::CAPACITY)?;
        ConfigError::check_member(local.id, local.cluster_size)?;
        // A node that accepted a fence at the limit enters with one more.
        let highest_fence = COUNTER_LIMIT + u64::from(!local.is_waiting());
        Flaw::out_of_range_if(local.fence.0 > highest_fence, "fence")?;
        Ok(Self(header, PhantomData))
    }
}

impl<A: Algorithm + Serialize> Snapshot<Suited<A>, A> {
    fn open(self) -> Result<Lifecycle<A>, SnapshotError> {
        let (header, state) = (&self.header.0, &self.state);
        if header.checksum(state) != Ok(self.checksum) {
            return Err(SnapshotError::Checksum);
        }
        let local = header.local;
        state.check_state(&local)?;
        let misplaced = !local.is_idle() && state.may_enter(&local) != local.is_holding();
        Flaw::impossible_if(misplaced, "its status disagrees with the algorithm's state")?;
        Ok(Lifecycle { local, algorithm: self.state })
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
        Suited::<A>::try_from(postcard::from_bytes::<Header>(snapshot).map_err(undecodable)?)?;
        match postcard::take_from_bytes::<Snapshot<Suited<A>, A>>(snapshot).map_err(undecodable)? {
            (decoded, []) => decoded.open(),
            (_, rest) => Err(SnapshotError::TrailingBytes(rest.len())),
        }
    }
}

impl<A: Algorithm + Serialize> Serialize for Lifecycle<A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (header, state) = (Header::new::<A>(self.local), &self.algorithm);
        let checksum = header.checksum(state).map_err(ser::Error::custom)?;
        Snapshot { header, state, checksum }.serialize(serializer)
    }
}

impl<'de, A: Algorithm + Serialize + Deserialize<'de>> Deserialize<'de> for Lifecycle<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Snapshot::deserialize(deserializer)?.open().map_err(de::Error::custom)
    }
}
