//! The modes that a person can switch between. None allows more than the host does.

use serde_json::{Value, json};
use toolyard_agent::Thread;
use toolyard_extension_api::{CollaborationMode, preview};
use toolyard_serve_rpc::RpcError;

const DEFAULT: &str = "default";
const ASK: &str = "ask";
const PLAN: &str = "plan";
const MODES: [[&str; 3]; 3] = [
    [DEFAULT, "Default", "Works inside the sandbox, and asks for more"],
    [ASK, "Always ask", "Asks before every command and every change to a file"],
    [PLAN, "Plan", "Looks around and makes a plan, and changes nothing"],
];

/// A guard on these covers every tool that runs commands or changes files.
const GUARDED: [&str; 2] = ["exec_command", "apply_patch"];

pub(crate) fn describe(thread: &Thread) -> Value {
    let current = match thread.collaboration_mode() {
        CollaborationMode::Plan => PLAN,
        _ if thread.summary().restrictions.guarded_by_mode.is_empty() => DEFAULT,
        _ => ASK,
    };
    let modes =
        MODES.map(|[id, name, description]| json!({"id": id, "name": name, "description": description}));
    json!({"currentModeId": current, "availableModes": modes})
}

/// It holds from the next step on.
pub(crate) fn set(thread: &Thread, mode: &str) -> Result<(), RpcError> {
    if !MODES.iter().any(|[id, ..]| *id == mode) {
        return Err(RpcError::params(format!(
            "there is no mode `{}`; use {DEFAULT}, {ASK} or {PLAN}",
            preview(mode)
        )));
    }
    thread.set_collaboration_mode(if mode == PLAN {
        CollaborationMode::Plan
    } else {
        CollaborationMode::Default
    });
    let mut restrictions = thread.summary().restrictions;
    restrictions.guarded_by_mode = GUARDED.into_iter().filter(|_| mode == ASK).map(String::from).collect();
    thread.set_restrictions(restrictions);
    Ok(())
}
