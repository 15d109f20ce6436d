//! Runs the command as a user would. These tests need PostgreSQL and Redis, and judge no timing.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The folder in which one run makes its own.
struct Temporary(TempDir);

impl Temporary {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        Self(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_benchmarks"));
        command.args(arguments.split(' ')).env("TMPDIR", self.0.path());
        command
    }

    /// The processes that work in it, which are the servers.
    fn servers(&self) -> usize {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let folders = processes.filter_map(|process| process.path().join("cwd").read_link().ok());
        folders.filter(|folder| folder.starts_with(&self.0)).count()
    }

    fn has_state_folder(&self) -> bool {
        fs::read_dir(&self.0)
            .unwrap()
            .flatten()
            .any(|run| run.path().join("mutex_tokio-1").exists())
    }

    fn is_clean(&self) -> bool {
        self.servers() == 0 && fs::read_dir(&self.0).unwrap().count() == 0
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120));
        sleep(Duration::from_millis(20));
    }
}

fn reports(scenario: &str, contenders: &[&str]) {
    let temporary = Temporary::new();
    let only = contenders.join(",");
    let arguments = format!("{scenario} --nodes 2 --rounds 1 --unpinned --json --only {only}");
    let output = temporary.command(&arguments).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["scenario"], scenario);
    for contender in contenders {
        let turns = &report["turns"][contender][report["metric"].as_str().unwrap()];
        assert_eq!(report.get(contender), Some(&turns[0]), "{report}");
    }
    assert!(!report["targets"].as_array().unwrap().is_empty());
    assert!(temporary.is_clean());
}

#[test]
fn handoffs_reports_every_kind_of_contender_and_cleans_up() {
    let rivals = ["postgres", "postgres_combined", "redis", "ring"];
    reports("handoffs", &[&["mutex_tokio", "mutex_tokio_tls", "raymond"], &rivals[..]].concat());
}

#[test]
fn the_other_scenarios_report_and_clean_up() {
    for scenario in ["relock", "elsewhere", "names"] {
        reports(scenario, &["mutex_tokio", "postgres", "redis"]);
    }
    reports("idle", &["mutex_tokio"]);
}

#[test]
fn a_killed_run_leaves_no_server_and_no_file() {
    let temporary = Temporary::new();
    let arguments = "handoffs --nodes 2 --rounds 100 --only mutex_tokio,postgres,redis";
    let mut run = temporary.command(arguments).spawn().unwrap();
    eventually(|| temporary.has_state_folder());
    let servers = temporary.servers();
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(servers >= 2);
    eventually(|| temporary.is_clean());
}

#[test]
fn a_missing_server_is_named_with_its_package() {
    let temporary = Temporary::new();
    let output = temporary.command("handoffs --only redis").env("PATH", "").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("apt-get install redis-server"));
    assert!(temporary.is_clean());
}
