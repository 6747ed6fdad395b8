//! An approval in words, for a client that shows text.

use toolyard_extension_api::{Access, Action, ApprovalRequest, Permissions, ShellCommand, ToolInvocation};
use toolyard_text::revealed;

use crate::change::Change;

/// How a description gives changes to files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Diffs {
    /// With their hunks.
    Included,
    /// By name, since the client shows the diffs itself.
    Apart,
}

/// Only our own lines start at the margin, so that a model's text cannot pass for them.
#[derive(Default)]
struct Message(String);

impl Message {
    fn say(&mut self, line: &str) {
        self.0.extend([line, "\n"]);
    }

    fn item(&mut self, line: &str) {
        let shown: Vec<_> = line.split('\t').map(revealed).collect();
        self.0.extend(["    ", &shown.join("\t"), "\n"]);
    }

    fn quote(&mut self, heading: &str, text: &str) {
        self.say(heading);
        text.lines().for_each(|line| self.item(line));
    }

    fn justification(&mut self, justification: Option<&str>) {
        justification.into_iter().for_each(|text| self.quote("The model says:", text));
    }

    fn permissions(&mut self, heading: &str, permissions: &Permissions) {
        self.say(heading);
        if permissions.network {
            self.item("use the network");
        }
        for (verb, paths) in [("read", &permissions.read), ("write", &permissions.write)] {
            paths.iter().for_each(|path| self.item(&format!("{verb} {}", path.display())));
        }
    }

    fn command(&mut self, command: &ShellCommand) -> Option<()> {
        self.quote("Run this command?", &command.script);
        self.say("In the folder:");
        self.item(&command.workdir.display().to_string());
        command.shell.iter().for_each(|shell| self.quote("With this program as the shell:", shell));
        if command.tty {
            self.say("With a terminal, at which the model can type more without asking.");
        }
        match &command.access {
            Access::Default => {}
            Access::Escalated => self.say("Outside the sandbox."),
            Access::Additional(permissions) => self.permissions("With permission to:", permissions),
            _ => return None,
        }
        self.justification(command.justification.as_deref());
        Some(())
    }

    fn change(&mut self, change: &Change, diffs: Diffs) {
        self.item(&change.to_string());
        if diffs == Diffs::Included {
            change.hunks().lines().for_each(|line| self.item(line));
        }
    }
}

/// All that would be done, and why that needs approval. Secrets are masked, and hidden characters spelt out.
///
/// `None` if the action is of a kind that cannot be shown in full, and so must not be approved.
pub fn describe_approval(
    call: &ToolInvocation,
    request: &ApprovalRequest<'_>,
    diffs: Diffs,
) -> Option<String> {
    let secrets = call.thread().secrets();
    let mut message = Message::default();
    match request.action {
        Action::Command(command) => message.command(command)?,
        Action::FileChanges(changes) => {
            message.say("Change these files?");
            Change::all_of(changes, &secrets)?.iter().for_each(|change| message.change(change, diffs));
        }
        Action::Permissions { permissions, justification } => {
            message.permissions("Let later commands and patches do this?", permissions);
            message.justification(justification);
        }
        Action::ToolCall => {
            message.quote(&format!("Call {} with this input?", call.planned_name()), call.payload().text())
        }
        _ => return None,
    }
    if call.step().settings().role.depth() > 0 {
        message.quote("For a child agent:", call.thread().id());
    }
    if let Some(id) = request.environment_id.as_deref().filter(|id| *id != "local") {
        message.quote("On another machine:", id);
    }
    message.quote("It needs approval because:", &request.reason);
    Some(secrets.mask(message.0.trim_end()).into_owned())
}
