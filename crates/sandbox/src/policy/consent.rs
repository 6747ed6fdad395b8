//! Questions whose answer can hold for a thread.

use std::collections::HashSet;

use tokio::sync::Mutex;
use toolyard_extension_api::{
    Action, ApprovalPolicy, ApprovalRequest, Decision, EnvironmentError, ShellCommand, ToolInvocation,
    async_trait,
};

use super::Policy;
use crate::proxy::{Domain, Judge};

/// By environment and subject. It is locked while a person decides, so that parallel calls ask once.
#[derive(Default)]
struct Given(Mutex<HashSet<(String, String)>>);

pub(super) struct Question<'a> {
    /// What consent for the thread covers.
    pub(super) subject: String,
    pub(super) reason: String,
    /// Whether any consent lasts for the thread. The reason then says so.
    pub(super) is_asked_once: bool,
    pub(super) rejected: &'a str,
    pub(super) instead: &'a str,
}

impl Policy {
    pub(super) async fn consent(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        Question { subject, reason, is_asked_once, rejected, instead }: Question<'_>,
    ) -> Result<(), EnvironmentError> {
        let all = call.thread().data().get_or_default::<Given>();
        let mut given = call.untimed(all.0.lock()).await;
        let key = (self.environment_id.clone(), subject.clone());
        if given.contains(&key) {
            return Ok(());
        }
        if self.approval == ApprovalPolicy::Never {
            return Err(EnvironmentError::Refused(format!(
                "{rejected}: {reason}; the approval policy is never to ask. {instead}"
            )));
        }
        let mut request = ApprovalRequest::new(Action::Command(command), reason);
        request.standing = Some(subject);
        if self.ask(call, request, rejected, instead).await? == Decision::AllowForThread || is_asked_once {
            given.insert(key);
        }
        Ok(())
    }

    /// For a machine without namespaces, which is `why`.
    pub(crate) async fn admit_partial(
        &self,
        call: &ToolInvocation,
        command: &ShellCommand,
        why: &str,
    ) -> Result<(), EnvironmentError> {
        if self.accepts_partial {
            return Ok(());
        }
        let reason = format!(
            "the sandbox holds only in part on this machine ({why}). This thread's commands could read keys and other \
             hidden files, change `.git` and other protected files in the writable folders, change modes and times of \
             files outside them, and see other processes"
        );
        let instead = "Tell the user, who can allow user namespaces, or set `sandbox.accept_partial`.";
        let subject = "commands in a sandbox that holds only in part".into();
        self.consent(
            call,
            command,
            Question { subject, reason, is_asked_once: true, rejected: "command rejected", instead },
        )
        .await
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
    async fn admit(&self, target: &Domain) -> Result<(), String> {
        let question = Question {
            subject: format!("connections to {target}"),
            reason: format!("the command connects to {target}, which is not among the allowed domains"),
            is_asked_once: false,
            rejected: &format!("The sandbox stopped a connection to {target}"),
            instead: "Do without it, or ask the user to add it to `sandbox.allowed_domains`.",
        };
        self.policy.consent(&self.call, &self.command, question).await.map_err(|error| {
            if self.call.cancellation().is_cancelled() {
                return format!("The sandbox stopped a connection to {target}, since the command's turn has ended. Run it again to have the user asked.");
            }
            error.to_string()
        })
    }
}
