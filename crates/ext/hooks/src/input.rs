//! What every hook is told, and where it runs.

use std::path::{Path, PathBuf};

use toolyard_extension_api::{
    ApprovalPolicy, CollaborationMode, Environments, Json, RootThread, StepContext,
};

use crate::point::Point;

/// The fields of one event.
pub(crate) type Fields = Vec<(&'static str, Json)>;

/// The default environment's folder, if this machine has it, or else the host's.
pub(crate) fn cwd(step: &StepContext) -> PathBuf {
    match step.capability::<Environments>().and_then(|set| set.get(&set.infos().first()?.id)) {
        Some(environment) if environment.cwd().is_dir() => environment.cwd().into(),
        _ => std::env::current_dir().unwrap_or_default(),
    }
}

pub(crate) fn stdin(
    point: Point,
    step: &StepContext,
    cwd: &Path,
    approval: ApprovalPolicy,
    own: Fields,
) -> String {
    let mode = match step.thread().data().get().map_or(approval, |own| *own) {
        _ if step.settings().collaboration_mode == CollaborationMode::Plan => "plan",
        ApprovalPolicy::Never => "bypassPermissions",
        _ => "default",
    };
    let mut fields: Fields = vec![
        ("session_id", RootThread::id_of(step.thread()).as_str().into()),
        ("turn_id", step.turn().id().into()),
        ("transcript_path", Json::default()),
        ("cwd", cwd.to_string_lossy().as_ref().into()),
        ("hook_event_name", point.name().into()),
        ("model", step.model().name.as_str().into()),
        ("permission_mode", mode.into()),
    ];
    fields.extend(own);
    let role = &step.settings().role;
    if role.depth() > 0 {
        fields.extend([("agent_id", step.thread().id().into()), ("agent_type", role.name().into())]);
    }
    format!("{}\n", Json::object(fields))
}
