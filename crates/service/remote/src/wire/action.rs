//! An action on the link. Files' contents follow it as plain bytes, so that they cost no encoding.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toolyard_extension_api::{Access, Action, Effect, FileChange, Permissions, ShellCommand};

use super::files::{MAX_CONTENT_BYTES, WirePath};
use crate::link::{Fault, Receiver};

#[derive(Serialize, Deserialize)]
pub(crate) enum WireAction {
    Command(Command),
    Changes(Vec<Change>),
    Permissions(Permissions, Option<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Command {
    script: String,
    workdir: WirePath,
    shell: Option<String>,
    login: bool,
    tty: bool,
    reach: Reach,
    justification: Option<String>,
    prefix_rule: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
enum Reach {
    Default,
    Additional(Permissions),
    Escalated,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Change {
    Create(WirePath),
    Update(WirePath),
    Move(WirePath, WirePath),
    Delete { path: WirePath, has_old: bool },
    Restore { path: WirePath, mode: u32 },
    Prune(WirePath),
}

impl WireAction {
    /// The action, and the contents to send after it.
    pub(crate) fn of(action: Action<'_>) -> io::Result<(Self, Vec<&[u8]>)> {
        let mut contents = Vec::new();
        let deed = match action {
            Action::Command(command) => Self::Command(Command::of(command)?),
            Action::FileChanges(changes) => {
                let changes = changes.iter().map(|change| Change::of(change, &mut contents));
                Self::Changes(changes.collect::<Result<_, _>>()?)
            }
            Action::Permissions { permissions, justification } => {
                Self::Permissions(permissions.clone(), justification.map(str::to_owned))
            }
            _ => return Err(unknown()),
        };
        if contents.iter().map(|content| content.len()).sum::<usize>() > MAX_CONTENT_BYTES {
            let message = format!(
                "the files' old and new contents are over the limit of {MAX_CONTENT_BYTES} bytes for another machine; \
                 change fewer at a time"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok((deed, contents))
    }

    /// The action again, with the contents that follow it.
    pub(crate) async fn receive(self, receiver: &mut Receiver, cwd: &Path) -> Result<Effect, Fault> {
        let sent = match self {
            Self::Command(command) => return Ok(Effect::Command(command.under(cwd))),
            Self::Permissions(permissions, justification) => {
                return Ok(Effect::Permissions { permissions, justification });
            }
            Self::Changes(sent) => sent,
        };
        let (mut contents, mut changes) = (Contents { receiver, left: MAX_CONTENT_BYTES }, Vec::new());
        for change in sent {
            changes.push(match change {
                Change::Create(path) => {
                    FileChange::Create { path: path.under(cwd), new: contents.next().await? }
                }
                Change::Update(path) => FileChange::Update {
                    path: path.under(cwd),
                    old: contents.next().await?,
                    new: contents.next().await?,
                },
                Change::Move(path, to) => FileChange::Move {
                    path: path.under(cwd),
                    to: to.under(cwd),
                    old: contents.next().await?,
                    new: contents.next().await?,
                },
                Change::Restore { path, mode } => {
                    FileChange::Restore { path: path.under(cwd), new: contents.next().await?, mode }
                }
                Change::Prune(path) => FileChange::Prune { path: path.under(cwd) },
                Change::Delete { path, has_old } => {
                    let old = if has_old { Some(contents.next().await?) } else { None };
                    FileChange::Delete { path: path.under(cwd), old }
                }
            });
        }
        Ok(Effect::FileChanges(changes))
    }
}

struct Contents<'a> {
    receiver: &'a mut Receiver,
    left: usize,
}

impl Contents<'_> {
    async fn next(&mut self) -> Result<Vec<u8>, Fault> {
        let content = self.receiver.bytes(self.left).await?;
        self.left -= content.len();
        Ok(content)
    }
}

impl Command {
    fn of(command: &ShellCommand) -> io::Result<Self> {
        let ShellCommand { script, workdir, shell, login, tty, access, justification, prefix_rule, .. } =
            command.clone();
        let reach = match access {
            Access::Default => Reach::Default,
            Access::Additional(permissions) => Reach::Additional(permissions),
            Access::Escalated => Reach::Escalated,
            _ => return Err(unknown()),
        };
        Ok(Self {
            script,
            workdir: WirePath::of(workdir),
            shell,
            login,
            tty,
            reach,
            justification,
            prefix_rule,
        })
    }

    fn under(self, cwd: &Path) -> ShellCommand {
        let mut command = ShellCommand::new(self.script, self.workdir.under(cwd));
        (command.shell, command.login, command.tty) = (self.shell, self.login, self.tty);
        (command.justification, command.prefix_rule) = (self.justification, self.prefix_rule);
        command.access = match self.reach {
            Reach::Default => Access::Default,
            Reach::Additional(permissions) => Access::Additional(permissions),
            Reach::Escalated => Access::Escalated,
        };
        command
    }
}

impl Change {
    fn of<'a>(change: &'a FileChange, contents: &mut Vec<&'a [u8]>) -> io::Result<Self> {
        let (change, old, new) = match change {
            FileChange::Create { path, new } => (Self::Create(WirePath::of(path)), None, Some(new)),
            FileChange::Update { path, old, new } => (Self::Update(WirePath::of(path)), Some(old), Some(new)),
            FileChange::Move { path, to, old, new } => {
                (Self::Move(WirePath::of(path), WirePath::of(to)), Some(old), Some(new))
            }
            FileChange::Restore { path, new, mode } => {
                (Self::Restore { path: WirePath::of(path), mode: *mode }, None, Some(new))
            }
            FileChange::Prune { path } => (Self::Prune(WirePath::of(path)), None, None),
            FileChange::Delete { path, old } => {
                (Self::Delete { path: WirePath::of(path), has_old: old.is_some() }, old.as_ref(), None)
            }
            _ => return Err(unknown()),
        };
        contents.extend(old.into_iter().chain(new).map(Vec::as_slice));
        Ok(change)
    }
}

/// The paths that a question about an action shows.
pub(crate) fn paths(action: Action<'_>) -> Vec<&Path> {
    match action {
        Action::Command(command) => vec![&command.workdir],
        Action::FileChanges(changes) => changes.iter().flat_map(FileChange::paths).collect(),
        Action::Permissions { permissions, .. } => {
            permissions.read.iter().chain(&permissions.write).map(PathBuf::as_path).collect()
        }
        _ => Vec::new(),
    }
}

fn unknown() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "this kind of action cannot be sent to another machine")
}
