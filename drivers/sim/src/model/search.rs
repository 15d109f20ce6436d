//! The cluster as a stateright model.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use ahash::{AHashMap, RandomState};
use mutex_core::{NodeId, Status};
use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use stateright::{Checker, HasDiscoveries, Model, Property};

use super::tables::{Choice, Flight, Machines, StateId, Transition};
use super::{ModelCheck, Report, Sometimes};
use crate::contract::check_all_served;
use crate::{Command, Limit, Links, Monitor, RunError};

const PROPERTY: &str = "no violation";

/// How many new states pass between looks at memory and reports of progress.
const REPORT_EVERY: usize = 4096;

static FINGERPRINTER: RandomState = RandomState::with_seeds(1, 2, 3, 4);

pub(super) fn run(
    bounds: &ModelCheck,
    links: Links,
    machines: Box<dyn Machines>,
    progress: Box<dyn FnMut(u64) + Send>,
) -> Result<Report, RunError> {
    let ledger = Ledger {
        machines,
        progress,
        transitions: AHashMap::new(),
        vertices: AHashMap::new(),
        deliveries: DiGraph::default(),
        unreached: bounds.sometimes.clone(),
        message_kinds: BTreeSet::new(),
        passed_a_grant_on: false,
        memory_at_start: memory_in_use(),
        exceeded: None,
        found_violation: false,
    };
    let ledger = Arc::new(Mutex::new(ledger));
    let mut search = Search { bounds: bounds.clone(), links, livelocked: None, ledger };
    let depth = search.explore()?;
    let livelocked = search.ledger().first_on_a_cycle();
    if livelocked.is_some() {
        // Only stateright knows the way there, and only while it searches.
        search.livelocked = livelocked;
        search.explore()?;
    }

    let ledger = search.ledger();
    if let Some(&Sometimes(name, _)) = ledger.unreached.first() {
        return Err(RunError::NeverReached(name));
    }
    Ok(Report {
        links,
        states: ledger.vertices.len() as u64,
        depth,
        message_kinds: ledger.message_kinds.clone(),
        passed_a_grant_on: ledger.passed_a_grant_on,
    })
}

fn memory_in_use() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

#[derive(Clone, Copy, PartialEq, Hash)]
struct Seat {
    state: StateId,
    status: Status,
    requests_left: u8,
}

#[derive(Clone, PartialEq, Hash)]
struct World {
    seats: Vec<Seat>,
    /// Sorted by link, then by age on ordered links and by content on unordered ones.
    network: Vec<Flight>,
    monitor: Monitor,
    cancels_left: u8,
    requeues_left: u8,
    violated: bool,
}

#[derive(Clone, PartialEq)]
struct State {
    world: World,
    vertex: NodeIndex,
}

impl Hash for State {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.vertex.hash(hasher);
    }
}

impl World {
    fn commands(&self, seat: &Seat) -> impl Iterator<Item = Command> {
        let may_cancel = self.cancels_left > 0 && seat.status != Status::Cancelled;
        let within_bounds = move |command: &Command| match (command, seat.status) {
            (Command::Request, Status::Idle) => seat.requests_left > 0,
            (Command::Request | Command::Release, _) => true,
            (Command::Requeue, _) => self.requeues_left > 0,
            (Command::Cancel, status) => may_cancel && status != Status::Idle,
        };
        let allowed = Command::ALL.into_iter().filter(|command| command.is_allowed(seat.status));
        allowed.filter(within_bounds)
    }

    /// Takes from the bounds or from the network what the choice uses up.
    fn spend(&mut self, choice: Choice) {
        let seat = &mut self.seats[choice.node().index()];
        match choice {
            Choice::Command(_, Command::Request) => {
                seat.requests_left -= u8::from(seat.status == Status::Idle);
            }
            Choice::Command(_, Command::Release) => {}
            Choice::Command(_, Command::Requeue) => self.requeues_left -= 1,
            Choice::Command(_, Command::Cancel) => self.cancels_left -= 1,
            Choice::Deliver(flight) => {
                let index = self.network.iter().position(|&other| other == flight);
                self.network.remove(index.expect("only messages in flight are chosen"));
            }
        }
    }

    /// Returns whether all is still well.
    fn take_step(&mut self, choice: Choice, transition: &Transition, links: Links) -> bool {
        let node = choice.node();
        let seat = &mut self.seats[node.index()];
        (seat.state, seat.status) = (transition.state, transition.status);
        self.network.reserve_exact(transition.sent.len());
        self.network.extend(&transition.sent);
        match links {
            Links::Ordered => self.network.sort_by_key(|flight| flight.link),
            Links::Unordered => self.network.sort_unstable(),
        }
        let commanded = matches!(choice, Choice::Command(..));
        let is_safe = self.monitor.step(node, commanded, transition.entered).is_ok();
        let is_at_rest = self.network.is_empty() && self.monitor.holder().is_none();
        let statuses = self.seats.iter().map(|seat| seat.status);
        is_safe && (!is_at_rest || check_all_served(statuses).is_ok())
    }
}

/// What the search learns as it goes.
struct Ledger {
    machines: Box<dyn Machines>,
    progress: Box<dyn FnMut(u64) + Send>,
    transitions: AHashMap<(StateId, Choice), Option<Transition>>,
    /// By fingerprint. Vertices are numbered as they are found, so nearest first.
    vertices: AHashMap<u64, NodeIndex>,
    /// Commands run out, so only a cycle of deliveries can keep a run from ending. Stateright's
    /// `eventually` does not see cycles.
    deliveries: DiGraph<(), ()>,
    unreached: Vec<Sometimes>,
    message_kinds: BTreeSet<&'static str>,
    passed_a_grant_on: bool,
    memory_at_start: usize,
    exceeded: Option<Limit>,
    found_violation: bool,
}

impl Ledger {
    fn transition(&mut self, state: StateId, choice: Choice) -> Option<&Transition> {
        let compute = || {
            let (transition, step) = self.machines.step(state, choice)?;
            self.unreached.retain(|Sometimes(_, matches)| !matches(&step));
            self.message_kinds.extend(step.sent.iter().map(|sent| sent.message.kind));
            self.passed_a_grant_on |= step.passes_grant_on();
            Some(transition)
        };
        self.transitions.entry((state, choice)).or_insert_with(compute).as_ref()
    }

    fn register(&mut self, world: World, bounds: &ModelCheck) -> State {
        let known = self.vertices.len();
        let entry = self.vertices.entry(FINGERPRINTER.hash_one(&world));
        let vertex = *entry.or_insert_with(|| self.deliveries.add_node(()));
        if vertex.index() == known {
            self.check_limits(known + 1, bounds);
        }
        State { world, vertex }
    }

    fn check_limits(&mut self, states: usize, bounds: &ModelCheck) {
        if states > bounds.max_states as usize {
            self.exceeded = Some(Limit::States(bounds.max_states));
        } else if states.is_multiple_of(REPORT_EVERY) {
            (self.progress)(states as u64);
            let mebibytes = memory_in_use().saturating_sub(self.memory_at_start) >> 20;
            if mebibytes >= bounds.max_memory as usize {
                self.exceeded = Some(Limit::Memory(bounds.max_memory));
            }
        }
    }

    fn first_on_a_cycle(&self) -> Option<NodeIndex> {
        let graph = &self.deliveries;
        // Far cheaper than the components, and nearly always the end of it.
        toposort(graph, None).err()?;
        let is_cycle = |part: &Vec<_>| part.len() > 1 || graph.contains_edge(part[0], part[0]);
        kosaraju_scc(graph).into_iter().filter(is_cycle).flatten().min()
    }
}

#[derive(Clone)]
struct Search {
    bounds: ModelCheck,
    links: Links,
    /// A state on a cycle, which counts as a violation once it is known.
    livelocked: Option<NodeIndex>,
    ledger: Arc<Mutex<Ledger>>,
}

impl Search {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("a panic in the search has already ended it")
    }

    /// Returns the depth. One thread keeps the search strictly breadth first, so that the first
    /// counterexample is a shortest one.
    fn explore(&self) -> Result<usize, RunError> {
        let builder = self.clone().checker().finish_when(HasDiscoveries::AnyFailures);
        let checker = builder.spawn_bfs().join();
        let exceeded = self.ledger().exceeded.take();
        let states = checker.unique_state_count() as u64;
        match (checker.discovery(PROPERTY), exceeded) {
            (Some(path), _) => {
                Err(self.ledger().machines.replay(&path.into_actions(), self.links).into())
            }
            (None, Some(limit)) => Err(RunError::Incomplete { limit, states }),
            (None, None) => Ok(checker.max_depth() - 1),
        }
    }

    /// Stateright keeps the last violation that it sees, so it is shown only the first.
    fn is_first_violation(&self, state: &State) -> bool {
        (state.world.violated || self.livelocked == Some(state.vertex))
            && !std::mem::replace(&mut self.ledger().found_violation, true)
    }
}

impl Model for Search {
    type State = State;
    type Action = Choice;

    fn init_states(&self) -> Vec<State> {
        let ModelCheck { nodes, requests, cancels, requeues, ref bystanders, .. } = self.bounds;
        let seat = |id: u16| Seat {
            state: StateId(id.into()),
            status: Status::Idle,
            requests_left: if bystanders.contains(&NodeId(id)) { 0 } else { requests },
        };
        let world = World {
            seats: (0..nodes).map(seat).collect(),
            network: Vec::new(),
            monitor: Monitor::default(),
            cancels_left: cancels,
            requeues_left: requeues,
            violated: false,
        };
        vec![self.ledger().register(world, &self.bounds)]
    }

    fn actions(&self, State { world, .. }: &State, choices: &mut Vec<Choice>) {
        if world.violated || self.ledger().exceeded.is_some() {
            return;
        }
        for (node, seat) in (0..).map(NodeId).zip(&world.seats) {
            choices.extend(world.commands(seat).map(|command| Choice::Command(node, command)));
        }
        let alike = |a: &Flight, b: &Flight| match self.links {
            Links::Ordered => a.link == b.link,
            Links::Unordered => a == b,
        };
        choices.extend(world.network.chunk_by(alike).map(|run| Choice::Deliver(run[0])));
    }

    fn next_state(&self, last: &State, choice: Choice) -> Option<State> {
        let mut ledger = self.ledger();
        let mut world = last.world.clone();
        world.spend(choice);
        let transition = ledger.transition(world.seats[choice.node().index()].state, choice);
        world.violated = !transition.is_some_and(|step| world.take_step(choice, step, self.links));
        let next = ledger.register(world, &self.bounds);
        if let Choice::Deliver(_) = choice {
            ledger.deliveries.add_edge(last.vertex, next.vertex, ());
        }
        Some(next)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always(PROPERTY, |search: &Self, state| !search.is_first_violation(state))]
    }
}
