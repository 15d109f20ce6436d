//! The wire format.
//!
//! A frame ends in a checksum that also covers values which both ends know and neither sends. A frame
//! from another sender, another run, or an earlier lap of the offsets fails it as a damaged one does.

use crc::{CRC_32_ISCSI, Crc};
use mutex_core::NodeId;
use serde::{Deserialize, Serialize};

/// The version of the wire format. Nodes with different versions refuse each other.
pub const WIRE_VERSION: u8 = 1;

/// The smallest [`frame_size`](crate::Config::frame_size).
pub const MIN_FRAME: usize = 16;

/// The longest datagram that a link sends, and so the receive buffer that is always enough.
pub const MAX_FRAME: usize = MAX_WINDOW + SEGMENT_OVERHEAD;

/// The most unacknowledged bytes on the wire: as many as the bits of an offset and an ack tell apart.
pub(crate) const MAX_WINDOW: usize = 1 << (ACK_BITS - 1);
pub(crate) const SEGMENT_OVERHEAD: usize = HEADER + CHECKSUM;

const HEADER: usize = 3;
const CHECKSUM: usize = 4;
const OFFSET_BITS: u32 = 12;
const ACK_BITS: u32 = 11;
/// Set in the first byte of a segment, and clear in that of a greeting.
const SEGMENT_FLAG: u8 = 0x80;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISCSI);

/// Who sends a frame to whom.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub from: NodeId,
    pub to: NodeId,
}

impl Route {
    fn checksum(self, context: &[u64], body: &[u8]) -> [u8; CHECKSUM] {
        let mut digest = CRC.digest();
        digest.update(&self.from.0.to_le_bytes());
        digest.update(&self.to.0.to_le_bytes());
        for value in context {
            digest.update(&value.to_le_bytes());
        }
        digest.update(body);
        digest.finalize().to_le_bytes()
    }

    /// Appends the checksum to the first `body` bytes of `frame`, and returns the new length.
    fn seal(self, context: &[u64], frame: &mut [u8], body: usize) -> usize {
        let checksum = self.checksum(context, &frame[..body]);
        frame[body..][..CHECKSUM].copy_from_slice(&checksum);
        body + CHECKSUM
    }
}

/// Whether a greeting asks for one of its kind in return. A reply never does, so exchanges end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Turn {
    Reply,
    Ask,
}

/// What nodes must agree on, cut down to fit the smallest frame. It only serves to name a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Terms {
    #[serde(with = "postcard::fixint::le")]
    pub cluster_size: u16,
    #[serde(with = "postcard::fixint::le")]
    pub algorithm: u32,
    #[serde(with = "postcard::fixint::le")]
    pub configuration: u32,
}

/// A frame of the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Greeting {
    /// Asks for `Terms` and `Identity`. It keeps this form in every version of the format.
    Hello {
        version: u8,
        turn: Turn,
        #[serde(with = "postcard::fixint::le")]
        nonce: u64,
    },
    Terms {
        terms: Terms,
        refused: bool,
    },
    Identity {
        #[serde(with = "postcard::fixint::le")]
        incarnation: u64,
    },
    Accept {
        turn: Turn,
        #[serde(with = "postcard::fixint::le")]
        session: u64,
    },
}

impl Greeting {
    /// Answers are tied to the nonce of their `Hello`, which proves them fresh.
    fn context<'a>(&self, nonce: &'a u64) -> &'a [u64] {
        match self {
            Self::Terms { .. } | Self::Identity { .. } => core::slice::from_ref(nonce),
            Self::Hello { .. } | Self::Accept { .. } => &[],
        }
    }

    pub fn encode(&self, route: Route, nonce: u64, frame: &mut [u8]) -> usize {
        let Ok(body) = postcard::to_slice(self, frame).map(|body| body.len()) else {
            unreachable!("every greeting fits the smallest frame")
        };
        route.seal(self.context(&nonce), frame, body)
    }

    pub fn decode(route: Route, nonce: u64, datagram: &[u8]) -> Option<Self> {
        let (body, checksum) = datagram.split_last_chunk()?;
        let greeting: Self = postcard::from_bytes(body).ok()?;
        (route.checksum(greeting.context(&nonce), body) == *checksum).then_some(greeting)
    }
}

/// Where the two byte streams between a pair of nodes stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// A place in the stream from the frame's sender: where the payload starts.
    pub offset: u64,
    /// A place in the stream to the frame's sender, which needs nothing before it again.
    pub ack: u64,
}

/// A piece of the stream to a peer, or with no payload a bare acknowledgement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Segment<'a> {
    pub position: Position,
    pub payload: &'a [u8],
}

impl<'a> Segment<'a> {
    pub fn starts(datagram: &[u8]) -> bool {
        datagram.first().is_some_and(|first| first & SEGMENT_FLAG != 0)
    }

    pub fn encode(&self, route: Route, session: u64, frame: &mut [u8]) -> usize {
        let Position { offset, ack } = self.position;
        let header = low_bits(offset, OFFSET_BITS) << ACK_BITS | low_bits(ack, ACK_BITS);
        frame[..HEADER].copy_from_slice(&header.to_be_bytes()[size_of::<u64>() - HEADER..]);
        frame[0] |= SEGMENT_FLAG;
        frame[HEADER..][..self.payload.len()].copy_from_slice(self.payload);
        route.seal(&[session, offset, ack], frame, HEADER + self.payload.len())
    }

    pub fn decode(
        route: Route,
        session: u64,
        expected: Position,
        datagram: &'a [u8],
    ) -> Option<Self> {
        let (body, checksum) = datagram.split_last_chunk()?;
        let (&[high, middle, low], payload) = body.split_first_chunk()?;
        let header = u64::from(u32::from_be_bytes([0, high, middle, low]));
        let offset = nearest(expected.offset, header >> ACK_BITS, OFFSET_BITS);
        let ack = nearest(expected.ack, header, ACK_BITS);
        let intact = route.checksum(&[session, offset, ack], body) == *checksum;
        intact.then_some(Self { position: Position { offset, ack }, payload })
    }
}

/// The message that a stream starts with, and how many bytes it takes up with its length.
pub(crate) fn split_message(stream: &[u8]) -> postcard::Result<(&[u8], usize)> {
    postcard::take_from_bytes(stream).map(|(message, rest)| (message, stream.len() - rest.len()))
}

fn low_bits(value: u64, bits: u32) -> u64 {
    value & ((1 << bits) - 1)
}

/// The number nearest to `expected` that ends in the same `bits` bits as `sent`. A tie goes upward.
fn nearest(expected: u64, sent: u64, bits: u32) -> u64 {
    let lowest = expected.saturating_sub((1 << (bits - 1)) - 1);
    lowest + low_bits(sent.wrapping_sub(lowest), bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUTE: Route = Route { from: NodeId(1), to: NodeId(2) };
    const SESSION: u64 = 7;
    const WINDOW: u64 = MAX_WINDOW as u64;

    fn read_back(position: Position, expected: Position) -> Option<Position> {
        let mut frame = [0; MIN_FRAME];
        let len = Segment { position, payload: b"lock" }.encode(ROUTE, SESSION, &mut frame);
        Segment::decode(ROUTE, SESSION, expected, &frame[..len]).map(|segment| segment.position)
    }

    #[test]
    fn both_edges_of_the_window_are_read_back_on_every_lap() {
        for base in (0..10_000).chain(1 << 40..(1 << 40) + 5_000) {
            let (near, far) = (base, base + WINDOW);
            for (offset, ack, expected_offset) in [(near, near, far), (far, far, near)] {
                let sent = Position { offset, ack };
                assert_eq!(
                    read_back(sent, Position { offset: expected_offset, ack: base }),
                    Some(sent)
                );
            }
        }
    }

    #[test]
    fn a_segment_from_an_earlier_lap_fails_its_checksum() {
        let old = Position { offset: 5, ack: 9 };
        for (offset_laps, ack_laps) in (1..300).flat_map(|a| (0..300).map(move |b| (a, b))) {
            let now = Position {
                offset: 5 + (offset_laps << OFFSET_BITS),
                ack: 9 + (ack_laps << ACK_BITS),
            };
            assert_eq!(read_back(old, now), None, "{now:?}");
        }
    }

    #[test]
    fn no_three_flipped_bits_in_a_small_frame_go_unseen() {
        let position = Position { offset: 70_000, ack: 90_000 };
        let mut frame = [0; MIN_FRAME];
        Segment { position, payload: b"the token" }.encode(ROUTE, SESSION, &mut frame);
        let bits = MIN_FRAME * 8;
        for flips in
            (0..bits).flat_map(|a| (0..=a).flat_map(move |b| (0..=b).map(move |c| (a, b, c))))
        {
            let mut damaged = u128::from_le_bytes(frame);
            damaged ^= 1 << flips.0 | 1 << flips.1 | 1 << flips.2;
            assert_eq!(Segment::decode(ROUTE, SESSION, position, &damaged.to_le_bytes()), None);
        }
    }
}
