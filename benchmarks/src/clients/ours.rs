//! `mutex-tokio` through its guards, with the default lease and recovery on.

use std::time::Duration;

use anyhow::{Result, bail};
use mutex_tokio::{Config, Guard, Node, NodeId, Security};
use neilsen_mizuno::{Tree, Variant};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde::{Deserialize, Serialize};

use super::{Client, Grant, Lock, name};
use crate::contender::Contender;
use crate::worker::Role;

/// Room for the largest roster, as the default algorithm has.
const CAP: usize = 64;

pub struct Ours {
    node: Node,
    guard: Option<Guard>,
}

pub async fn connect(role: &Role) -> Result<Vec<Ours>> {
    let security = match &role.tls {
        Some(Tls { authority, certificate, key }) => {
            Security::mutual_tls_from_pem(authority.as_ref(), certificate.as_ref(), key.as_ref())?
        }
        None => Security::insecure_plaintext(),
    };
    let folder = role.site.folder.join(format!("{}-{}", role.contender, role.id));
    let node = start(role.contender, Config::new(NodeId(role.id), &role.roster, folder, security));
    let node = node.await?;
    node.ready(Duration::from_secs(60)).await?;
    Ok((0..role.tasks).map(|_| Ours { node: node.clone(), guard: None }).collect())
}

async fn start(contender: Contender, config: Config) -> Result<Node> {
    let path_reversal = |id, size| {
        neilsen_mizuno::Node::<CAP>::with_tree(id, &Tree::star(size)?, Variant::PathReversal)
    };
    Ok(match contender {
        Contender::MutexTokio | Contender::MutexTokioTls => Node::start(config).await,
        Contender::Lamport => Node::start_with(config, lamport_mutex::Node::<CAP>::new).await,
        Contender::RicartAgrawala => {
            Node::start_with(config, ricart_agrawala::Node::<CAP>::new).await
        }
        Contender::Maekawa => Node::start_with(config, maekawa::Node::<CAP>::new).await,
        Contender::Raymond => Node::start_with(config, raymond::Node::<CAP>::new).await,
        Contender::NeilsenMizuno => {
            Node::start_with(config, neilsen_mizuno::Node::<CAP>::new).await
        }
        Contender::PathReversal => Node::start_with(config, path_reversal).await,
        Contender::PrimarySite => Node::start_with(config, primary_site::Node::<CAP>::new).await,
        _ => bail!("{contender} is not an algorithm"),
    }?)
}

impl Client for Ours {
    async fn lock(&mut self, lock: Lock) -> Result<Grant> {
        let guard = self.node.lock(name(lock)).await?;
        Ok(Some(self.guard.insert(guard).fence().0))
    }

    async fn unlock(&mut self, _: Lock) -> Result<()> {
        self.guard = None;
        Ok(())
    }
}

/// PEM text that is good for every node, since all of them are on one host.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tls {
    authority: String,
    certificate: String,
    key: String,
}

impl Tls {
    pub fn generate() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "benchmarks");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let host = CertificateParams::new(["127.0.0.1".to_owned()])?;
        let certificate = host.signed_by(&key, &authority)?.pem();
        Ok(Self { authority: authority.pem(), certificate, key: key.serialize_pem() })
    }
}
