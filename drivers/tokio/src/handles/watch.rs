//! Following the holders of one lock.

use std::fmt;

use mutex_cluster::Holder;

use super::Locks;
use super::claim::Claim;
use crate::error::Error;
use crate::member::{Answer, Question};

/// The holders of a lock as they change, from [`Locks::watch`].
///
/// It keeps only the last list, so one that is read slowly skips changes and costs nothing more.
#[must_use = "a watch does nothing until `next` is awaited"]
pub struct Watch {
    locks: Locks,
    name: String,
    claim: Option<Claim>,
    stage: Stage,
    last: Option<Vec<Holder>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Answered,
    Asked,
    /// An answer that arrived between two calls was put aside as old. The next is not, so that a caller
    /// who never waits still gets one.
    AskedAfresh,
}

impl Watch {
    pub(super) fn new(locks: Locks, name: &str) -> Self {
        Self { locks, name: name.to_owned(), claim: None, stage: Stage::Answered, last: None }
    }

    /// The present holders at the first call. Later calls wait until they differ from the last list.
    /// It waits through failures for as long as it takes. Cancel-safe.
    ///
    /// # Errors
    ///
    /// Those of [`Locks::lock`].
    pub async fn next(&mut self) -> Result<Vec<Holder>, Error> {
        let is_old = |claim: &mut Claim| {
            self.stage == Stage::Asked && claim.with(|state, receipt| state.has_answer(receipt))
        };
        let mut asked =
            if self.claim.take_if(is_old).is_some() { Stage::AskedAfresh } else { Stage::Asked };
        loop {
            let at_once = match &mut self.claim {
                None => {
                    let (claim, answer, _) =
                        Claim::ask(self.locks.running(), &self.name, Question::Watch)?;
                    self.claim = Some(claim);
                    answer
                }
                Some(claim) if self.stage == Stage::Answered => {
                    claim.with(|state, receipt| state.ask_again(receipt))?
                }
                Some(_) => {
                    asked = self.stage;
                    None
                }
            };
            self.stage = asked;
            let answer = match (at_once, &mut self.claim) {
                (None, Some(claim)) => claim.answer().await?,
                (answer, _) => answer,
            };
            (self.stage, asked) = (Stage::Answered, Stage::Asked);
            match answer {
                Some(Answer::Holders(holders)) if self.is_news(&holders) => {
                    return Ok(self.last.insert(*holders).clone());
                }
                Some(Answer::Refused(why)) => {
                    return Err(Error::Refused { name: self.name.clone(), why: *why });
                }
                _ => {}
            }
        }
    }

    /// Ages move on all the time, and are no news.
    fn is_news(&self, holders: &[Holder]) -> bool {
        let key = |holder: &Holder| {
            (holder.node, holder.ticket, holder.fence, holder.mode, holder.is_revoked)
        };
        self.last.as_ref().is_none_or(|last| !last.iter().map(key).eq(holders.iter().map(key)))
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").field("name", &self.name).finish_non_exhaustive()
    }
}
