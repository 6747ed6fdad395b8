use std::path::{Path, PathBuf};

use toolyard_extension_api::{ApprovalPolicy, Concern, EnvironmentError, SandboxMode};

use super::{Policy, concern, list, own_file};
use crate::places::{Profile, Rule, View};

/// A place that a commit would write or remove.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Write {
    /// With no symbolic link above it.
    pub(crate) path: PathBuf,
    /// Whether other hard links, which may be anywhere, would change with it.
    pub(crate) shared: bool,
}

impl Policy {
    /// What must be approved before these writes.
    pub(crate) fn judge_writes(
        &self,
        writes: &[Write],
        confined: Option<&(Profile, View)>,
    ) -> Result<Option<Concern>, EnvironmentError> {
        if let Some(own) = writes.iter().find(|write| confined.is_some() && self.places.is_own(&write.path)) {
            return Err(EnvironmentError::Refused(format!("write rejected: {}", own_file(&own.path))));
        }
        let (reason, instead) = match confined.and_then(|(profile, view)| self.blocked(profile, view, writes))
        {
            Some(blocked) => blocked,
            None if matches!(self.approval, ApprovalPolicy::Never | ApprovalPolicy::OnRequest) => {
                return Ok(None);
            }
            None => ("the approval policy trusts no change to a file".into(), SHOW_THE_USER.into()),
        };
        if self.approval == ApprovalPolicy::Never {
            return Err(EnvironmentError::Refused(format!(
                "write rejected: {reason}; the approval policy is never to ask. {instead}"
            )));
        }
        Ok(Some(concern(reason, "write rejected", &instead)))
    }

    /// Why the sandbox does not allow these writes, and what a model can do instead.
    fn blocked(&self, profile: &Profile, view: &View, writes: &[Write]) -> Option<(String, String)> {
        let writes: Vec<_> = writes.iter().filter(|write| !view.is_private(&write.path)).collect();
        let paths = |test: &dyn Fn(&Write) -> bool| {
            Some(list(writes.iter().filter(|write| test(write)).map(|write| &write.path)))
                .filter(|paths| !paths.is_empty())
        };
        let shared = paths(&|write| write.shared).map(|paths| {
            format!("writing {paths} would also change hard links that may be outside the sandbox")
        });
        let Some(outside) = paths(&|write| !profile.may_write(&write.path)) else {
            if let Some(git) = paths(&|write| enters_git(profile, &write.path)) {
                let mut reason =
                    format!("it would change {git}, and what is in `.git` can make Git run programs");
                reason.extend(shared.map(|shared| format!("; {shared}")));
                return Some((reason, "Leave `.git` as it is, and show the user that change.".into()));
            }
            if let Some(protected) = paths(&|write| *view.rule(&write.path) != Rule::Writable) {
                let reason =
                    format!("it would change {protected}, which holds keys or which other programs obey");
                return Some((reason, SHOW_THE_USER.into()));
            }
            return Some((
                shared?,
                "Delete the file in one call and add it in the next, or tell the user.".into(),
            ));
        };
        let mut reason = match self.mode {
            SandboxMode::ReadOnly => {
                format!("writing is blocked by read-only sandbox; it would change {outside}")
            }
            _ => format!("writing outside of the writable folders; it would change {outside}"),
        };
        reason.extend(shared.map(|shared| format!("; {shared}")));
        let instead = match profile.writable.as_slice() {
            [] => SHOW_THE_USER.into(),
            writable => format!("Change only files under {}, or show the user the change.", list(writable)),
        };
        Some((reason, instead))
    }
}

/// Whether `path` is or lies in a `.git` that no writable path names. Some file systems ignore letter case.
fn enters_git(profile: &Profile, path: &Path) -> bool {
    let mut below = profile.writable.iter().filter_map(|root| path.strip_prefix(root).ok());
    below.all(|rest| rest.iter().any(|name| name.eq_ignore_ascii_case(".git")))
}

const SHOW_THE_USER: &str = "Show the user the change instead.";
