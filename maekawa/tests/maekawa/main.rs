//! The tests of Maekawa's algorithm.

mod own_quorums;
mod systems;
