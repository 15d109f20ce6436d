use mutex_core::Event::Request;
use mutex_core::{COUNTER_LIMIT, ConfigError, Flaw, Lifecycle, NodeId, SnapshotError};

use crate::toy::{Toy, after, token};

fn holder() -> Vec<u8> {
    postcard::to_stdvec(&after(&[Request, token(7)])).unwrap()
}

fn restore(bytes: &[u8]) -> Result<Lifecycle<Toy>, SnapshotError> {
    Lifecycle::restore(bytes)
}

/// A snapshot with a good checksum, whatever it says.
fn forged(id: u16, size: u16, phase: u8, fence: u64, has_token: bool) -> Vec<u8> {
    let header: (u8, u32) = postcard::from_bytes(&holder()).unwrap();
    let mut bytes = postcard::to_stdvec(&(header, id, size, phase, fence, has_token)).unwrap();
    bytes.extend(crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(&bytes).to_le_bytes());
    bytes
}

#[test]
fn a_snapshot_opens_in_postcard_and_in_json() {
    let node = after(&[Request, token(COUNTER_LIMIT)]);
    assert_eq!(restore(&postcard::to_stdvec(&node).unwrap()).as_ref(), Ok(&node));
    let json = serde_json::to_string(&node).unwrap();
    assert!(json.starts_with(r#"{"header":{"version":1,"#), "{json}");
    assert_eq!(serde_json::from_str::<Lifecycle<Toy>>(&json).unwrap(), node);
}

#[test]
fn every_flipped_bit_and_every_cut_is_refused() {
    let good = holder();
    for bit in 0..good.len() * 8 {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(restore(&bytes).is_err(), "bit {bit}");
        assert!(postcard::from_bytes::<Lifecycle<Toy>>(&bytes).is_err(), "bit {bit}");
    }
    for len in 0..good.len() {
        assert_eq!(restore(&good[..len]), Err(SnapshotError::Truncated));
    }
}

#[test]
fn a_refusal_names_its_cause() {
    assert_eq!(forged(0, 2, 3, 8, true), holder());
    assert_eq!(restore(&[&[2], &holder()[1..]].concat()), Err(SnapshotError::UnknownVersion(2)));
    assert_eq!(
        Lifecycle::<Toy<true>>::restore(&holder()),
        Err(SnapshotError::OtherAlgorithm { expected: "other" })
    );
    let appended = [holder(), holder()].concat();
    assert_eq!(restore(&appended), Err(SnapshotError::TrailingBytes(holder().len())));
    let too_large = ConfigError::AboveCapacity { cluster_size: 5, capacity: 4 };
    assert_eq!(restore(&forged(0, 5, 0, 0, false)), Err(too_large.into()));
    assert_eq!(restore(&forged(0, 2, 9, 8, true)), Err(SnapshotError::Malformed));
    assert_eq!(restore(&forged(0, 0, 0, 0, false)), Err(ConfigError::EmptyCluster.into()));
    let stranger = ConfigError::NoSuchNode { id: NodeId(2), cluster_size: 2 };
    assert_eq!(restore(&forged(2, 2, 0, 0, false)), Err(stranger.into()));
    assert_eq!(restore(&forged(0, 2, 1, u64::MAX, false)), Err(Flaw::OutOfRange("fence").into()));
    let tokenless_holder = restore(&forged(0, 2, 3, 8, false));
    assert!(matches!(tokenless_holder, Err(SnapshotError::Invalid(Flaw::Impossible(_)))));
}

#[test]
fn a_text_format_names_the_cause_too() {
    let json = serde_json::to_string(&after(&[Request])).unwrap();
    let refusal = |from, to| {
        serde_json::from_str::<Lifecycle<Toy>>(&json.replace(from, to)).unwrap_err().to_string()
    };
    assert!(refusal(r#""version":1"#, r#""version":9"#).contains("format version 9"));
    assert!(refusal(r#""fence":0"#, r#""fence":5"#).contains("checksum"));
}
