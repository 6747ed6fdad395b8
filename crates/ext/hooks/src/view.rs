//! A call as a command reads it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use toolyard_extension_api::{Action, ApprovalRequest, HookCall, Json, JsonKind, JsonRef};

use crate::input::{Fields, cwd};
use crate::matcher::{Matcher, PATCH, SHELL};

/// A patch that is spelt otherwise is shown to hooks once more, in this form.
const FILE_MARKERS: [&str; 4] = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];

pub(crate) struct View<'a> {
    call: &'a HookCall,
    name: &'a str,
    input: Json,
    /// Whether this is the patch inside a shell command.
    inner_patch: bool,
    round: Round,
}

/// Which of its two places in the chain a hook is at.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Round {
    First,
    /// After every hook that could rewrite the input.
    Recheck,
}

impl<'a> View<'a> {
    /// The views that match. A patch sent through the shell has two, each in the form that its guards expect.
    pub(crate) fn matching(call: &'a HookCall, matcher: &Matcher, round: Round) -> Vec<Self> {
        let (name, input) = (call.names().next().unwrap_or_default(), call.exact_input());
        if name == SHELL && call.names().any(|alias| alias == PATCH) {
            let view = |name, input| Self { call, name, input, inner_patch: name == PATCH, round };
            let script = matcher.matches(SHELL).then(|| view(SHELL, input.without("patch")));
            let for_patches = call.names().skip(1).any(|alias| matcher.matches(alias));
            let patch = for_patches.then(|| view(PATCH, Json::object([("command", input.at("patch"))])));
            return script.into_iter().chain(patch).flat_map(|view| view.by_file(matcher)).collect();
        }
        // Codex CLI joins a namespace and a name with nothing between, and its matchers should carry over.
        let tool = call.invocation().tool();
        let joined = format!("{}{}", tool.namespace().unwrap_or_default(), tool.name());
        let matches = call.names().chain([joined.as_str()]).any(|name| matcher.matches(name));
        let view = matches.then(|| Self { call, name, input: input.clone(), inner_patch: false, round });
        view.map(|view| view.by_file(matcher)).unwrap_or_default()
    }

    /// A hook that knows a patch only as an `Edit` or a `Write` looks for a `file_path`, so it gets each.
    fn by_file(self, matcher: &Matcher) -> Vec<Self> {
        if self.name != PATCH || matcher.matches(PATCH) {
            return vec![self];
        }
        let (patch, folder) =
            (self.input.at("command").as_str().unwrap_or_default(), cwd(self.call.invocation().step()));
        let named =
            patch.lines().filter_map(|line| FILE_MARKERS.iter().find_map(|marker| line.strip_prefix(marker)));
        let files: BTreeSet<PathBuf> =
            named.map(|name| folder.join(name.trim()).components().collect()).collect();
        let of =
            |file: &PathBuf| Self { input: self.input.with("file_path", &*file.to_string_lossy()), ..self };
        if files.is_empty() { vec![self] } else { files.iter().map(of).collect() }
    }

    pub(crate) fn call(&self) -> &'a HookCall {
        self.call
    }

    /// The fields that every event about a call has.
    pub(crate) fn fields(&self) -> Fields {
        vec![
            ("tool_name", self.name.into()),
            ("tool_input", self.input.clone()),
            ("tool_use_id", self.call.invocation().call_id().into()),
        ]
    }

    /// Adds the model's reason for a command, which hooks on approvals know as its `description`.
    pub(crate) fn justified(mut self, request: &ApprovalRequest<'_>) -> Self {
        if let (SHELL, Action::Command(command)) = (self.name, request.action)
            && let Some(why) = &command.justification
        {
            self.input = self.input.with("description", why.as_str());
        }
        self
    }

    /// Whether `input` says what the call does, in whatever order of keys.
    pub(crate) fn is_respelt_by(&self, input: &Json) -> bool {
        self.is_unchanged_by(input) || is_respelling(self.input.view(), input.view())
    }

    /// Whether a hook's `updatedInput` would leave the call as it is. The shell keeps what a rewrite leaves out.
    pub(crate) fn is_unchanged_by(&self, input: &Json) -> bool {
        if self.name == SHELL && input.view().get("command").is_some() {
            return input.view().fields().all(|(key, value)| is_respelling(self.input.at(&key), value));
        }
        match self.round {
            Round::First => *input == self.input,
            // A hook whose JSON library sorts keys does not disagree with one whose library does not.
            Round::Recheck => is_respelling(self.input.view(), input.view()),
        }
    }

    /// A hook's `updatedInput`, in the form that the tool takes.
    pub(crate) fn rewrite(&self, input: Json) -> Json {
        if self.inner_patch { Json::object([("patch", input.at("command"))]) } else { input }
    }

    /// What the model reads of a blocked call.
    pub(crate) fn blocked(&self, reason: &str) -> String {
        let reason = reason.trim_end_matches('.');
        match self.input.at("command").as_str().filter(|_| [SHELL, PATCH].contains(&self.name)) {
            Some(command) => format!("Command blocked by PreToolUse hook: {reason}. Command: {command}"),
            None => format!("Tool call blocked by PreToolUse hook: {reason}. Tool: {}", self.name),
        }
    }
}

/// Whether two values differ at most in the order of keys and in how a number is written.
fn is_respelling(a: JsonRef<'_>, b: JsonRef<'_>) -> bool {
    // Longer numbers can differ and still have the same `f64`.
    let short = |number: JsonRef<'_>| number.as_f64().filter(|_| number.text().len() <= f64::DIGITS as usize);
    let sorted = |object| {
        let mut fields: Vec<_> = JsonRef::fields(object).collect();
        fields.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        fields
    };
    a == b
        || match (a.kind(), b.kind()) {
            (JsonKind::Number, JsonKind::Number) => short(a).is_some() && short(a) == short(b),
            (JsonKind::Array, JsonKind::Array) => {
                a.items().count() == b.items().count()
                    && a.items().zip(b.items()).all(|(a, b)| is_respelling(a, b))
            }
            (JsonKind::Object, JsonKind::Object) => {
                let (a, b) = (sorted(a), sorted(b));
                a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| a.0 == b.0 && is_respelling(a.1, b.1))
            }
            _ => false,
        }
}
