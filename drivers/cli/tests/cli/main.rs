//! The command as users run it, and every name in its catalogue against the checker and the theory.

mod command;
mod diagrams;
mod model_checks;
mod theory;

use std::process::Command;

use mutex_cli::Algorithm;

fn algorithm(name: &str) -> Algorithm {
    name.parse().unwrap()
}

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

fn dmutex(arguments: &str) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dmutex"));
    let output = command.args(arguments.split_whitespace()).output().unwrap();
    Run {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// The standard output of a run that must end with this code.
#[track_caller]
fn output(code: i32, arguments: &str) -> String {
    let run = dmutex(arguments);
    assert_eq!(run.code, code, "dmutex {arguments}\n{}", run.stderr);
    run.stdout
}
