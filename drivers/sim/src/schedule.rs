//! Random orders of events, for proptest and quickcheck.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

/// One choice of a [`Schedule`]. Numbers wrap round, so every move suits every cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    /// This node asks for the lock, unless it waits or holds.
    Request(u16),
    /// The holder releases.
    Release,
    /// The holder requeues.
    Requeue,
    /// This node cancels.
    Cancel(u16),
    /// This message in flight arrives, or the next one whose link is not starved.
    Deliver(u16),
    /// As many messages arrive as there are nodes. The number seeds their choice.
    Burst(u16),
    /// The link of this message in flight delivers nothing until [`Move::Heal`].
    Starve(u16),
    /// Every link works again.
    Heal,
}

/// An order of events for [`Cluster::run`](crate::Cluster::run).
///
/// A generated schedule has a few phases, each with its own mix of moves. So one run may be idle, then
/// saturated, then full of cancels with a link starved throughout.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Schedule {
    /// The moves, in order.
    pub moves: Vec<Move>,
}

/// Makes a move from a random number.
type Kind = fn(u16) -> Move;

/// Each kind of move, and the weights among which a phase chooses for it.
const KINDS: [(Kind, [u32; 4]); 8] = [
    (Move::Deliver, [4, 16, 32, 64]),
    (Move::Request, [2, 4, 16, 48]),
    (|_| Move::Release, [0, 4, 16, 32]),
    (|_| Move::Requeue, [0, 0, 4, 32]),
    (Move::Cancel, [0, 0, 2, 12]),
    (Move::Burst, [0, 0, 8, 48]),
    (Move::Starve, [0, 0, 1, 3]),
    (|_| Move::Heal, [0, 1, 1, 2]),
];

const MAX_PHASES: usize = 4;
const MAX_PHASE_LENGTH: usize = 120;

/// Turns random numbers into moves. Two bits of `mix` choose each kind's weight.
fn phase(mix: u16, rolls: Vec<(u16, u16)>) -> impl Iterator<Item = Move> {
    let weighted = (0..).zip(KINDS).flat_map(|(place, (kind, weights))| {
        (0..weights[usize::from(mix >> (2 * place) & 3)]).map(move |_| kind)
    });
    let wheel: Vec<_> = weighted.collect();
    rolls.into_iter().map(move |(roll, pick)| wheel[usize::from(roll) % wheel.len()](pick))
}

/// A proptest strategy for schedules of up to 480 moves. `any::<Schedule>()` is the same.
pub fn schedules() -> impl Strategy<Value = Schedule> {
    let rolls = vec(any::<(u16, u16)>(), 0..=MAX_PHASE_LENGTH);
    vec((any::<u16>(), rolls), 1..=MAX_PHASES).prop_map(|phases| Schedule {
        moves: phases.into_iter().flat_map(|(mix, rolls)| phase(mix, rolls)).collect(),
    })
}

impl proptest::arbitrary::Arbitrary for Schedule {
    type Parameters = ();
    type Strategy = proptest::strategy::BoxedStrategy<Self>;

    fn arbitrary_with((): ()) -> Self::Strategy {
        schedules().boxed()
    }
}

impl quickcheck::Arbitrary for Schedule {
    /// Each phase has up to [`quickcheck::Gen::size`] moves.
    fn arbitrary(g: &mut quickcheck::Gen) -> Self {
        let phases = 0..=usize::arbitrary(g) % MAX_PHASES;
        Self { moves: phases.flat_map(|_| phase(u16::arbitrary(g), Vec::arbitrary(g))).collect() }
    }

    /// The schedule without a stretch of moves, longest stretches first.
    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let (moves, count) = (self.moves.clone(), self.moves.len());
        let lengths = std::iter::successors(Some(count), |length| Some(length / 2));
        let stretches = lengths.take_while(|&length| length > 0).flat_map(move |length| {
            (0..count).step_by(length).map(move |start| (start, count.min(start + length)))
        });
        Box::new(
            stretches
                .map(move |(start, end)| Self { moves: [&moves[..start], &moves[end..]].concat() }),
        )
    }
}
