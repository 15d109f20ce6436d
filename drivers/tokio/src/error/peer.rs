//! Why two nodes are not connected.

use std::error::Error;
use std::io;
use std::time::Duration;

use mutex_cluster::Mismatch;
use serde::{Deserialize, Serialize};

use super::Cause;

/// Why there is no link to a peer. The node keeps trying.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PeerError {
    /// The network failed, or the peer's name could not be looked up.
    #[error("{0}")]
    Io(#[source] Cause<io::Error>),
    /// TLS failed.
    #[error("TLS: {meaning} ({error})")]
    Tls {
        /// What that means, in plain words.
        meaning: &'static str,
        /// What rustls said.
        #[source]
        error: Cause<dyn Error + Send + Sync>,
    },
    /// The peer's settings differ.
    #[error("{0}")]
    Mismatch(#[from] Mismatch),
    /// One side turned the other away.
    #[error("refused: {0}")]
    Refused(#[from] Refusal),
    /// What answered does not speak this protocol.
    #[error("it is not a mutex-tokio node, or only one side uses TLS")]
    Stranger,
    /// A client found a member of another cluster than the one that it connected to.
    #[error("it belongs to another cluster")]
    OtherCluster,
    /// A frame is too large, or does not decode.
    #[error("it sent a bad frame: {0}")]
    BadFrame(#[source] Cause<dyn Error + Send + Sync>),
    /// The peer closed the connection.
    #[error("it closed the connection")]
    Closed,
    /// Nothing arrived for this long.
    #[error("it was silent for {0:?}")]
    Silent(Duration),
    /// Too much was waiting to be sent to it.
    #[error("it does not read what it is sent")]
    Backlog,
}

/// Why a node turned a caller away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The two nodes' settings differ.
    #[error("the caller's settings differ")]
    Terms,
    /// The caller's certificate is not for its host.
    #[error("the caller's certificate does not match the roster entry that it claims")]
    Certificate,
    /// Another process answers at the caller's address.
    #[error("two processes have the caller's id")]
    DuplicateId,
    /// A node calls back before it takes a call. That failed, in these words.
    #[error("the caller cannot be called back at its roster address: {0:?}")]
    Unreachable(String),
    /// The caller was removed, or added only a moment ago.
    #[error("the caller is not in the roster")]
    NotInRoster,
    /// The call found no room, or made room for a newer one.
    #[error("too many handshakes at once")]
    Crowded,
    /// The member has as many clients as [`Limits::clients`](crate::Limits::clients), or its limit on
    /// open files, allows.
    #[error("the member has as many clients as its limits, or its open files, allow")]
    TooManyClients,
}

impl From<io::Error> for PeerError {
    fn from(error: io::Error) -> Self {
        #[cfg(any(feature = "aws-lc-rs", feature = "ring"))]
        if let Some(tls) = error.get_ref().and_then(|cause| cause.downcast_ref()) {
            return Self::from_tls(tls);
        }
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(error.into()),
        }
    }
}

impl PeerError {
    pub(crate) fn bad_frame(cause: impl Error + Send + Sync + 'static) -> Self {
        Self::BadFrame(Cause::any(cause))
    }

    #[cfg(any(feature = "aws-lc-rs", feature = "ring"))]
    fn from_tls(error: &rustls::Error) -> Self {
        use rustls::AlertDescription::{CertificateExpired, DecryptError, UnknownCA};
        use rustls::CertificateError::{BadSignature, UnknownIssuer};
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

        let meaning = match error {
            InvalidMessage(_) => return Self::Stranger,
            InvalidCertificate(UnknownIssuer | BadSignature) => {
                "its certificate is from an authority that we do not trust"
            }
            InvalidCertificate(_) => "we cannot accept its certificate",
            AlertReceived(UnknownCA | DecryptError) => {
                "it does not trust the authority of our certificate"
            }
            AlertReceived(CertificateExpired) => "by its clock, our certificate is out of date",
            AlertReceived(_) => "it turned us away",
            _ => "the connection failed",
        };
        Self::Tls { meaning, error: Cause::any(error.clone()) }
    }
}
