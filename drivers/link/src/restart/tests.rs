//! Searches every order of connections, messages, releases and resets in small clusters.
//!
//! The algorithm is left out. Each node is taken to hold the lock from the start of a run until it
//! chooses to release, which covers whatever a real algorithm could do within one run.

extern crate std;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::vec;
use std::vec::Vec;

use super::*;

impl HasPeer for Peer {
    fn peer(&self) -> &Peer {
        self
    }

    fn peer_mut(&mut self) -> &mut Peer {
        self
    }
}

#[derive(Clone, Copy)]
struct Setup {
    size: usize,
    /// Whether two nodes are neighbours, if the algorithm has a tree.
    tree: fn(usize, usize) -> Option<bool>,
    resets: u8,
    boot_counts: BootCounts,
    planted: Option<Mistake>,
}

#[derive(Clone, Copy, PartialEq)]
enum BootCounts {
    None,
    All,
    /// Only the last node counts, and its first count has one run left.
    NearlyUsedUp,
    /// All count, and a reset may also put a new board in a node's place, which counts from 0.
    Replaced,
}

/// What the search must be able to catch.
#[derive(Clone, Copy, PartialEq)]
enum Mistake {
    VotesWhileHolding,
    MissesResets,
    ForgetsEpochs,
    StoresNothing,
}

#[derive(Clone, Debug, Hash)]
struct Node {
    boot: u8,
    /// The stored boot count.
    flash: Option<u32>,
    restart: Restart,
    peers: Vec<Peer>,
    /// The boot of each peer that it is connected to.
    known: Vec<Option<u8>>,
    holds: Option<Run>,
    voted: Option<Run>,
    last_run: Option<Run>,
}

/// A node's id and boot.
type Boot = (usize, u8);

#[derive(Clone, Debug, Hash)]
struct State {
    nodes: Vec<Node>,
    in_flight: BTreeMap<(Boot, Boot), VecDeque<Control>>,
    resets: u8,
    /// The last run to start, who has started it, and which nodes that voted for it are still up, or
    /// count their boots on the same board.
    latest: Option<Run>,
    started: Vec<bool>,
    remembers: Vec<bool>,
}

type Outcome<T> = Result<T, &'static str>;

impl Setup {
    fn boot(&self, id: usize, boot: u8, flash: Option<u32>) -> Node {
        let node = |index| NodeId(index as u16);
        let edge = |peer| Edge::between(node(id), node(peer), (self.tree)(id, peer));
        let floor = match flash {
            Some(0) if self.boot_counts == BootCounts::NearlyUsedUp => Epoch::last_of_boot(0),
            Some(count) => Epoch::first_of_boot(count).unwrap(),
            None => Epoch::ZERO,
        };
        Node {
            boot,
            flash,
            restart: Restart::new(node(id), Incarnation(boot.into()), floor, flash),
            peers: (0..self.size).map(|peer| Peer::new(edge(peer))).collect(),
            known: vec![None; self.size],
            holds: None,
            voted: None,
            last_run: None,
        }
    }

    /// What the link does after each input.
    fn advance(&self, mut state: State, id: usize) -> Outcome<State> {
        let Node { boot, restart, peers, known, holds, voted, last_run, .. } = &mut state.nodes[id];
        if self.planted == Some(Mistake::ForgetsEpochs) && id != ROOT.index() {
            restart.floor = Epoch::ZERO;
        }
        restart.advance(peers, holds.is_none() || self.planted == Some(Mistake::VotesWhileHolding));
        for (to, peer) in peers.iter_mut().enumerate() {
            while let Some(control) = restart.take_control(NodeId(to as u16), peer) {
                let route = ((id, *boot), (to, known[to].unwrap()));
                state.in_flight.entry(route).or_default().push_back(control);
            }
        }
        if let Phase::Ready(run) = restart.phase {
            *voted = Some(run);
        }
        if let Phase::Running(run) = restart.phase
            && last_run.replace(run) != Some(run)
        {
            *holds = Some(run);
            self.check_start(&mut state, id, run)?;
        }
        // Nothing can deliver these any more, and dropping them merges states.
        let nodes = &state.nodes;
        state.in_flight.retain(|&((from, from_boot), (to, to_boot)), queue| {
            let may_be_known = nodes[to].known[from] <= Some(from_boot);
            !queue.is_empty() && nodes[to].boot == to_boot && may_be_known
        });
        Ok(state)
    }

    fn check_start(&self, state: &mut State, id: usize, run: Run) -> Outcome<()> {
        let require = |holds: bool, failure| if holds { Ok(()) } else { Err(failure) };
        let in_another_run = |node: &Node| {
            node.holds.is_some_and(|held| held != run)
                || matches!(node.restart.phase, Phase::Running(other) if other != run)
        };
        require(!state.nodes.iter().any(in_another_run), "two runs at once")?;
        if state.latest != Some(run) {
            require(id == ROOT.index(), "a run starts late")?;
            let remembered = state.remembers.contains(&true);
            let grows = state.latest.is_none_or(|latest| latest.epoch < run.epoch);
            require(grows || !remembered, "fences go back")?;
            state.latest = Some(run);
            state.started.fill(false);
            let has_voted = |node: &Node| node.voted == Some(run) || node.last_run == Some(run);
            state.remembers = state.nodes.iter().map(has_voted).collect();
        }
        require(!mem::replace(&mut state.started[id], true), "a node joins one run twice")
    }

    /// Every step but a reset.
    fn steps(&self, state: &State) -> Outcome<Vec<State>> {
        let mut next = Vec::new();
        for (id, node) in state.nodes.iter().enumerate() {
            if node.holds.is_some() {
                let mut state = state.clone();
                state.nodes[id].holds = None;
                next.push(self.advance(state, id)?);
            }
            if let Some(count) = node.restart.count_to_store() {
                let mut state = state.clone();
                if self.planted != Some(Mistake::StoresNothing) {
                    state.nodes[id].flash = Some(count);
                }
                state.nodes[id].restart.on_stored(count);
                next.push(self.advance(state, id)?);
            }
            for from in (0..self.size).filter(|&from| node.peers[from].edge != Edge::None) {
                // An answer to a `Hello` may come from a boot that has ended since.
                let first_unknown = node.known[from].map_or(0, |known| known + 1);
                for boot in first_unknown..=state.nodes[from].boot {
                    let mut state = state.clone();
                    let Node { restart, peers, known, .. } = &mut state.nodes[id];
                    known[from] = Some(boot);
                    peers[from].connected &= self.planted != Some(Mistake::MissesResets);
                    restart.on_connected(&mut peers[from]);
                    next.push(self.advance(state, id)?);
                }
                let route = node.known[from].map(|boot| ((from, boot), (id, node.boot)));
                if let Some(route) = route.filter(|route| state.in_flight.contains_key(route)) {
                    let mut state = state.clone();
                    let control = state.in_flight.get_mut(&route).unwrap().pop_front().unwrap();
                    let Node { restart, peers, .. } = &mut state.nodes[id];
                    restart.receive(peers, NodeId(from as u16), control);
                    next.push(self.advance(state, id)?);
                }
            }
        }
        Ok(next)
    }

    fn reset(&self, mut state: State, id: usize, is_replaced: bool) -> Outcome<State> {
        let flash = state.nodes[id].flash.map(|count| if is_replaced { 0 } else { count + 1 });
        state.nodes[id] = self.boot(id, state.nodes[id].boot + 1, flash);
        state.remembers[id] &= flash.is_some() && !is_replaced;
        state.resets += 1;
        self.advance(state, id)
    }

    /// Returns the number of states. Every path ends, or epochs would grow and the search with them.
    fn search(&self) -> Outcome<usize> {
        let counts = |id| match self.boot_counts {
            BootCounts::None => false,
            BootCounts::NearlyUsedUp => id + 1 == self.size,
            BootCounts::All | BootCounts::Replaced => true,
        };
        let mut stack = vec![State {
            nodes: (0..self.size).map(|id| self.boot(id, 0, counts(id).then_some(0))).collect(),
            in_flight: BTreeMap::new(),
            resets: 0,
            latest: None,
            started: vec![false; self.size],
            remembers: vec![false; self.size],
        }];
        let (mut seen, hasher) = (HashSet::new(), BuildHasherDefault::<DefaultHasher>::new());
        while let Some(state) = stack.pop() {
            let mut next = self.steps(&state)?;
            let shares_run = |node: &Node| {
                let mut neighbours = node.peers.iter().filter(|peer| peer.edge != Edge::None);
                neighbours.all(|peer| node.restart.shares_run_with(peer))
            };
            if next.is_empty() && !state.nodes.iter().all(shares_run) {
                return Err("stuck");
            }
            for id in (0..self.size).filter(|_| state.resets < self.resets) {
                next.push(self.reset(state.clone(), id, false)?);
                if self.boot_counts == BootCounts::Replaced {
                    next.push(self.reset(state.clone(), id, true)?);
                }
            }
            stack.extend(next.into_iter().filter(|state| seen.insert(hasher.hash_one(state))));
        }
        Ok(seen.len())
    }
}

const MESH: Setup =
    Setup { size: 3, tree: |_, _| None, resets: 1, boot_counts: BootCounts::None, planted: None };
const LINE: Setup = Setup { tree: |a, b| Some(a.abs_diff(b) == 1), resets: 2, ..MESH };
const PAIR: Setup = Setup { size: 2, resets: 4, ..MESH };

#[test]
fn runs_never_overlap_fences_grow_and_the_last_run_starts_everywhere() {
    assert_eq!(
        [PAIR, LINE, MESH].map(|setup| setup.search()),
        [Ok(25_747), Ok(48_429), Ok(44_595)]
    );
}

#[test]
fn boot_counts_keep_fences_growing_when_nobody_remembers() {
    assert_eq!(Setup { boot_counts: BootCounts::All, ..PAIR }.search(), Ok(38_055));
}

#[test]
fn runs_go_on_into_the_next_boot_count_once_it_is_stored() {
    let search = |setup| Setup { boot_counts: BootCounts::NearlyUsedUp, ..setup }.search();
    assert_eq!([PAIR, LINE].map(search), [Ok(28_425), Ok(65_489)]);
}

#[test]
fn a_board_that_counts_from_zero_again_sets_no_fence_back() {
    let setup = Setup { boot_counts: BootCounts::Replaced, resets: 3, ..PAIR };
    assert_eq!(setup.search(), Ok(45_215));
    let forgetful = Setup { planted: Some(Mistake::StoresNothing), ..setup };
    assert_eq!(forgetful.search(), Err("fences go back"));
}

#[test]
fn the_search_catches_planted_mistakes() {
    for (mistake, failure) in [
        (Mistake::VotesWhileHolding, "two runs at once"),
        (Mistake::MissesResets, "stuck"),
        (Mistake::ForgetsEpochs, "fences go back"),
    ] {
        assert_eq!(Setup { planted: Some(mistake), ..PAIR }.search(), Err(failure));
    }
}
