//! An approval as a form: what would be done, and what counts as a yes.

use std::time::Duration;

use similar::TextDiff;
use toolyard_extension_api::{
    Access, Action, ApprovalRequest, Decision, FileChange, Json, Permissions, ShellCommand, ToolInvocation,
};
use toolyard_text::{decode_lossy, revealed};

const ALWAYS: &str = "always";
/// Past this, a diff is still right, but longer than it need be.
const DIFF_PATIENCE: Duration = Duration::from_millis(200);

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

    fn change(&mut self, change: &FileChange) -> Option<()> {
        let (what, old, new): (_, &[u8], &[u8]) = match change {
            FileChange::Create { path, new } => (format!("create {}", path.display()), b"", new),
            FileChange::Update { path, old, new } => (format!("update {}", path.display()), old, new),
            FileChange::Delete { path, old } => {
                (format!("delete {}", path.display()), old.as_deref().unwrap_or_default(), b"")
            }
            FileChange::Move { path, to, old, new } => {
                (format!("move {} to {}", path.display(), to.display()), old, new)
            }
            _ => return None,
        };
        self.item(&what);
        let (old, new) = (decode_lossy(old), decode_lossy(new));
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&*old, &*new);
        diff.unified_diff().to_string().lines().for_each(|line| self.item(line));
        Some(())
    }
}

/// The message and the schema. `None` if the action is of a kind that cannot be shown in full.
pub(super) fn form(
    call: &ToolInvocation,
    request: &ApprovalRequest<'_>,
    standing: Option<&str>,
) -> Option<(String, Json)> {
    let mut message = Message::default();
    match request.action {
        Action::Command(command) => message.command(command)?,
        Action::FileChanges(changes) => {
            message.say("Change these files?");
            changes.iter().try_for_each(|change| message.change(change))?;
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
    if let Some(id) = request.environment_id.as_deref().filter(|id| *id != "local") {
        message.quote("On another machine:", id);
    }
    message.quote("It needs approval because:", &request.reason);
    let always = standing.map(|words| {
        let description = format!("Also allow, for the rest of this session: {}", revealed(words));
        let field = [("type", "boolean"), ("title", "Do not ask again"), ("description", &description)];
        (ALWAYS, Json::object(field).with("default", false))
    });
    let schema = Json::object([("type", "object".into()), ("properties", Json::object(always))]);
    Some((message.0.trim_end().to_owned(), schema))
}

/// Of a form that was accepted. A client that has added a switch of its own, and left it off, has not said yes.
pub(super) fn decision(content: &Json, offers_always: bool) -> Decision {
    if content.view().fields().any(|(name, value)| name != ALWAYS && value == false) {
        Decision::Deny("the answer was no clear yes".into())
    } else if offers_always && content.at(ALWAYS) == true {
        Decision::AllowForThread
    } else {
        Decision::Allow
    }
}
