use toolyard::environments::{Access, ShellCommand};
use toolyard::serve::threads::Change;
use toolyard::{Action, ApprovalRequest, Approver, Decision, Permissions, ToolInvocation, async_trait};

use super::console::Console;
use crate::terminal::page::Page;

/// Refuses everything, and tells the model why.
pub(super) struct Unattended;

#[async_trait]
impl Approver for Unattended {
    async fn approve(&self, call: &ToolInvocation, _request: &ApprovalRequest<'_>) -> Decision {
        Decision::Deny(if call.step().settings().waits_for_answers {
            "a question from inside a script or a running call cannot wait for the user; make the call directly".into()
        } else {
            "there is no terminal at which to ask the user for approval".into()
        })
    }
}

#[async_trait]
impl Approver for Console {
    async fn approve(&self, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> Decision {
        let mut page = self.page();
        if !describe(&mut page, call, request) {
            return Decision::Deny("this kind of request cannot be shown to the user".into());
        }
        let question = match request.standing {
            Some(_) => "Allow? [y]es, [a]lways, [N]o: ",
            None => "Allow? [y]es, [N]o: ",
        };
        let mut text = page.finish(question);
        let mut dialogue = self.dialogue().await;
        loop {
            match dialogue.ask(&text).await.map(|answer| answer.to_lowercase()).as_deref() {
                Ok("y" | "yes") => return Decision::Allow,
                Ok("a" | "always") if request.standing.is_some() => return Decision::AllowForThread,
                Ok("" | "n" | "no") => return Decision::Deny(String::new()),
                Ok(_) => text = question.into(),
                Err(error) => return Decision::Deny(format!("no answer came from the terminal: {error}")),
            }
        }
    }
}

/// The action comes last, next to the question. False if it is of a kind that cannot be shown in full.
fn describe(page: &mut Page, call: &ToolInvocation, request: &ApprovalRequest<'_>) -> bool {
    let role = &call.step().settings().role;
    let is_child = role.depth() > 0;
    if is_child {
        page.say("From another agent:");
        page.item(&format!("{} {}", role.name(), call.thread().id()));
    }
    if let Some(id) = request.environment_id.as_deref().filter(|id| *id != "local") {
        page.say("On another machine:");
        page.item(id);
    }
    page.say("Approval needed, because:");
    page.item(&request.reason);
    if let Some(standing) = &request.standing {
        page.say(if is_child {
            "`always` allows, for that agent alone:"
        } else {
            "`always` allows, for the rest of this thread, also after a resume:"
        });
        page.item(standing);
    }
    match request.action {
        Action::Command(command) => return describe_command(page, command),
        Action::FileChanges(changes) => {
            page.say("Change these files:");
            let Some(changes) = Change::all_of(changes, &call.thread().secrets()) else { return false };
            changes.iter().for_each(|change| describe_change(page, change));
        }
        Action::Permissions { permissions, justification } => {
            describe_justification(page, justification);
            page.say("Let later commands and patches:");
            describe_permissions(page, permissions);
        }
        Action::ToolCall => {
            page.say("Call this tool:");
            page.item(&call.tool().to_string());
            page.quote(call.payload().text());
        }
        _ => return false,
    }
    true
}

fn describe_change(page: &mut Page, change: &Change) {
    page.item(&change.to_string());
    change.hunks().split_terminator('\n').for_each(|line| page.diff_line(line));
}

fn describe_command(page: &mut Page, command: &ShellCommand) -> bool {
    describe_justification(page, command.justification.as_deref());
    page.say("In the folder:");
    page.item(&command.workdir.display().to_string());
    if let Some(shell) = &command.shell {
        page.say("With this program as the shell:");
        page.item(shell);
    }
    if command.tty {
        page.say("With a terminal, at which the model can type more without asking.");
    }
    match &command.access {
        Access::Default => page.say("Run:"),
        Access::Escalated => page.say("Run, outside the sandbox:"),
        Access::Additional(permissions) => {
            page.say("With permission to:");
            describe_permissions(page, permissions);
            page.say("Run:");
        }
        _ => return false,
    }
    page.quote(&command.script);
    true
}

fn describe_justification(page: &mut Page, justification: Option<&str>) {
    if let Some(justification) = justification {
        page.say("The model says:");
        page.item(justification);
    }
}

fn describe_permissions(page: &mut Page, permissions: &Permissions) {
    if permissions.network {
        page.item("use the network");
    }
    for (verb, paths) in [("read", &permissions.read), ("write", &permissions.write)] {
        paths.iter().for_each(|path| page.item(&format!("{verb} {}", path.display())));
    }
}
