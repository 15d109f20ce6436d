//! Subcommands, output and exit codes.

use std::io::{ErrorKind, Write, stderr, stdout};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mutex_sim::RunError;

use crate::catalogue;
use crate::check::Check;
use crate::compare::Compare;
use crate::trace::Trace;

/// Compare, trace and model-check distributed mutual exclusion algorithms.
#[derive(Parser)]
#[command(name = "dmutex", version)]
#[command(after_help = "Exit codes: 0 success, 1 the algorithm failed, 2 bad argument or \
                        unwritable output, 3 incomplete search.")]
pub struct Dmutex {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the names of the algorithms, their options and their quorum systems
    List,
    /// Measure algorithms side by side in simulated time, or chart a sweep over size or load
    Compare(Compare),
    /// Show one simulated run, step by step
    Trace(Trace),
    /// Try every interleaving, and show a shortest counterexample if there is one
    Check(Check),
}

#[derive(Clone, Copy)]
pub(crate) enum Exit {
    Success = 0,
    Violation = 1,
    Usage = 2,
    Incomplete = 3,
}

/// What a subcommand prints on standard output, and how it ends.
pub(crate) type Outcome = anyhow::Result<(String, Exit)>;

impl Dmutex {
    /// Runs the subcommand and prints its result.
    pub fn run(&self) -> ExitCode {
        let outcome = match &self.command {
            Command::List => Ok((catalogue::listing(), Exit::Success)),
            Command::Compare(compare) => compare.run(),
            Command::Trace(trace) => trace.run(),
            Command::Check(check) => check.run(),
        };
        let exit = outcome.and_then(print).unwrap_or_else(|error| {
            remark(&format!("error: {error:#}"));
            match error.downcast_ref() {
                Some(RunError::Failed(_)) => Exit::Violation,
                _ => Exit::Usage,
            }
        });
        ExitCode::from(exit as u8)
    }
}

fn print((text, exit): (String, Exit)) -> anyhow::Result<Exit> {
    match stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()) {
        // A reader such as `head` may leave early.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(exit),
    }
}

/// Writes a line to standard error, where a failure could not be reported anyway.
pub(crate) fn remark(line: &str) {
    let _ = writeln!(stderr(), "{line}");
}

/// Aligned columns without borders.
pub(crate) fn plain_table(header: &[&str]) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header.to_vec());
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table
}
