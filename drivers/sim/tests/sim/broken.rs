//! Protocols with one deliberate fault each.

use mutex_core::*;
use serde::{Deserialize, Serialize};

use crate::PrimarySite;

type Inner = <PrimarySite as Protocol>::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bug {
    None,
    RepeatsItsFence,
    DropsReleases,
    IgnoresCancel,
    AcceptsMisuse,
    TrustsStrangers,
    SendsToItself,
    ChangesOnError,
    EmitsOnError,
    PanicsOnBadMessage,
}

/// A primary-site node that breaks the contract. Its snapshots have fields outside the checksum.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Sabotaged {
    inner: PrimarySite,
    #[serde(skip, default = "no_bug")]
    bug: Bug,
    errors: u8,
}

fn no_bug() -> Bug {
    Bug::None
}

pub fn sabotaged(bug: Bug) -> impl Fn(NodeId, u16) -> Result<Sabotaged, ConfigError> {
    move |id, size| Ok(Sabotaged { inner: PrimarySite::new(id, size)?, bug, errors: 0 })
}

impl Protocol for Sabotaged {
    type Message = Inner;

    fn handle(
        &mut self,
        event: Event<Inner>,
        mut emit: impl FnMut(Action<Inner>),
    ) -> Result<(), Error> {
        let (bug, id) = (self.bug, self.id());
        if (bug, &event, self.status()) == (Bug::IgnoresCancel, &Event::Cancel, Status::Waiting) {
            return Ok(());
        }
        let result = self.inner.handle(event, |action| match (bug, action) {
            (Bug::RepeatsItsFence, Action::Enter(_)) => emit(Action::Enter(Fence(1))),
            (Bug::DropsReleases, Action::Send { message, .. }) if message.kind() == "release" => {}
            (Bug::SendsToItself, Action::Send { message, .. }) => {
                emit(Action::Send { to: id, message });
            }
            (_, action) => emit(action),
        });
        match (bug, result) {
            (Bug::AcceptsMisuse, Err(Error::NotHeld)) => return Ok(()),
            (Bug::TrustsStrangers, Err(Error::NotAPeer { .. })) => return Ok(()),
            (Bug::ChangesOnError, Err(Error::BadMessage { .. })) => self.errors ^= 1,
            (Bug::EmitsOnError, Err(_)) => emit(Action::Enter(Fence(0))),
            (Bug::PanicsOnBadMessage, Err(Error::BadMessage { .. })) => panic!("cannot happen"),
            _ => {}
        }
        result
    }

    fn status(&self) -> Status {
        match (self.bug, self.inner.status()) {
            (Bug::RepeatsItsFence, Status::Held(_)) => Status::Held(Fence(1)),
            (_, status) => status,
        }
    }

    fn id(&self) -> NodeId {
        self.inner.id()
    }

    fn cluster_size(&self) -> u16 {
        self.inner.cluster_size()
    }

    fn needs_fifo(&self) -> bool {
        false
    }

    fn name(&self) -> &'static str {
        "sabotaged"
    }

    fn config_digest(&self) -> u64 {
        self.inner.config_digest()
    }
}

/// How a [`Desk`] goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Habit {
    ServesNewestFirst,
    BouncesRequests,
    /// Asks with a slip that has no encoding.
    Scribbles,
    /// Its only fault is the one that every desk has: it never checks its line for strangers.
    ServesOldestFirst,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Slip {
    Ask,
    Key(Fence),
    #[serde(skip)]
    Scribble,
}

impl Message for Slip {
    fn kind(&self) -> &'static str {
        match self {
            Self::Ask | Self::Scribble => "ask",
            Self::Key(_) => "key",
        }
    }
}

/// Node 0 lends a key to one node at a time.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Desk {
    habit: Habit,
    has_key: bool,
    granted: bool,
    line: Vec<NodeId>,
}

const DESK: NodeId = NodeId(0);

pub fn desk(habit: Habit) -> impl Fn(NodeId, u16) -> Result<Lifecycle<Desk>, ConfigError> {
    let start = move |id| Desk { habit, has_key: id == DESK, granted: false, line: Vec::new() };
    move |id, size| Lifecycle::new(id, size, |_| start(id))
}

impl Desk {
    fn tell_desk(&mut self, slip: Slip, cx: &mut Context<'_, Slip>) {
        if cx.id() == DESK { self.serve(DESK, slip, cx) } else { cx.send(DESK, slip) }
    }

    fn serve(&mut self, from: NodeId, slip: Slip, cx: &mut Context<'_, Slip>) {
        match (slip, self.habit) {
            (Slip::Ask, Habit::ServesNewestFirst) => self.line.push(from),
            (Slip::Ask | Slip::Scribble, _) => self.line.insert(0, from),
            (Slip::Key(_), _) => self.has_key = true,
        }
        if self.has_key
            && let Some(next) = self.line.pop()
        {
            self.has_key = false;
            if next == DESK { self.granted = true } else { cx.send(next, Slip::Key(cx.fence())) }
        }
    }
}

impl Algorithm for Desk {
    type Message = Slip;
    const NAME: &'static str = "desk";

    fn request(&mut self, cx: &mut Context<'_, Slip>) {
        let slip = if self.habit == Habit::Scribbles { Slip::Scribble } else { Slip::Ask };
        self.tell_desk(slip, cx);
    }

    fn receive(&mut self, from: NodeId, slip: Slip, cx: &mut Context<'_, Slip>) {
        if self.habit == Habit::BouncesRequests {
            cx.send(from, slip);
        } else if cx.id() == DESK {
            self.serve(from, slip, cx);
        } else {
            self.granted = true;
        }
    }

    fn may_enter(&self, _: &Local) -> bool {
        self.granted
    }

    fn release(&mut self, cx: &mut Context<'_, Slip>) {
        self.granted = false;
        self.tell_desk(Slip::Key(cx.fence()), cx);
    }

    fn fence_in(slip: &Slip) -> Option<Fence> {
        match slip {
            Slip::Ask | Slip::Scribble => None,
            Slip::Key(fence) => Some(*fence),
        }
    }

    fn check_message(&self, _: NodeId, _: &Slip, _: &Local) -> Result<(), Flaw> {
        Ok(())
    }
}
