use std::fmt::Debug;
use std::sync::Mutex;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::*;

static TAGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Recorder;

impl Subscriber for Recorder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_span()
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "tags" {
                TAGS.lock().unwrap().push(format!("{value:?}").replace('"', ""));
            }
        });
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Every rig calls this first, so that no call site is met while the recorder is being set.
pub(crate) fn record() {
    static SET: std::sync::Once = std::sync::Once::new();
    SET.call_once(|| tracing::subscriber::set_global_default(Recorder).unwrap());
}

#[tokio::test]
async fn a_span_names_the_environment_and_its_sandbox() {
    let probe = Probe::new(agent(&Fake::new("traced")));
    probe.call("exec_command", json!({"cmd": "", "sandbox_permissions": "require_escalated"})).await;
    assert!(TAGS.lock().unwrap().contains(&"environment=traced sandbox=memory escalation=requested".into()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_span_of_this_machine_names_its_sandbox_mode_and_approval_policy() {
    use toolyard_extension_api::{ApprovalPolicy, SandboxMode};

    record();
    let folder = tempfile::TempDir::new().unwrap();
    let environment = toolyard_sandbox::LocalEnvironment::new(folder.path()).unwrap().id("tagged");
    let environment = environment.sandbox_mode(SandboxMode::ReadOnly).approval_policy(ApprovalPolicy::Never);
    let probe = Probe::new(Probe::agent().extension(environment).extension(Shell::new()));
    probe.call("shell_command", json!({"command": "true", "login": false})).await;
    let tags = TAGS.lock().unwrap().clone();
    assert!(tags.contains(&"environment=tagged sandbox=read-only approval_policy=never".into()), "{tags:?}");
}
