//! The `dmutex` command.

use clap::Parser;

fn main() -> std::process::ExitCode {
    mutex_cli::Dmutex::parse().run()
}
