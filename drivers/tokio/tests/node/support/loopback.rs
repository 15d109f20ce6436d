//! Clusters on real sockets.

use std::path::PathBuf;
use std::time::Duration;

use mutex_tokio::{Config, Node, NodeId, Security};
use tempfile::TempDir;
use tokio::net::TcpSocket;

pub const LEASE: Duration = Duration::from_millis(250);
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Site {
    pub roster: Vec<String>,
    folder: TempDir,
    _reservations: Vec<TcpSocket>,
}

impl Site {
    pub fn new(size: usize) -> Self {
        let mut reservations: Vec<_> = (0..size).map(|_| reserve_port()).collect();
        let roster = reservations.iter().map(|port| port.local_addr().unwrap().to_string());
        let roster = roster.collect();
        // Linux lets a node listen on a port that stays reserved, so no other test can take it.
        reservations.retain(|_| cfg!(target_os = "linux"));
        Self { roster, folder: TempDir::new().unwrap(), _reservations: reservations }
    }

    pub fn folder(&self, id: u16) -> PathBuf {
        self.folder.path().join(id.to_string())
    }

    pub fn config(&self, id: u16) -> Config {
        self.secured(id, Security::insecure_plaintext())
    }

    pub fn secured(&self, id: u16, security: Security) -> Config {
        Config::new(NodeId(id), &self.roster, self.folder(id), security).lease(LEASE)
    }

    pub async fn start(&self, security: Security) -> Vec<Node> {
        let mut nodes = Vec::new();
        for id in 0..self.roster.len() as u16 {
            nodes.push(Node::start(self.secured(id, security.clone())).await.unwrap());
        }
        for node in &nodes {
            node.ready(PATIENCE).await.unwrap();
        }
        nodes
    }
}

fn reserve_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}
