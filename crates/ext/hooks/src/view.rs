//! A call as a command reads it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{ApprovalPolicy, Environments, HookCall, json};

use crate::config::Point;
use crate::matcher::{Matcher, PATCH, SHELL};

pub(crate) struct View<'a> {
    call: &'a HookCall,
    name: &'a str,
    pub(crate) input: Cow<'a, Value>,
    /// Whether this is the patch inside a shell command.
    inner_patch: bool,
}

impl<'a> View<'a> {
    /// The views that match. A patch sent through the shell has two, each in the form that its guards expect.
    pub(crate) fn matching(call: &'a HookCall, matcher: &Matcher) -> Vec<Self> {
        let (name, input) = (call.names().next().unwrap_or_default(), call.input());
        if name == SHELL && call.names().any(|alias| alias == PATCH) {
            let view =
                |name, input| Self { call, name, input: Cow::Owned(input), inner_patch: name == PATCH };
            let script = matcher.matches(SHELL).then(|| {
                let mut input = input.clone();
                input.as_object_mut().and_then(|fields| fields.remove("patch"));
                view(SHELL, input)
            });
            let for_patches = call.names().skip(1).any(|alias| matcher.matches(alias));
            let patch = for_patches.then(|| view(PATCH, json!({"command": input["patch"]})));
            return script.into_iter().chain(patch).collect();
        }
        // Codex CLI joins a namespace and a name with nothing between, and its matchers should carry over.
        let tool = call.invocation().tool();
        let joined = format!("{}{}", tool.namespace().unwrap_or_default(), tool.name());
        let matches = call.names().chain([joined.as_str()]).any(|name| matcher.matches(name));
        Vec::from_iter(matches.then_some(Self {
            call,
            name,
            input: Cow::Borrowed(input),
            inner_patch: false,
        }))
    }

    pub(crate) fn call(&self) -> &'a HookCall {
        self.call
    }

    /// The default environment's folder, if this machine has it, or else the host's.
    pub(crate) fn cwd(&self) -> PathBuf {
        match Environments::for_call(self.call.invocation(), None) {
            Ok(environment) if environment.cwd().is_dir() => environment.cwd().into(),
            _ => std::env::current_dir().unwrap_or_default(),
        }
    }

    pub(crate) fn stdin(&self, point: Point, cwd: &Path, approval: ApprovalPolicy, result: &Value) -> String {
        let call = self.call.invocation();
        let mut input = json!({
            "session_id": call.thread().id(),
            "turn_id": call.turn().id(),
            "transcript_path": null,
            "cwd": cwd.to_string_lossy(),
            "hook_event_name": point.name(),
            "model": call.step().model().name,
            "permission_mode": if approval == ApprovalPolicy::Never { "bypassPermissions" } else { "default" },
            "tool_name": self.name,
            "tool_input": self.input,
            "tool_use_id": call.call_id(),
        });
        match point {
            Point::Pre => {}
            Point::Post => input["tool_response"] = result.clone(),
            Point::Failure => input["error"] = result.clone(),
        }
        let role = &call.step().settings().role;
        if role.depth() > 0 {
            input["agent_id"] = call.thread().id().into();
            input["agent_type"] = role.name().into();
        }
        format!("{input}\n")
    }

    /// Whether a hook's `updatedInput` would leave the call as it is. The shell keeps what a rewrite leaves out.
    pub(crate) fn is_unchanged_by(&self, input: &Value) -> bool {
        match input.as_object().filter(|fields| self.name == SHELL && fields.contains_key("command")) {
            Some(fields) => fields.iter().all(|(key, value)| self.input[key] == *value),
            None => *input == *self.input,
        }
    }

    /// A hook's `updatedInput`, in the form that the tool takes.
    pub(crate) fn rewrite(&self, input: Value) -> Value {
        if self.inner_patch { json!({"patch": input["command"]}) } else { input }
    }

    /// What the model reads of a blocked call.
    pub(crate) fn blocked(&self, reason: &str) -> String {
        let reason = reason.trim_end_matches('.');
        match self.input["command"].as_str().filter(|_| [SHELL, PATCH].contains(&self.name)) {
            Some(command) => format!("Command blocked by PreToolUse hook: {reason}. Command: {command}"),
            None => format!("Tool call blocked by PreToolUse hook: {reason}. Tool: {}", self.name),
        }
    }
}
