//! How two nodes meet. The caller sends a [`Hello`], and the other node an [`Answer`]. If the caller
//! then confirms, the connection becomes the pair's link.
//!
//! Every node dials every peer that it has no link to, so that each learns for itself what is wrong.
//! Only the lower id ever confirms; a call from the higher id is a probe.
//!
//! Two processes with one id could each be part of a majority. So a node links only to the
//! incarnation that answers at the roster's address: before it takes a call, it calls back.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use mutex_cluster::{Greeting, Incarnation, Mismatch, Rights};
use mutex_core::NodeId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};
use tokio_util::bytes::BytesMut;
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

use super::address::Address;
use super::errands::Errand;
use super::link::{self, Link};
use super::security::Channel;
use super::socket::Socket;
use super::{Connections, Dialer, Setup};
use crate::error::{PeerError, Refusal};
use crate::platform::Stream;

/// With the versions that follow it, the start of a greeting in every release.
const MAGIC: &[u8] = b"mutex-tokio";
/// Of the greetings and framing, and of the messages in the frames.
const WIRE_VERSION: (u16, u16) = (2, mutex_cluster::WIRE_VERSION);
/// Room for the largest roster of the longest host names.
const MAX_GREETING: usize = 32 << 10;
/// For each step of a handshake.
pub(super) const PATIENCE: Duration = Duration::from_secs(5);
/// For a connection, which includes looking up a name.
pub(super) const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
/// A node that is still calling back says so this often, and at most this many times.
const WAITS: (Duration, u32) = (Duration::from_secs(2), 15);

pub(super) type Greetings = Framed<Box<dyn Channel>, LengthDelimitedCodec>;

/// The cluster's part in a handshake.
pub(crate) trait Greeter: Send + Sync {
    /// `None` once the node has stopped.
    fn greeting(&self) -> Option<Greeting>;

    fn greet(&self, greeting: &Greeting);
}

/// A caller's first words.
#[derive(Serialize, Deserialize)]
pub(super) enum Opening {
    Peer(Box<Hello>),
    /// Asks for nothing but the [`Hello`].
    Inquiry,
    Client(Errand),
}

/// Who a node is, and all that its peers must agree with.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Hello {
    pub cluster_name: String,
    pub greeting: Greeting,
    id: NodeId,
    since: u64,
    incarnation: Incarnation,
}

impl Hello {
    fn check(&self, theirs: &Self) -> Result<(), Mismatch> {
        Mismatch::check("cluster name", &self.cluster_name, &theirs.cluster_name)?;
        self.greeting.check(&theirs.greeting)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Wait,
    Verdict(Box<Hello>, Result<(), Refusal>),
}

#[derive(Serialize, Deserialize)]
struct Confirmation;

/// A connection to a peer that has passed every check.
pub(super) struct Connection {
    pub peer: NodeId,
    pub incarnation: Incarnation,
    greetings: Greetings,
}

/// A caller that stays.
pub(super) enum Visitor {
    Peer(Connection),
    Client(Greetings, Rights),
}

impl Connection {
    pub async fn confirm(&mut self) -> Result<(), PeerError> {
        send(&mut self.greetings, &Confirmation).await
    }

    pub fn into_link(self, detach: bool) -> Result<Link, PeerError> {
        Ok(Link::new(self.greetings, detach, link::BYTES_PER_TURN)?.of(self.incarnation))
    }
}

impl Connections {
    fn hello(&self) -> Result<Box<Hello>, PeerError> {
        let Setup { cluster_name, id, since, incarnation, greeter, .. } = &self.setup;
        let (cluster_name, greeting) =
            (cluster_name.clone(), greeter.greeting().ok_or(PeerError::Closed)?);
        Ok(Box::new(Hello {
            cluster_name,
            greeting,
            id: *id,
            since: *since,
            incarnation: *incarnation,
        }))
    }

    /// Lets the cluster learn from a node that has proved to be at a roster address, whatever else is wrong.
    fn greet(&self, hello: &Hello) {
        if hello.cluster_name == self.setup.cluster_name {
            self.setup.greeter.greet(&hello.greeting);
        }
    }

    pub(super) async fn call(&self, peer: NodeId) -> Result<Connection, PeerError> {
        let (address, since) = &self.links.table().seat(peer).cloned().ok_or(PeerError::Closed)?;
        if *since > 0 {
            self.check_newcomer(peer, address).await?;
        }
        let socket = Socket::new(within(CONNECT_PATIENCE, self.connect(address)).await?);
        let mut greetings =
            greetings(within(PATIENCE, self.setup.transport.connect(socket, address)).await?);
        let own = self.hello()?;
        send(&mut greetings, &Opening::Peer(own.clone())).await?;
        for _ in 0..=WAITS.1 {
            if let Answer::Verdict(hello, verdict) = decode(&receive(&mut greetings).await?)? {
                self.greet(&hello);
                own.check(&hello)?;
                Mismatch::check("id at that address", &peer.0, &hello.id.0)?;
                Mismatch::check("generation that added that node", since, &hello.since)?;
                verdict?;
                return Ok(Connection { peer, incarnation: hello.incarnation, greetings });
            }
        }
        Err(PeerError::Silent(WAITS.0 * WAITS.1))
    }

    /// A mistyped address may be in another cluster, and if two clusters greet each other, one stops.
    /// So a node that has no vote yet is first asked who it is.
    async fn check_newcomer(&self, peer: NodeId, address: &Address) -> Result<(), PeerError> {
        let own = self.hello()?.greeting;
        if own.roster().and_then(|roster| roster.seat(peer)).is_some_and(|seat| seat.votes) {
            return Ok(());
        }
        let Setup { cluster_name, transport, platform, .. } = &self.setup;
        let dialer = Dialer {
            cluster_name: cluster_name.clone(),
            transport: transport.clone(),
            platform: platform.clone(),
        };
        Ok(own.check(&dialer.inquire(address).await?)?)
    }

    /// TCP repeats a lost opening packet only after a second, then two. So new attempts race the
    /// first, which is kept in case it is merely slow.
    async fn connect(&self, address: &Address) -> std::io::Result<Box<dyn Stream>> {
        let (began, mut attempts) = (Instant::now(), VecDeque::new());
        loop {
            attempts.push_back(self.setup.platform.connect(address.as_str()));
            if attempts.len() > 3 {
                attempts.remove(1);
            }
            let first = poll_fn(|cx| {
                let mut polls = attempts.iter_mut().map(|attempt| attempt.as_mut().poll(cx));
                polls.find(Poll::is_ready).unwrap_or(Poll::Pending)
            });
            if let Ok(outcome) = timeout(self.longest_pause(began.elapsed()), first).await {
                return outcome;
            }
        }
    }

    /// `None` if the call was a probe, or an errand that is done.
    pub(super) async fn answer(
        &self,
        stream: Box<dyn Stream>,
    ) -> Result<Option<Visitor>, PeerError> {
        let channel = within(PATIENCE, self.setup.transport.accept(Socket::new(stream))).await?;
        let mut greetings = greetings(channel);
        let hello = match decode(&receive(&mut greetings).await?) {
            Ok(Opening::Peer(hello)) => Ok(hello),
            Ok(Opening::Inquiry) => {
                return send(&mut greetings, &Answer::Verdict(self.hello()?, Ok(())))
                    .await
                    .map(|()| None);
            }
            Ok(Opening::Client(errand)) => return self.answer_client(errand, greetings).await,
            Err(error) => Err(error),
        };
        let verdict = match &hello {
            Ok(hello) => self.vet(hello, &mut greetings).await?,
            Err(PeerError::Mismatch(_)) => Err(Refusal::Terms),
            Err(stranger) => return Err(stranger.clone()),
        };
        let own = self.hello()?;
        send(&mut greetings, &Answer::Verdict(own.clone(), verdict.clone())).await?;
        let hello = hello?;
        own.check(&hello)?;
        verdict?;
        if hello.id > self.setup.id {
            return Ok(None);
        }
        let Confirmation = decode(&receive(&mut greetings).await?)?;
        Ok(Some(Visitor::Peer(Connection {
            peer: hello.id,
            incarnation: hello.incarnation,
            greetings,
        })))
    }

    /// The addresses from which this node believes news of rosters: those of its peers. One that began
    /// alone may have lost its folder since, and all knowledge of its peers. It goes by the caller's roster.
    fn credible_addresses(&self, caller: &Hello) -> Result<Vec<Address>, PeerError> {
        let own = self.hello()?.greeting;
        if own.roster().is_some_and(|own| own.generation() == 0 && own.seats().len() == 1) {
            let seat = caller.greeting.roster().and_then(|roster| roster.seat(caller.id));
            return Ok(Vec::from_iter(seat.and_then(|seat| Address::parse(seat.address()).ok())));
        }
        let address = |peer| Some(self.links.table().seat(peer)?.0.clone());
        Ok(self.links.peers().filter_map(address).collect())
    }

    async fn vet(
        &self,
        hello: &Hello,
        greetings: &mut Greetings,
    ) -> Result<Result<(), Refusal>, PeerError> {
        if self.credible_addresses(hello)?.iter().any(|at| greetings.get_ref().is_entitled_to(at)) {
            self.greet(hello);
        }
        if self.hello()?.check(hello).is_err() {
            return Ok(Err(Refusal::Terms));
        }
        let seat = self.links.table().seat(hello.id).cloned();
        let Some((address, _)) = seat.filter(|&(_, since)| since == hello.since) else {
            return Ok(Err(Refusal::NotInRoster));
        };
        if !greetings.get_ref().is_entitled_to(&address) {
            return Ok(Err(Refusal::Certificate));
        }
        let genuine = match hello.id.cmp(&self.setup.id) {
            Ordering::Less => match keep_waiting(greetings, self.call(hello.id)).await? {
                Ok(call_back) => Some(call_back.incarnation),
                Err(problem) => return Ok(Err(Refusal::Unreachable(problem.to_string()))),
            },
            Ordering::Equal => return Ok(Err(Refusal::DuplicateId)),
            // A probe gains nothing, and calling back a call back would never end.
            Ordering::Greater => self.working_link(hello.id).and_then(|link| link.incarnation()),
        };
        let is_twin = genuine.is_some_and(|incarnation| incarnation != hello.incarnation);
        Ok(if is_twin { Err(Refusal::DuplicateId) } else { Ok(()) })
    }
}

/// Awaits `work`, and tells the caller now and then not to give up.
async fn keep_waiting<T>(
    greetings: &mut Greetings,
    work: impl Future<Output = T>,
) -> Result<T, PeerError> {
    let mut work = pin!(work);
    for _ in 0..WAITS.1 {
        match timeout(WAITS.0, &mut work).await {
            Ok(outcome) => return Ok(outcome),
            Err(_) => send(greetings, &Answer::Wait).await?,
        }
    }
    Err(PeerError::Silent(WAITS.0 * WAITS.1))
}

pub(super) async fn within<T, E>(
    patience: Duration,
    step: impl Future<Output = Result<T, E>>,
) -> Result<T, PeerError>
where
    PeerError: From<E>,
{
    Ok(timeout(patience, step).await.map_err(|_| PeerError::Silent(patience))??)
}

pub(super) fn greetings(channel: Box<dyn Channel>) -> Greetings {
    LengthDelimitedCodec::builder().max_frame_length(MAX_GREETING).new_framed(channel)
}

pub(super) async fn send(
    greetings: &mut Greetings,
    greeting: &impl Serialize,
) -> Result<(), PeerError> {
    let frame = postcard::to_extend(&(WIRE_VERSION, greeting), MAGIC.to_vec())
        .map_err(PeerError::bad_frame)?;
    within(PATIENCE, greetings.send(frame.as_slice())).await
}

pub(super) async fn receive(greetings: &mut Greetings) -> Result<BytesMut, PeerError> {
    let frame =
        timeout(PATIENCE, greetings.next()).await.map_err(|_| PeerError::Silent(PATIENCE))?;
    frame.ok_or(PeerError::Closed)?.map_err(|error| {
        let oversized =
            error.get_ref().is_some_and(|cause| cause.is::<LengthDelimitedCodecError>());
        if oversized { PeerError::Stranger } else { error.into() }
    })
}

pub(super) fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T, PeerError> {
    let versioned = frame.strip_prefix(MAGIC).ok_or(PeerError::Stranger)?;
    let (version, body) = postcard::take_from_bytes(versioned).map_err(PeerError::bad_frame)?;
    Mismatch::check("wire version", &WIRE_VERSION, &version)?;
    postcard::from_bytes(body).map_err(PeerError::bad_frame)
}
