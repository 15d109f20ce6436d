//! `dmutex status` and `dmutex revoke`.

use serde_json::{Value, json};

use crate::support::{LEASE, Run, Site, lock, shared_cluster, until, waiters};

#[test]
fn it_shows_each_hold_with_its_label_age_and_waiters() {
    let mut holder = lock("--label nightly shown", "echo $DMUTEX_FENCE; read _").start();
    let fence = holder.line();
    let _waiter = lock("shown", "true").start();
    until("one waits", || waiters("shown") == 1);

    let table = shared_cluster().dmutex("status").run().exits(0);
    let row = table.lines().find(|line| line.starts_with("shown")).unwrap();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert!(
        matches!(cells[..], ["shown", "exclusive", "nightly", _, f, "1"] if f == fence),
        "{table}"
    );

    let text = shared_cluster().dmutex("status shown --format json").run().exits(0);
    let status: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(status["members"][0]["ready"], true);
    let [lock] = &status["locks"].as_array().unwrap()[..] else { panic!("{text}") };
    assert_eq!((&lock["name"], &lock["waiters"]), (&json!("shown"), &json!(1)));
    let hold = &lock["holders"][0];
    assert_eq!(
        (&hold["label"], &hold["fence"]),
        (&json!("nightly"), &json!(fence.parse::<u64>().unwrap()))
    );
    assert!(hold["age_seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn names_and_labels_stay_text() {
    let (name, label) = ("text\u{1b}[2J\nrow", "café \u{9b}31m\u{202e}\r");
    let site = shared_cluster();
    let mut holder = site.dmutex("lock --hold --label").args([label, name]).start();
    holder.line();
    let json = site.dmutex("status --format json").arg(name).run().exits(0);
    let status: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(status["locks"][0]["holders"][0]["label"], label);

    let [table, revoked] =
        ["status", "revoke"].map(|verb| site.dmutex(verb).arg(name).run().exits(0));
    assert!(table.contains("[2J\\nrow") && revoked.contains("café"), "{table}{revoked}");
    for output in [json, table, revoked] {
        assert!(!output.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\r']), "{output:?}");
    }
}

#[test]
fn it_names_the_member_that_is_down_even_without_a_majority() {
    let site = Site::new(2);
    let _member = site.serve(0, 2).start();
    let table = site.dmutex("status").run().exits(68);
    let row = |address: &str| table.lines().find(|line| line.contains(address)).unwrap();
    assert!(row(&site.addresses[0]).contains("not ready"), "{table}");
    assert!(table.lines().any(|line| line.starts_with('1') && line.contains("unreachable")));
}

#[test]
fn a_client_can_lock_but_only_a_member_can_revoke() {
    let site = Site::new(1);
    let address = &site.addresses[0];
    site.bare("certs 127.0.0.1 --client cron").run().exits(0);
    site.bare("certs --client cron --out foreign").run().exits(0);
    let with = |stem: &str, arguments: &str| {
        let mut command = site.bare(arguments);
        command.env("DMUTEX_CLUSTER", address).env("DMUTEX_CA", "certs/ca.pem");
        command.env("DMUTEX_CERT", format!("{stem}.pem")).env("DMUTEX_KEY", format!("{stem}.key"));
        command
    };
    let serve = format!("serve --id 0 --roster {address} --state 0 --lease {LEASE:?}");
    let _member = with("certs/127.0.0.1", &serve).start();

    let mut holder = with("certs/cron", "lock --hold --label mine job").start();
    holder.line();
    with("foreign/cron", "lock other true").run().fails(64, "certificate");
    with("certs/cron", "revoke job").run().exits(77);
    assert!(with("certs/127.0.0.1", "revoke job").run().exits(0).contains("mine"));
    holder.end().exits(75);
    with("certs/127.0.0.1", "revoke unheld").run().fails(0, "nobody holds");
}
