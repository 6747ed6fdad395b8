//! `edit_file` and `write_file`

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_extension_api::serde_json::{Map, Value};
use toolyard_extension_api::{
    Assessment, Effect, FileChange, FunctionCallError, HookInput, OnCancel, TextEdit, ToolExecutor,
    ToolInvocation, ToolOutput, ToolPayload, ToolSpec, async_trait, json, off_worker_if,
};

use crate::hooks;
use crate::known::{Known, digest};
use crate::read::{load, not_text, unreadable};
use crate::target::{Target, editor, spec};

const EDIT: &str = "\
Replace an exact text in a file that you have read. `old_string` must be in exactly one place, unless you set \
`replace_all`: quote enough lines, with their indentation and without their numbers. Line ends and the encoding are kept.";

const WRITE: &str = "\
Create a text file, with any folders above it, or replace all of one that you have read.";

#[derive(Deserialize, JsonSchema)]
struct EditArguments {
    /// Absolute, or from the working folder.
    #[expect(dead_code, reason = "`Target` reads it")]
    path: String,
    /// The text to replace.
    old_string: String,
    /// What takes its place.
    new_string: String,
    /// Replace it wherever it is.
    replace_all: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct WriteArguments {
    /// Absolute, or from the working folder.
    #[expect(dead_code, reason = "`Target` reads it")]
    path: String,
    /// All of the file's text.
    content: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Edit,
    Write,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Edit => "edit_file",
            Self::Write => "write_file",
        }
    }
}

pub(crate) struct Change {
    pub(crate) kind: Kind,
    pub(crate) has_choice: bool,
}

/// What a call comes to.
struct Staged {
    target: Target,
    /// The file that is there, and what the model knows of it.
    old: Option<(Vec<u8>, Known)>,
    new: Vec<u8>,
}

impl Change {
    async fn stage(&self, call: &ToolInvocation) -> Result<Staged, FunctionCallError> {
        let edit = match self.kind {
            Kind::Edit => {
                let EditArguments { old_string, new_string, replace_all, .. } = call.arguments()?;
                TextEdit::Replace { old: old_string, new: new_string, all: replace_all.unwrap_or(false) }
            }
            Kind::Write => TextEdit::Write(call.arguments::<WriteArguments>()?.content),
        };
        let target = Target::reach(call).await?;
        let (old, known) = self.present(call, &target).await?.unzip();
        let (editor, secrets, path) =
            (editor(call)?, call.thread().secrets(), target.shorten(&target.path).to_owned());
        let edited = move || (editor.edit(&path, old.as_deref().unwrap_or_default(), &edit, &secrets), old);
        let (new, old) = off_worker_if(true, edited).await;
        Ok(Staged { target, old: old.zip(known), new: new.map_err(FunctionCallError::respond)? })
    }

    /// The file that is there, if the model knows it well enough for this change.
    async fn present(
        &self,
        call: &ToolInvocation,
        target: &Target,
    ) -> Result<Option<(Vec<u8>, Known)>, FunctionCallError> {
        let (Target { environment, path }, name) = (target, target.name());
        let refuse = |text: String| Err(FunctionCallError::respond(text));
        if environment.metadata(path).await.map_err(|error| unreadable(target, &error))?.is_none() {
            if self.kind == Kind::Write {
                return Ok(None);
            }
            return refuse(match environment.look_alikes(path).await.unwrap_or_default().first() {
                Some(other) => format!(
                    "{name} does not exist. If you meant {:?}, write its name exactly.",
                    target.shorten(other)
                ),
                None => format!("{name} does not exist. Check the path, or create it with `write_file`."),
            });
        }
        let Some(old) = load(call, target).await? else {
            return refuse(format!("{name} is a folder. Name a file in it."));
        };
        let Some(known) = Known::get(call, &**environment, path) else {
            return refuse(not_text(call, target, &old).unwrap_or_else(|| {
                format!("{name} exists, and you have not read it. Read it with `read_file` first.")
            }));
        };
        if known.digest != digest(&old).await {
            return refuse(format!(
                "{name} has changed since you read it. Read it again with `read_file` first."
            ));
        }
        // An edit quotes what it replaces. A write would also drop what the model never saw, or has lost.
        match (self.kind, known.unseen_from) {
            (Kind::Write, _) if !known.is_in_context(call) => refuse(format!(
                "What you read of {name} is no longer in your context. Read it again with `read_file`, or use `edit_file`."
            )),
            (Kind::Write, Some(line)) => refuse(format!(
                "You have read only a part of {name}. Use `edit_file`, or first read the rest, from `offset` {line}. A line \
                 that is cut or masked stays unread."
            )),
            (Kind::Write, _) if known.is_later_than(call) => refuse(format!(
                "You wrote this before you had the result of your other call on {name}. Look at that, and then write."
            )),
            _ => Ok(Some((old, known))),
        }
    }

    async fn run(&self, call: &ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let Staged { target, old, new } = self.stage(call).await?;
        let ((old, earlier), digest) = (old.unzip(), digest(&new).await);
        let (known, verb) = match (self.kind, earlier) {
            (Kind::Edit, Some(known)) => (known.edited(digest), "Edited"),
            (_, earlier) => {
                (Known::new(call, digest, None), if earlier.is_some() { "Replaced" } else { "Created" })
            }
        };
        editor(call)?.commit(call, &*target.environment, &target.path, old, new).await?;
        known.set(call, &*target.environment, &target.path).await;
        let for_hooks = json!({"filePath": target.path.to_string_lossy(), "success": true});
        Ok(ToolOutput::text(format!("{verb} {}.", target.name())).with_hook_view(for_hooks))
    }

    /// The call as a patch, for a hook that was written for `apply_patch` and reads `command`.
    fn as_patch(&self, fields: &Map<String, Value>) -> String {
        let text = |key: &str| fields.get(key).and_then(Value::as_str).unwrap_or_default();
        let marked =
            |mark: char, key| text(key).lines().map(|line| format!("{mark}{line}\n")).collect::<String>();
        let (path, body) = (
            text("file_path"),
            match self.kind {
                Kind::Edit => format!("@@\n{}{}", marked('-', "old_string"), marked('+', "new_string")),
                Kind::Write => marked('+', "content"),
            },
        );
        let verb = if self.kind == Kind::Edit { "Update" } else { "Add" };
        format!("*** Begin Patch\n*** {verb} File: {path}\n{body}*** End Patch")
    }

    fn fields(&self, call: &ToolInvocation) -> Map<String, Value> {
        let mut fields = hooks::arguments(call);
        hooks::rename(&mut fields, "path", "file_path");
        fields.insert("command".into(), self.as_patch(&fields).into());
        fields
    }
}

#[async_trait]
impl ToolExecutor for Change {
    fn spec(&self) -> ToolSpec {
        match self.kind {
            Kind::Edit => spec::<EditArguments>(self.kind.name(), EDIT, self.has_choice),
            Kind::Write => spec::<WriteArguments>(self.kind.name(), WRITE, self.has_choice),
        }
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        match self.run(&call).await {
            // After a cancel, only an output reaches `aborted_text`.
            Err(error) if call.cancellation().is_cancelled() => {
                Ok(ToolOutput::text(error.to_string()).unsuccessful())
            }
            result => result,
        }
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        let Staged { target: Target { environment, path }, old, new } = self.stage(call).await?;
        let change = match old {
            Some((old, _)) => FileChange::Update { path, old, new },
            None => FileChange::Create { path, new },
        };
        Ok(Assessment::new().does(Effect::FileChanges(vec![change]), environment.info().id))
    }

    fn on_cancel(&self) -> OnCancel {
        OnCancel::CleanUp
    }

    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        let fate = partial.map_or(
            "The call gave no result. Read the file before you repeat it.".into(),
            ToolOutput::model_text,
        );
        format!("aborted by user after {:.1}s\n{fate}", elapsed.as_secs_f64())
    }

    /// As `apply_patch` too, so that its hooks run, and are not shown the change a second time.
    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let name = if self.kind == Kind::Edit { "Edit" } else { "Write" };
        hooks::view(name, &[self.kind.name(), "apply_patch"], self.fields(call))
    }

    fn apply_hook_rewrite(
        &self,
        call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        if input.get("command").is_some_and(|patch| Some(patch) != self.fields(call).get("command")) {
            return Err(FunctionCallError::respond(
                "Tool call blocked: a hook rewrote it as a patch, which this tool cannot follow.",
            ));
        }
        hooks::payload(input, |fields| {
            fields.remove("command");
            hooks::rename(fields, "file_path", "path");
        })
    }
}
