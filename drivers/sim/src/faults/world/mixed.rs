//! What each [`Use`] does, and which outputs go to the judge of such locks.

use mutex_cluster::{Error, Holder, Mode, Name, NodeId, Note, Output, Ticket};
use mutex_core::Protocol;

use super::World;
use crate::faults::failure::Entry;
use crate::faults::mixed::{Clocks, MixedJudge, Question, Sighting, State};
use crate::faults::{Breach, MixedCounts, Use};

impl<P: Protocol> World<P> {
    /// What has come of the [`Use`] steps so far.
    pub fn mixed_counts(&self) -> MixedCounts {
        self.mixed.counts
    }

    /// The modes of a node's holds that came of [`Use`] steps, oldest first. Revoked ones do not count.
    pub fn modes_held(&self, node: NodeId, name: &Name) -> Vec<Mode> {
        let mode = |(_, state)| if let State::Holding(mode) = state { Some(mode) } else { None };
        self.open_tickets(node, name).into_iter().filter_map(mode).collect()
    }

    pub(in crate::faults) fn mixed(&self) -> &MixedJudge {
        &self.mixed
    }

    pub(super) fn use_lock(
        &mut self,
        node: NodeId,
        name: &Name,
        action: Use,
    ) -> Result<(), Breach> {
        if !self.catch_up(node)? {
            return Ok(());
        }
        let open = self.open_tickets(node, name);
        let those = |is: fn(State) -> bool| open.iter().filter(move |t| is(t.1)).map(|t| t.0);
        match action {
            Use::Submit(request) => self.ask(node, name, Question::Request(request), None)?,
            Use::Replace(request) => {
                let old = those(|state| matches!(state, State::Holding(_))).next();
                self.ask(node, name, Question::Request(request), old)?;
            }
            Use::End(place) => {
                if let Some(&(ticket, _)) = open.get(place % open.len().max(1)) {
                    self.mixed.ended(node, name, ticket)?;
                    self.call(node, |cluster, now, out| cluster.cancel(now, name, ticket, out));
                }
            }
            Use::Downgrade => {
                if let Some(ticket) = those(|state| state == State::Holding(Mode::Exclusive)).next()
                {
                    self.mixed.downgraded(node, name, ticket)?;
                    accepted(
                        node,
                        self.call(node, |c, now, out| c.downgrade(now, name, ticket, out)),
                    )?;
                }
            }
            Use::WatchAgain => {
                for ticket in those(|state| state == State::Lagging) {
                    self.mixed.asked_again(node, name, ticket)?;
                    accepted(
                        node,
                        self.call(node, |c, now, out| c.watch_again(now, name, ticket, out)),
                    )?;
                }
            }
            Use::Holders => self.ask(node, name, Question::Holders, None)?,
            Use::Watch => self.ask(node, name, Question::Watch, None)?,
            Use::Revoke => self.ask(node, name, Question::Revoke, None)?,
        }
        self.carry_out(node)
    }

    fn open_tickets(&self, node: NodeId, name: &Name) -> Vec<(Ticket, State)> {
        self.mixed.open(name).filter(|open| open.0 == node).map(|open| (open.1, open.2)).collect()
    }

    fn ask(
        &mut self,
        node: NodeId,
        name: &Name,
        question: Question,
        old: Option<Ticket>,
    ) -> Result<(), Breach> {
        let result = self.call(node, |cluster, now, out| match question.clone() {
            Question::Request(request) => cluster.submit(now, name, request, old, out),
            Question::Holders => cluster.holders(now, name, out),
            Question::Watch => cluster.watch(now, name, out),
            Question::Revoke => cluster.revoke(now, name, out),
        });
        if let Some(ticket) = accepted(node, result)? {
            old.map_or(Ok(()), |old| self.mixed.ended(node, name, old))?;
            self.mixed.asked((node, self.hosts[node.index()].id), name, ticket, question);
        }
        Ok(())
    }

    /// Returns whether the output was about a lock of this judge's, and so is dealt with.
    pub(super) fn judge_mixed(
        &mut self,
        node: NodeId,
        output: &Output<P::Message>,
    ) -> Result<bool, Breach> {
        self.mixed.is_lenient = self.is_lenient();
        let clocks: Clocks = &|node| self.hosts[node.index()].clock.read(self.now);
        let judge = &mut self.mixed;
        let mut log = |name: &Name, what: String| {
            self.log.push(self.now, Entry::Told(node, name.clone(), what))
        };
        match *output {
            Output::Granted { ref name, ticket, fence } if judge.knows(name) => {
                log(name, format!("{ticket:?} holds, with fence {fence}"));
                judge.granted(node, name, (ticket, fence), clocks)?;
            }
            Output::Lost { ref name, ticket } if judge.knows(name) => {
                log(name, format!("{ticket:?} is lost"));
                judge.lost(node, name, ticket, clocks)?;
            }
            Output::Refused { ref name, ticket, why } if judge.knows(name) => {
                log(name, format!("{ticket:?} is refused: {why}"));
                judge.refused(node, name, ticket, why)?;
            }
            Output::Revoked { ref name, ticket, until } if judge.knows(name) => {
                log(name, format!("{ticket:?} is revoked"));
                judge.revoked(node, name, ticket, until)?;
            }
            Output::Holders { ref name, ticket, ref holders } if judge.knows(name) => {
                let list = Vec::from_iter(holders.iter().map(sighting));
                log(name, format!("{ticket:?} sees {list:?}"));
                judge.listed(node, name, (ticket, list), clocks)?;
            }
            Output::Lease { until } => {
                judge.leased(node, until);
                return Ok(false);
            }
            Output::Note(ref note) if note.is_error() || *note == Note::Removed => {
                judge.gave_cause(node);
                return Ok(false);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn sighting(holder: &Holder) -> Sighting {
    let Holder { node, ticket, fence, ref label, .. } = *holder;
    Sighting { node, ticket, fence, label: label.clone() }
}

/// Limits are there to be reached.
fn accepted<T>(node: NodeId, result: Option<Result<T, Error>>) -> Result<Option<T>, Breach> {
    match result.transpose() {
        Err(Error::TooManyLocks { .. } | Error::TooManyTickets { .. }) => Ok(None),
        result => result.map_err(|error| Breach::Refused { node, error }),
    }
}
