//! The modes that a person can switch between. None allows more than the host does.

use serde_json::{Value, json};
use toolyard_agent::{Restrictions, Thread};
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

pub(crate) struct Modes {
    /// The guards that were the thread's before any mode, and that no mode lifts.
    own: Vec<&'static str>,
}

impl Modes {
    pub(crate) fn of(restrictions: &Restrictions) -> Self {
        let own = GUARDED
            .into_iter()
            .filter(|tool| restrictions.guarded_tools.contains(*tool) && !asks(restrictions));
        Self { own: own.collect() }
    }

    pub(crate) fn describe(&self, thread: &Thread) -> Value {
        let current = match thread.collaboration_mode() {
            CollaborationMode::Plan => PLAN,
            _ if asks(&thread.summary().restrictions) => ASK,
            _ => DEFAULT,
        };
        let modes =
            MODES.map(|[id, name, description]| json!({"id": id, "name": name, "description": description}));
        json!({"currentModeId": current, "availableModes": modes})
    }

    /// It holds from the next step on.
    pub(crate) fn set(&self, thread: &Thread, mode: &str) -> Result<(), RpcError> {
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
        if mode != PLAN {
            let mut restrictions = thread.summary().restrictions;
            for tool in GUARDED {
                match mode == ASK || self.own.contains(&tool) {
                    true => restrictions.guarded_tools.insert(tool.to_owned()),
                    false => restrictions.guarded_tools.remove(tool),
                };
            }
            thread.set_restrictions(restrictions);
        }
        Ok(())
    }
}

fn asks(restrictions: &Restrictions) -> bool {
    GUARDED.iter().all(|tool| restrictions.guarded_tools.contains(*tool))
}
