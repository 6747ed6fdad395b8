//! Questions whose answer can hold for a thread.

use toolyard_extension_api::{
    Action, ApprovalPolicy, Concern, EnvironmentError, Grant, GrantScope, Grants, ShellCommand,
    ToolInvocation, async_trait, json,
};

use super::{Policy, concern};
use crate::proxy::{Domain, Judge};

const GRANT: &str = "sandbox.consent";

pub(super) struct Question<'a> {
    /// What consent for the thread covers.
    pub(super) subject: String,
    pub(super) reason: String,
    pub(super) rejected: &'a str,
    pub(super) instead: &'a str,
}

impl Policy {
    /// The concern to raise, unless the thread has consent.
    pub(super) fn consent(
        &self,
        call: &ToolInvocation,
        Question { subject, reason, rejected, instead }: Question<'_>,
    ) -> Result<Option<Concern>, EnvironmentError> {
        let key = json!([self.environment_id, subject]);
        if Grants::of_kind(call, GRANT).contains(&key) {
            return Ok(None);
        }
        if self.approval == ApprovalPolicy::Never {
            return Err(EnvironmentError::Refused(format!(
                "{rejected}: {reason}; the approval policy is never to ask. {instead}"
            )));
        }
        Ok(Some(concern(reason, rejected, instead).with_standing(subject, Grant::new(GRANT, key))))
    }

    /// For a machine without namespaces, which is `why`.
    pub(crate) fn judge_partial(
        &self,
        call: &ToolInvocation,
        why: &str,
    ) -> Result<Option<Concern>, EnvironmentError> {
        if self.accepts_partial {
            return Ok(None);
        }
        let reason = format!(
            "the sandbox holds only in part on this machine ({why}). This thread's commands could read keys and other \
             hidden files, change `.git` and other protected files in the writable folders, change modes and times of \
             files outside them, and see other processes"
        );
        let instead = "Tell the user, who can allow user namespaces, or set `sandbox.accept_partial`.";
        let subject = "commands in a sandbox that holds only in part".into();
        let concern =
            self.consent(call, Question { subject, reason, rejected: "command rejected", instead })?;
        Ok(concern.map(|concern| concern.granted_by_any_yes(GrantScope::Thread)))
    }
}

/// Asks about the hosts that one command wants to reach.
pub(crate) struct Connections {
    pub(crate) policy: Policy,
    pub(crate) call: ToolInvocation,
    pub(crate) command: ShellCommand,
}

#[async_trait]
impl Judge for Connections {
    fn connected(&self) {
        self.call.thread().mark_outside_content();
    }

    async fn admit(&self, target: &Domain) -> Result<(), String> {
        let question = Question {
            subject: format!("connections to {target}"),
            reason: format!("the command connects to {target}, which is not among the allowed domains"),
            rejected: &format!("The sandbox stopped a connection to {target}"),
            instead: "Do without it, or ask the user to add it to `sandbox.allowed_domains`.",
        };
        let concern = self.policy.consent(&self.call, question).map_err(|error| error.to_string())?;
        self.policy.enforce(&self.call, Action::Command(&self.command), concern).await.map_err(|error| {
            if self.call.cancellation().is_cancelled() {
                return format!("The sandbox stopped a connection to {target}, since the command's turn has ended. Run it again to have the user asked.");
            }
            error.to_string()
        })
    }
}
