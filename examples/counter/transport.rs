//! A blocking lock from any algorithm, over one TCP connection per pair of nodes.
//!
//! TCP delivers each message once and in order until a connection breaks. After that a bare algorithm
//! cannot go on, so `lock` fails. Peers are neither authenticated nor encrypted.

use std::collections::BTreeMap;
use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use anyhow::{Context, Result, bail, ensure};
// Every algorithm crate re-exports these.
use mutex_core::{Action, Event, Fence, NodeId, Protocol, Status};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct TcpLock<P>(Arc<Shared<P>>);

struct Shared<P> {
    state: Mutex<State<P>>,
    /// Signals a grant or a failure.
    changed: Condvar,
}

struct State<P> {
    node: P,
    peers: BTreeMap<NodeId, TcpStream>,
    messages_sent: u64,
    failure: Option<String>,
}

impl<P: Protocol<Message: Serialize + DeserializeOwned> + Send + 'static> TcpLock<P> {
    /// Dials the nodes with lower ids, which must be listening already, and accepts the others.
    pub fn connect(node: P, listener: &TcpListener, addresses: &[SocketAddr]) -> Result<Self> {
        let size = usize::from(node.cluster_size());
        ensure!(addresses.len() == size, "{} addresses for {size} nodes", addresses.len());
        let dialled = addresses[..node.id().index()].iter().map(TcpStream::connect);
        let mut peers = BTreeMap::new();
        for stream in dialled.chain(listener.incoming()).take(size - 1) {
            let mut stream = stream?;
            stream.set_nodelay(true)?;
            stream.write_all(&postcard::to_stdvec(&(node.id(), node.config_digest()))?)?;
            let (peer, digest): (NodeId, u64) = read(&mut stream)?;
            ensure!(digest == node.config_digest(), "node {peer} is configured differently");
            ensure!(
                peer != node.id() && peers.insert(peer, stream).is_none(),
                "two nodes have id {peer}"
            );
        }

        let state = Mutex::new(State { node, peers, messages_sent: 0, failure: None });
        let shared = Arc::new(Shared { state, changed: Condvar::new() });
        for (&from, stream) in &shared.state().peers {
            let (shared, stream) = (shared.clone(), BufReader::new(stream.try_clone()?));
            thread::spawn(move || {
                let Err(error) = shared.listen(from, stream);
                shared.state().failure = Some(format!("the link to node {from} failed: {error:#}"));
                shared.changed.notify_all();
            });
        }
        Ok(Self(shared))
    }

    /// Blocks until this node holds the lock.
    pub fn lock(&mut self) -> Result<Fence> {
        self.0.handle(Event::Request)?;
        let mut state = self.0.state();
        loop {
            match (state.node.status(), &state.failure) {
                (Status::Held(fence), _) => return Ok(fence),
                (_, Some(failure)) => bail!("{failure}"),
                (_, None) => state = self.0.changed.wait(state).expect("no thread panics"),
            }
        }
    }

    pub fn unlock(&mut self) -> Result<()> {
        self.0.handle(Event::Release)
    }

    pub fn messages_sent(&self) -> u64 {
        self.0.state().messages_sent
    }
}

impl<P: Protocol<Message: Serialize + DeserializeOwned>> Shared<P> {
    fn listen(&self, from: NodeId, mut stream: impl Read) -> Result<std::convert::Infallible> {
        loop {
            self.handle(Event::Receive { from, message: read(&mut stream)? })?;
        }
    }

    /// Sends while it has the mutex, so that messages leave in the order they were emitted.
    fn handle(&self, event: Event<P::Message>) -> Result<()> {
        let State { node, peers, messages_sent, .. } = &mut *self.state();
        let mut actions = Vec::new();
        node.handle(event, |action| actions.push(action))?;
        for action in actions {
            let (receivers, message) = match action {
                Action::Send { to, message } => (peers.range_mut(to..=to), message),
                Action::Broadcast(message) => (peers.range_mut(..), message),
                Action::Enter(_) => {
                    self.changed.notify_all();
                    continue;
                }
            };
            let bytes = postcard::to_stdvec(&message)?;
            for (peer, stream) in receivers {
                stream.write_all(&bytes).with_context(|| format!("cannot send to node {peer}"))?;
                *messages_sent += 1;
            }
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State<P>> {
        self.state.lock().expect("no thread panics")
    }
}

/// A postcard value shows its own end, so the stream needs no framing.
fn read<T: DeserializeOwned>(stream: impl Read) -> Result<T> {
    let (value, _) =
        postcard::from_io((stream, &mut [0; 64])).context("it closed, or sent garbage")?;
    Ok(value)
}
