//! How two nodes meet. The caller sends a [`Hello`], and the other node an [`Answer`].
//!
//! Every node dials every peer that it has no link to, so that each learns for itself what is wrong.
//! Only a call from the lower id becomes the pair's link; a call from the higher id is a probe.
//!
//! Two processes with one id could each be part of a majority. So a node links only to the
//! incarnation that answers at the roster's address: before it takes a call, it calls back.

use std::cmp::Ordering;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::{SinkExt, StreamExt};
use mutex_cluster::{Incarnation, Terms};
use mutex_core::NodeId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use tokio_util::codec::{Framed, LengthDelimitedCodec, LengthDelimitedCodecError};

use crate::PeerError;
use crate::identity::{Identity, same};
use crate::platform::Stream;
use crate::security::Credentials;
use crate::shared::Shared;

/// With the versions that follow it, the start of a greeting in every release.
const MAGIC: &[u8] = b"mutex-tokio";
/// Of the greetings and framing, and of the messages in the frames.
const WIRE_VERSION: (u16, u16) = (1, mutex_cluster::WIRE_VERSION);
/// Room for the largest roster of the longest host names.
const MAX_GREETING: usize = 32 << 10;
const TIMEOUT: Duration = Duration::from_secs(5);

type Greetings = Framed<Box<dyn Stream>, LengthDelimitedCodec>;

/// Who a node is, and all that its peers must agree with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub cluster: Identity,
    pub terms: Terms,
    pub id: NodeId,
    pub incarnation: Incarnation,
}

impl Hello {
    fn check(&self, theirs: &Self) -> Result<(), PeerError> {
        self.cluster.check(&theirs.cluster)?;
        self.terms.check(&theirs.terms).map_err(|cause| PeerError::Mismatch(cause.to_string()))
    }
}

#[derive(Serialize, Deserialize)]
struct Answer {
    hello: Hello,
    refusal: Option<Refusal>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, thiserror::Error)]
enum Refusal {
    #[error("the caller's settings differ")]
    Terms,
    #[error("the caller's certificate does not match the roster entry that it claims")]
    Certificate,
    #[error("two processes have the caller's id")]
    DuplicateId,
    #[error("the caller cannot be called back at its roster address")]
    Unreachable,
}

/// A connection to a peer that has passed every check.
pub(crate) struct Connection {
    pub peer: NodeId,
    pub incarnation: Incarnation,
    pub stream: Box<dyn Stream>,
    /// What arrived along with the greeting.
    pub unread: BytesMut,
}

impl Connection {
    fn new(hello: &Hello, greetings: Greetings) -> Self {
        let parts = greetings.into_parts();
        let (peer, incarnation) = (hello.id, hello.incarnation);
        Self { peer, incarnation, stream: parts.io, unread: parts.read_buf }
    }
}

pub(crate) async fn dial(shared: &Shared, peer: NodeId) -> Result<Connection, PeerError> {
    in_time(async {
        let address = &shared.roster[peer.index()];
        let stream = shared.platform.connect(address.as_str()).await?;
        let mut greetings = greetings(shared.security.connect(stream, address).await?);
        send(&mut greetings, &shared.hello).await?;
        let Answer { hello, refusal } = decode(&receive(&mut greetings).await?)?;
        shared.hello.check(&hello)?;
        if hello.id != peer {
            return Err(PeerError::Mismatch(format!("node {} answers at its address", hello.id)));
        }
        match refusal {
            Some(refusal) => Err(refusal.into()),
            None => Ok(Connection::new(&hello, greetings)),
        }
    })
    .await
}

pub(crate) async fn answer(
    shared: &Shared,
    stream: Box<dyn Stream>,
) -> Result<Connection, PeerError> {
    in_time(async {
        let (stream, credentials) = shared.security.accept(stream).await?;
        let mut greetings = greetings(stream);
        let hello = decode::<Hello>(&receive(&mut greetings).await?);
        let refusal = match &hello {
            Ok(hello) => vet(shared, hello, &credentials).await.err(),
            Err(PeerError::Mismatch(_)) => Some(Refusal::Terms),
            Err(stranger) => return Err(stranger.clone()),
        };
        send(&mut greetings, &Answer { hello: shared.hello.clone(), refusal }).await?;
        let hello = hello?;
        shared.hello.check(&hello)?;
        match refusal {
            Some(refusal) => Err(refusal.into()),
            None => Ok(Connection::new(&hello, greetings)),
        }
    })
    .await
}

async fn vet(shared: &Shared, hello: &Hello, credentials: &Credentials) -> Result<(), Refusal> {
    shared.hello.check(hello).map_err(|_| Refusal::Terms)?;
    let address = shared.roster.get(hello.id.index()).ok_or(Refusal::Terms)?;
    if !credentials.entitle_to(address) {
        return Err(Refusal::Certificate);
    }
    let genuine = match hello.id.cmp(&shared.hello.id) {
        Ordering::Less => {
            let call_back = timeout(TIMEOUT / 2, dial(shared, hello.id)).await;
            Some(call_back.ok().and_then(Result::ok).ok_or(Refusal::Unreachable)?.incarnation)
        }
        Ordering::Equal => return Err(Refusal::DuplicateId),
        // A probe gains nothing, and calling back a call back would never end.
        Ordering::Greater => shared.with(|state| state.effects.peers.incarnation(hello.id)),
    };
    match genuine {
        Some(incarnation) if incarnation != hello.incarnation => Err(Refusal::DuplicateId),
        _ => Ok(()),
    }
}

async fn in_time(
    handshake: impl Future<Output = Result<Connection, PeerError>>,
) -> Result<Connection, PeerError> {
    timeout(TIMEOUT, handshake).await.unwrap_or(Err(PeerError::Silent(TIMEOUT)))
}

fn greetings(stream: Box<dyn Stream>) -> Greetings {
    LengthDelimitedCodec::builder().max_frame_length(MAX_GREETING).new_framed(stream)
}

async fn send(greetings: &mut Greetings, greeting: &impl Serialize) -> Result<(), PeerError> {
    let frame = postcard::to_extend(&(WIRE_VERSION, greeting), MAGIC.to_vec())
        .map_err(PeerError::bad_frame)?;
    Ok(greetings.send(frame.as_slice()).await?)
}

async fn receive(greetings: &mut Greetings) -> Result<BytesMut, PeerError> {
    greetings.next().await.ok_or(PeerError::Closed)?.map_err(|error| {
        let oversized =
            error.get_ref().is_some_and(|cause| cause.is::<LengthDelimitedCodecError>());
        if oversized { PeerError::Stranger } else { error.into() }
    })
}

fn decode<T: DeserializeOwned>(frame: &[u8]) -> Result<T, PeerError> {
    let versioned = frame.strip_prefix(MAGIC).ok_or(PeerError::Stranger)?;
    let (version, body) = postcard::take_from_bytes(versioned).map_err(PeerError::bad_frame)?;
    same("wire version", &WIRE_VERSION, &version)?;
    postcard::from_bytes(body).map_err(PeerError::bad_frame)
}

impl From<Refusal> for PeerError {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal.to_string())
    }
}
