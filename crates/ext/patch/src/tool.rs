//! `apply_patch` as the model and hooks see it.

use std::time::Duration;

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{
    Action, ArgumentConsumer, Assessment, EffectKind, FileChange, FreeformFormat, FreeformSpec,
    FunctionCallError, GuardedEffect, HookInput, OnCancel, StepContext, ToolExecutor, ToolInvocation,
    ToolOutput, ToolPayload, ToolSpec, async_trait, json,
};
use toolyard_text::{decode_lossy, with_line_feeds};

use crate::encoding::is_binary;
use crate::engine::Engine;
use crate::marker::is_oddly_spelt;
use crate::preview::Previewer;

pub(crate) const NAME: &str = "apply_patch";

const DESCRIPTION: &str = "\
Create, edit, move and delete text files. The patch applies whole or not at all. Its form:

*** Begin Patch
*** Add File: docs/new.md
+Each line of a new file starts with a plus.
*** Update File: src/shop.py
*** Move to: src/store.py
@@ def total(items):
     prices = [item.price for item in items]
-    return max(prices)
+    return sum(prices)
*** Delete File: old.txt
*** End Patch

Paths start from the working folder. `*** Move to` is optional. In an update, each hunk starts with `@@`, and its lines \
with a space (context), `-` (remove) or `+` (add). Keep hunks in file order. The first match wins, so give about three \
lines of context, or put a whole earlier line of the file after `@@`; never line numbers. A hunk of only `+` lines goes \
right below that line, or with a bare `@@` at the end of the file. `*** End of File` after a hunk ties it to the file's \
last lines. To replace a whole file, delete it and add it in one patch.";

const RULES: &str = r#"
operation: create | remove | edit
create: "*** Add File: " TEXT NL ("+" TEXT? NL)*
remove: "*** Delete File: " TEXT NL
edit: "*** Update File: " TEXT NL (destination hunks? | hunks)
destination: "*** Move to: " TEXT NL
hunks: anchor* body (anchor+ body)*
anchor: ("@@" | "@@ " TEXT) NL
body: ((" " | "-" | "+") TEXT? NL)+ ("*** End of File" NL)?
TEXT: /[^\n]+/
NL: "\n"
"#;

/// A guard on the tool holds for every change to a file.
pub(crate) fn file_changes() -> GuardedEffect {
    GuardedEffect::new(EffectKind::FileChanges, [NAME], |action| {
        let changes = if let Action::FileChanges(changes) = action { changes } else { &[] };
        as_hooks_see(&format!(
            "*** Begin Patch\n{}*** End Patch",
            changes.iter().map(as_operation).collect::<String>()
        ))
    })
    .obscured_by(|call| {
        let mut texts = call.input.view().fields().filter_map(|(_, value)| value.as_str());
        texts.any(|text| text.split('\n').any(is_oddly_spelt))
    })
}

/// A change as a patch would write it, with the whole of the new text.
fn as_operation(change: &FileChange) -> String {
    let added = |new: &[u8]| {
        with_line_feeds(&decode_lossy(new)).lines().map(|line| format!("+{line}\n")).collect::<String>()
    };
    match change {
        FileChange::Create { path, new } if is_binary(new) => format!("*** Add File: {}\n", path.display()),
        FileChange::Create { path, new } => format!("*** Add File: {}\n{}", path.display(), added(new)),
        FileChange::Update { path, new, .. } => {
            format!("*** Update File: {}\n@@\n{}", path.display(), added(new))
        }
        FileChange::Move { path, to, new, .. } => {
            format!("*** Update File: {}\n*** Move to: {}\n@@\n{}", path.display(), to.display(), added(new))
        }
        other => other.paths().map(|path| format!("*** Delete File: {}\n", path.display())).collect(),
    }
}

fn as_hooks_see(patch: &str) -> HookInput {
    let mut input = HookInput::new(NAME, json!({"command": patch}));
    input.aliases = vec!["Edit".into(), "Write".into()];
    input
}

pub(crate) struct ApplyPatch {
    pub(crate) engine: Engine,
    /// The ids of the step's environments, the default one first.
    pub(crate) environments: Vec<String>,
}

#[async_trait]
impl ToolExecutor for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        let mut description = DESCRIPTION.to_owned();
        let mut choice = "";
        if let [default, _, ..] = self.environments.as_slice() {
            choice = r#" ("*** Environment ID: " TEXT NL)?"#;
            description += &format!(
                "\n\nThe patch goes to the environment `{default}`, unless its second line is \
                 `*** Environment ID: <id>`. The ids are `{}`.",
                self.environments.join("`, `")
            );
        }
        let grammar = format!(r#"start: "*** Begin Patch" NL{choice} operation+ "*** End Patch" NL?{RULES}"#);
        FreeformSpec::new(NAME, description, FreeformFormat::lark(grammar)).into()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        match self.engine.route(&call, call.payload().text()).await {
            // After a cancel, only an output reaches `aborted_text`.
            Err(error) if call.cancellation().is_cancelled() => {
                Ok(ToolOutput::text(error.to_string()).unsuccessful())
            }
            result => result,
        }
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        self.engine.assess_route(call, call.payload().text()).await
    }

    fn on_cancel(&self) -> OnCancel {
        OnCancel::CleanUp
    }

    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        let fate = match partial {
            Some(output) if output.is_success() => format!("The patch was applied.\n{}", output.model_text()),
            Some(output) => format!("The patch was not applied.\n{}", output.model_text()),
            None => "The patch gave no result. Check the files before you send it again.".into(),
        };
        format!("aborted by user after {:.1}s\n{fate}", elapsed.as_secs_f64())
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        as_hooks_see(call.payload().text())
    }

    fn apply_hook_rewrite(
        &self,
        _call: &ToolInvocation,
        input: Value,
    ) -> Result<ToolPayload, FunctionCallError> {
        match input.get("command").and_then(Value::as_str) {
            Some(patch) => Ok(ToolPayload::custom(patch)),
            None => Err(FunctionCallError::respond(
                "Tool call blocked: a hook rewrote its input to one without the string `command`.",
            )),
        }
    }

    fn argument_consumer(&self, _step: &StepContext) -> Option<Box<dyn ArgumentConsumer>> {
        Some(Box::new(Previewer::default()))
    }
}
