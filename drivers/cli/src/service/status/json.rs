//! Members and holds, for scripts. The keys are written out here so that they outlast the library's.

use mutex_tokio::{ClusterStatus, Holder, LockReport, MemberStatus, Mode};
use serde_json::{Value, json};

pub(super) fn render(status: &ClusterStatus) -> String {
    let status = json!({
        "lease_seconds": status.lease.as_secs_f64(),
        "epoch": status.view.map(|view| view.epoch.0),
        "members": status.members.iter().map(member).collect::<Value>(),
        "locks": status.locks.iter().map(lock).collect::<Value>(),
    });
    ascii(&format!("{status:#}\n"))
}

fn member(member: &MemberStatus) -> Value {
    json!({
        "id": member.id.0,
        "address": member.address,
        "reachable": member.reachable,
        "ready": member.ready,
        "problem": member.problem,
        "clients": member.clients,
    })
}

fn lock(lock: &LockReport) -> Value {
    json!({
        "name": lock.name.as_str(),
        "holders": lock.holders.iter().map(holder).collect::<Value>(),
        "waiters": lock.waiters,
    })
}

fn holder(holder: &Holder) -> Value {
    let (mode, permits) = match holder.mode {
        Mode::Exclusive => ("exclusive", Value::Null),
        Mode::Shared => ("shared", Value::Null),
        Mode::Permits { count, limit } => ("permits", json!({ "count": count, "limit": limit })),
        _ => ("other", Value::Null),
    };
    json!({
        "label": holder.label.as_str(),
        "mode": mode,
        "permits": permits,
        "fence": holder.fence.0,
        "age_seconds": holder.age.as_secs_f64(),
        "revoked": holder.is_revoked,
        "member": holder.node.0,
    })
}

/// JSON may leave control characters above ASCII as they are, and a terminal would obey them.
fn ascii(json: &str) -> String {
    let escape = |unit: u16| match u8::try_from(unit) {
        Ok(byte @ ..0x7f) => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    json.encode_utf16().map(escape).collect()
}
