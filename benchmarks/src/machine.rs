//! The clocks, cores and ports of this machine.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use rustix::time::{ClockId, clock_gettime};
use tokio::net::TcpSocket;

/// A reading of a clock, or the difference of two.
pub type Nanos = u64;

/// The same clock in every process, so that their logs can be merged.
pub fn now() -> Nanos {
    read(ClockId::Monotonic)
}

/// User and system time of this process.
pub fn processor_time() -> Nanos {
    read(ClockId::ProcessCPUTime)
}

pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos() as Nanos
}

fn read(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}

/// Where processes run while they are measured, and where they wait for their turn.
pub struct Cores {
    pub stage: CpuSet,
    pub wings: CpuSet,
}

impl Cores {
    pub fn new(pinned: bool) -> Result<Self> {
        let all = sched_getaffinity(None)?;
        if !pinned || all.count() == 1 {
            return Ok(Self { stage: all, wings: all });
        }
        let last = (0..CpuSet::MAX_CPU).rfind(|&core| all.is_set(core)).context("no core")?;
        let (mut stage, mut wings) = (CpuSet::new(), all);
        stage.set(last);
        wings.unset(last);
        Ok(Self { stage, wings })
    }
}

/// Confines every thread of a process, and so the processes that it starts from now on.
pub fn confine(process: u32, cores: &CpuSet) -> Result<()> {
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let thread = Pid::from_raw(thread?.file_name().to_string_lossy().parse()?);
        match sched_setaffinity(thread, cores) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(error).context("cannot choose a process's cores"),
        }
    }
    Ok(())
}

/// Each worker takes two pipes and a port, which at 64 nodes is above the usual soft limit.
pub fn allow_many_files() -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

/// A loopback port that is given to nobody else, but on which a server may still listen.
pub struct Port {
    pub address: SocketAddr,
    _reservation: TcpSocket,
}

impl Port {
    pub fn reserve() -> io::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok(Self { address: socket.local_addr()?, _reservation: socket })
    }
}
