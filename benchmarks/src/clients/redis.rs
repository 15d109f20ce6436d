//! A lock on one Redis server: `SET NX` with a lease, retried at once, and a cached script that
//! deletes the key only for its owner.

use anyhow::{Result, ensure};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, cmd};

use super::{Client, Grant, Lock, name};
use crate::keeper::Server;
use crate::worker::Role;

/// Long enough never to lapse on a busy machine. Its length costs nothing.
const LEASE_MILLIS: u32 = 60_000;
const UNLOCK: &str = "return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('del', KEYS[1])";

pub struct Redis {
    connection: Connection,
    owner: String,
    unlock_script: String,
}

enum Connection {
    /// The fastest for a process with one task, which has nothing else to do while it waits.
    Blocking(redis::Connection),
    /// The fastest for many tasks, whose commands it sends together.
    Shared(MultiplexedConnection),
}

impl Connection {
    async fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T> {
        Ok(match self {
            Self::Blocking(connection) => command.query(connection)?,
            Self::Shared(connection) => command.query_async(connection).await?,
        })
    }
}

pub async fn connect(role: &Role) -> Result<Vec<Redis>> {
    let (address, password) = (role.site.address(Server::Redis)?, &role.site.password);
    let server = redis::Client::open(format!("redis://:{password}@{address}"))?;
    let mut blocking = server.get_connection()?;
    let script: String = cmd("SCRIPT").arg("LOAD").arg(UNLOCK).query(&mut blocking)?;
    let client = |task, connection| Redis {
        connection,
        owner: format!("{}/{task}", role.id),
        unlock_script: script.clone(),
    };
    if role.tasks == 1 {
        return Ok(vec![client(0, Connection::Blocking(blocking))]);
    }
    let untimed = AsyncConnectionConfig::new().set_response_timeout(None);
    let shared = server.get_multiplexed_async_connection_with_config(&untimed).await?;
    Ok((0..role.tasks).map(|task| client(task, Connection::Shared(shared.clone()))).collect())
}

impl Client for Redis {
    async fn lock(&mut self, lock: Lock) -> Result<Grant> {
        let mut set = cmd("SET");
        set.arg(name(lock)).arg(&self.owner).arg("NX").arg("PX").arg(LEASE_MILLIS);
        while !self.connection.call::<bool>(&set).await? {}
        Ok(None)
    }

    async fn unlock(&mut self, lock: Lock) -> Result<()> {
        let mut delete = cmd("EVALSHA");
        delete.arg(&self.unlock_script).arg(1).arg(name(lock)).arg(&self.owner);
        ensure!(self.connection.call::<bool>(&delete).await?, "Redis says the lock was not held");
        Ok(())
    }
}
