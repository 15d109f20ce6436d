//! A question about a lock, waiting or answered. Dropping it ends it, which is what makes every call
//! cancel-safe.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use crate::error::Failure;
use crate::member::{Answer, Asked, Question, Receipt, State};
use crate::runtime::Running;

pub(super) struct Claim {
    node: Arc<Running>,
    receipt: Receipt,
}

impl Claim {
    /// Asks, and waits for the answer. It asks again if a grant is lost before it is seen.
    pub async fn answered(
        node: &Arc<Running>,
        name: &str,
        question: impl Fn() -> Question,
    ) -> Result<(Self, Answer), Failure> {
        loop {
            let (mut claim, answer, should_yield) = Self::ask(node, name, question())?;
            let mut answer = match answer {
                Some(answer) => Some(answer),
                None => claim.answer().await?,
            };
            if should_yield {
                tokio::task::yield_now().await;
                answer.take_if(|answer| {
                    matches!(answer, Answer::Granted(_)) && claim.remaining().is_none()
                });
            }
            if let Some(answer) = answer {
                return Ok((claim, answer));
            }
        }
    }

    /// Also gives the answer if it came at once, and whether the task should then yield.
    #[inline]
    pub fn ask(
        node: &Arc<Running>,
        name: &str,
        question: Question,
    ) -> Result<(Self, Option<Answer>, bool), Failure> {
        let Asked { receipt, answer, should_yield, should_flush } =
            node.member().with(|state| state.ask(name, question))?;
        if should_flush {
            node.flush();
        }
        Ok((Self { node: node.clone(), receipt }, answer, should_yield))
    }

    pub async fn answer(&mut self) -> Result<Option<Answer>, Failure> {
        poll_fn(|cx| self.with(|state, receipt| state.poll_answer(receipt, cx.waker()))).await
    }

    #[inline]
    pub fn with<T>(&mut self, change: impl FnOnce(&mut State, &mut Receipt) -> T) -> T {
        self.node.member().with(|state| change(state, &mut self.receipt))
    }

    pub fn node(&self) -> &Arc<Running> {
        &self.node
    }

    pub fn name(&self) -> &str {
        self.receipt.name().as_str()
    }

    /// How long its hold is still sure, if it is.
    pub fn remaining(&self) -> Option<Duration> {
        self.node.member().with(|state| state.remaining(&self.receipt))
    }

    /// Ends when the node has seen that the hold is over.
    pub async fn told_of_loss(&self) {
        self.node
            .member()
            .until(|state| state.remaining(&self.receipt).is_none().then_some(()))
            .await;
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.with(|state, receipt| state.end(receipt)) || self.node.is_local() {
            self.node.flush();
        }
    }
}
