//! The requester's rules: collect the vote of every member of a quorum.

use heapless::Vec;
use mutex_core::{Fence, Flaw, NodeId, Timestamp};

use crate::MaekawaMessage;

/// Sends a message to a voter. No rule sends more than one to the same voter.
pub(crate) type ToVoter<'a> = &'a mut dyn FnMut(NodeId, MaekawaMessage);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Vote {
    /// The voter has not answered.
    Awaited,
    /// The voter has failed this request, or been yielded to, and has not granted since.
    Refused,
    Granted,
}

/// Where the open request stands with one member of its quorum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Ballot {
    voter: NodeId,
    vote: Vote,
    /// An INQUIRE is remembered: it may come before the FAILED that obliges this node to yield, and
    /// even before the grant that it is about.
    inquired: bool,
}

impl Ballot {
    fn is_wanted_back(&self) -> bool {
        self.vote == Vote::Granted && self.inquired
    }
}

/// The open request. An idle node has no ballots, and timestamp 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Requester<const CAP: usize> {
    timestamp: Timestamp,
    ballots: Vec<Ballot, CAP>,
}

impl<const CAP: usize> Requester<CAP> {
    pub(crate) fn request(&mut self, timestamp: Timestamp, quorum: &[NodeId], send: ToVoter) {
        self.timestamp = timestamp;
        for &voter in quorum {
            // A quorum has no more members than there is room for.
            _ = self.ballots.push(Ballot { voter, vote: Vote::Awaited, inquired: false });
            send(voter, MaekawaMessage::Request(timestamp));
        }
    }

    pub(crate) fn on_grant(&mut self, voter: NodeId, send: ToVoter) {
        self.update(voter, send, |ballot| ballot.vote = Vote::Granted);
    }

    pub(crate) fn on_failed(&mut self, voter: NodeId, about: Timestamp, send: ToVoter) {
        // A FAILED that its voter's grant has overtaken is no longer true.
        if about == self.timestamp && self.vote_of(voter) == Some(Vote::Awaited) {
            self.update(voter, send, |ballot| ballot.vote = Vote::Refused);
        }
    }

    pub(crate) fn on_inquire(&mut self, voter: NodeId, about: Timestamp, send: ToVoter) {
        // One about an earlier request has been answered by that request's RELEASE.
        if about == self.timestamp {
            self.update(voter, send, |ballot| ballot.inquired = true);
        }
    }

    pub(crate) fn release(&mut self, fence: Fence, send: ToVoter) {
        for ballot in &self.ballots {
            send(ballot.voter, MaekawaMessage::Release(fence));
        }
        self.ballots.clear();
        self.timestamp = Timestamp(0);
    }

    pub(crate) fn has_every_vote(&self) -> bool {
        self.ballots.iter().all(|ballot| ballot.vote == Vote::Granted)
    }

    fn update(&mut self, voter: NodeId, send: ToVoter, change: fn(&mut Ballot)) {
        self.ballots.iter_mut().filter(|ballot| ballot.voter == voter).for_each(change);
        self.answer_inquiries(send);
    }

    /// A request that someone has refused yields every vote that is wanted back. One that has all
    /// its votes enters, and its RELEASE will be the answer. Any other waits to see which it becomes.
    fn answer_inquiries(&mut self, send: ToVoter) {
        let (refused, complete) = (self.is_refused(), self.has_every_vote());
        for ballot in self.ballots.iter_mut().filter(|ballot| ballot.is_wanted_back()) {
            if refused {
                ballot.vote = Vote::Refused;
                send(ballot.voter, MaekawaMessage::Yield);
            }
            ballot.inquired = !refused && !complete;
        }
    }

    fn is_refused(&self) -> bool {
        self.ballots.iter().any(|ballot| ballot.vote == Vote::Refused)
    }

    fn ballot(&self, voter: NodeId) -> Option<&Ballot> {
        self.ballots.iter().find(|ballot| ballot.voter == voter)
    }

    pub(crate) fn vote_of(&self, voter: NodeId) -> Option<Vote> {
        self.ballot(voter).map(|ballot| ballot.vote)
    }

    pub(crate) fn timestamp(&self) -> Timestamp {
        self.timestamp
    }

    pub(crate) fn voters(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.ballots.iter().map(|ballot| ballot.voter)
    }
}

/// What cannot occur.
impl<const CAP: usize> Requester<CAP> {
    pub(crate) fn check_grant(&self, voter: NodeId) -> Result<(), Flaw> {
        let awaited = matches!(self.vote_of(voter), Some(Vote::Awaited | Vote::Refused));
        Flaw::impossible_if(!awaited, "this node is not waiting for that vote")
    }

    /// `latest` is this node's clock, which bounds the requests that it has closed.
    pub(crate) fn check_about(
        &self,
        voter: NodeId,
        about: Timestamp,
        latest: Timestamp,
    ) -> Result<(), Flaw> {
        let newest = if self.ballots.is_empty() { latest } else { self.timestamp };
        let unmade = about == Timestamp(0) || about > newest;
        let unasked = about == self.timestamp && self.ballot(voter).is_none();
        Flaw::impossible_if(unmade || unasked, "its sender got no such request")
    }

    pub(crate) fn check_inquire(&self, voter: NodeId, about: Timestamp) -> Result<(), Flaw> {
        let repeated = about == self.timestamp && self.ballot(voter).is_some_and(|b| b.inquired);
        Flaw::impossible_if(repeated, "its sender has already inquired")
    }

    pub(crate) fn check_state(&self) -> Result<(), Flaw> {
        let decided = self.is_refused() || self.has_every_vote();
        let unanswered = decided && self.ballots.iter().any(Ballot::is_wanted_back);
        Flaw::impossible_if(unanswered, "an inquiry should have been answered")
    }
}
