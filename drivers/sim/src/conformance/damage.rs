//! Damage to postcard encodings.

use crc::{CRC_32_ISCSI, Crc};
use fastrand::Rng;
use mutex_core::COUNTER_LIMIT;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

/// One change to the bytes. Most still decode, with one number at the edge of its range.
pub(super) fn damage(bytes: &mut Vec<u8>, cluster_size: u16, rng: &mut Rng) {
    if bytes.is_empty() {
        return bytes.push(rng.u8(..));
    }
    let at = rng.usize(..bytes.len());
    match rng.u8(..10) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 => drop(bytes.remove(at)),
        3 => bytes[at] ^= 1 << rng.u8(..8),
        4 => bytes[at] = bytes[at].wrapping_add(1),
        5 => bytes[at] = bytes[at].wrapping_sub(1),
        6 => bytes[at] = rng.u8(..4),
        _ => drop(bytes.splice(at..=at, edge_number(cluster_size.into(), rng))),
    }
}

fn edge_number(size: u64, rng: &mut Rng) -> Vec<u8> {
    let edges = [size, 2 * size, 32, 1 << 16, 1 << 32, COUNTER_LIMIT, COUNTER_LIMIT, 0];
    let number = edges[rng.usize(..edges.len())].wrapping_add_signed(rng.i64(-1..=1));
    postcard::to_stdvec(&number).expect("a number can be encoded")
}

/// The content of a snapshot, if it ends in the checksum that `Lifecycle` gives it.
pub(super) fn unseal(snapshot: &[u8]) -> Option<Vec<u8>> {
    let (content, checksum) = snapshot.split_last_chunk()?;
    (CRC.checksum(content).to_le_bytes() == *checksum).then(|| content.to_vec())
}

pub(super) fn seal(content: &mut Vec<u8>) {
    content.extend(CRC.checksum(content).to_le_bytes());
}
