//! Mutual TLS, or nothing.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs, io};

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::ConfigError;
use crate::address::Address;
use crate::platform::Stream;

/// How nodes know each other. There is no default: whoever can pose as a node can take any lock.
///
/// TLS uses rustls's default provider, aws-lc-rs, and neither reads nor sets the process-wide one.
/// rustls cannot choose between two, so an application that enables its `ring` feature must call
/// `CryptoProvider::install_default` for its own connections.
#[derive(Clone)]
pub struct Security(Option<Tls>);

#[derive(Clone)]
struct Tls {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    certificate: CertificateDer<'static>,
}

impl Security {
    /// Mutual TLS 1.3, from three PEM files: the authorities to trust, this node's certificate
    /// (followed by any intermediates) and its private key.
    ///
    /// Each node's certificate must have the host of its roster entry as a subject alternative
    /// name, and be good for both servers and clients.
    pub fn mutual_tls(
        authority: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, ConfigError> {
        let read = |path: &Path| {
            fs::read(path).map_err(|error| unusable(format_args!("{}", path.display()), error))
        };
        Self::mutual_tls_from_pem(
            &read(authority.as_ref())?,
            &read(certificate.as_ref())?,
            &read(key.as_ref())?,
        )
    }

    /// [`mutual_tls`](Self::mutual_tls), from PEM text in memory.
    pub fn mutual_tls_from_pem(
        authority: &[u8],
        certificate: &[u8],
        key: &[u8],
    ) -> Result<Self, ConfigError> {
        let mut roots = RootCertStore::empty();
        for root in certificates("the authority", authority)? {
            roots.add(root).map_err(|error| unusable("the authority", error))?;
        }
        let chain = certificates("the certificate", certificate)?;
        let key = sections("the key", "an unencrypted PEM private key", key)?.swap_remove(0);
        let tls = Tls::new(Arc::new(roots), chain, key)
            .map_err(|error| unusable("the certificate and key", error))?;
        Ok(Self(Some(tls)))
    }

    /// No encryption and no authentication: anyone who can reach a node's port can break the lock.
    pub fn insecure_plaintext() -> Self {
        Self(None)
    }

    /// Finds at start that this node was given another host's certificate.
    pub(crate) fn check_own(&self, address: &Address) -> Result<(), ConfigError> {
        let Some(tls) = &self.0 else { return Ok(()) };
        check_name(&tls.certificate, address).map_err(|error| unusable("the certificate", error))
    }

    /// Secures a connection that this node dialled, and checks that `peer` answered.
    pub(crate) async fn connect(
        &self,
        stream: Box<dyn Stream>,
        peer: &Address,
    ) -> io::Result<Box<dyn Stream>> {
        let Some(tls) = &self.0 else { return Ok(stream) };
        match tls.connector.connect(peer.host().clone(), stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(io::Error::other("it hung up on the TLS handshake, as a plaintext node does"))
            }
            Err(error) => Err(error),
        }
    }

    /// Secures an incoming connection. The caller has yet to say which node it is.
    pub(crate) async fn accept(
        &self,
        stream: Box<dyn Stream>,
    ) -> io::Result<(Box<dyn Stream>, Credentials)> {
        let Some(tls) = &self.0 else { return Ok((stream, Credentials::NotAskedFor)) };
        let stream = tls.acceptor.accept(stream).await?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned();
        let certificate =
            certificate.ok_or_else(|| io::Error::other(rustls::Error::NoCertificatesPresented))?;
        Ok((Box::new(stream), Credentials::Certificate(certificate)))
    }
}

impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_some() { "MutualTls" } else { "InsecurePlaintext" })
    }
}

impl Tls {
    fn new(
        roots: Arc<RootCertStore>,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        // Named outright, because the application may have installed another provider, or none.
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let versions = [&rustls::version::TLS13];
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain.clone(), key.clone_key())?;
        // Without resumption, every connection checks the certificates afresh.
        server.send_tls13_tickets = 0;
        let client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&versions)?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain.clone(), key)?;
        Ok(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
            certificate: chain[0].clone(),
        })
    }
}

/// What a caller has proved about itself.
pub(crate) enum Credentials {
    NotAskedFor,
    Certificate(CertificateDer<'static>),
}

impl Credentials {
    pub fn entitle_to(&self, address: &Address) -> bool {
        match self {
            Self::NotAskedFor => true,
            Self::Certificate(certificate) => check_name(certificate, address).is_ok(),
        }
    }
}

fn check_name(certificate: &CertificateDer<'_>, address: &Address) -> Result<(), rustls::Error> {
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, address.host())
}

fn certificates(what: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    sections(what, "PEM text with a `BEGIN CERTIFICATE` line", pem)
}

/// At least one section of the `expected` kind.
fn sections<T: PemObject>(what: &str, expected: &str, pem: &[u8]) -> Result<Vec<T>, ConfigError> {
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = pem {
        return Err(unusable(what, "it is in UTF-16; save it as ASCII or UTF-8"));
    }
    // A byte order mark or an indent would hide a `BEGIN` line.
    let text = String::from_utf8_lossy(pem).replace('\u{feff}', "");
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    // The parser's own errors quote the input, which may be a private key.
    let flaw = match T::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => return Ok(found),
        Ok(_) => "there is none",
        Err(pem::Error::IllegalSectionStart { .. } | pem::Error::MissingSectionEnd { .. }) => {
            "it is cut short, or has lost its line breaks"
        }
        Err(_) => "its contents are not base64",
    };
    Err(unusable(what, format_args!("expected {expected}, but {flaw}")))
}

fn unusable(what: impl fmt::Display, reason: impl fmt::Display) -> ConfigError {
    ConfigError::Tls { what: what.to_string(), reason: reason.to_string() }
}
