//! The tree of events, matchers and commands, as `hooks.json` holds it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use toolyard_extension_api::serde_json::{self, Value};
use toolyard_extension_api::{Spelling, ToolName};
use toolyard_text::{as_seen, read_settings, revealed, syntax_hint};

use crate::matcher::Matcher;
use crate::point::{Point, Subject};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The words that one place takes. Any other may be a misspelt guard, and is an error.
struct Vocabulary {
    ours: &'static [&'static str],
    /// Those of Codex CLI and Claude Code, which are only ignored, so that one file can serve all.
    foreign: &'static [&'static str],
}

const EVENTS: Vocabulary = Vocabulary {
    ours: &Point::NAMES,
    foreign: &[
        "ConfigChange",
        "CwdChanged",
        "DirectoryAdded",
        "Elicitation",
        "ElicitationResult",
        "FileChanged",
        "InstructionsLoaded",
        "Interrupt",
        "MessageDisplay",
        "Notification",
        "PermissionDenied",
        "PostModelRequest",
        "PostModelSwitch",
        "PostToolBatch",
        "PreModelRequest",
        "PreModelSwitch",
        "PreSkillShellCommand",
        "Setup",
        "StopFailure",
        "TaskCompleted",
        "TaskCreated",
        "TeammateIdle",
        "UserPromptExpansion",
        "WorktreeCreate",
        "WorktreeRemove",
        "state",
    ],
};
const GROUP_KEYS: Vocabulary = Vocabulary { ours: &["matcher", "hooks"], foreign: &["description"] };
const ENTRY_KEYS: Vocabulary = Vocabulary {
    ours: &["type", "command", "timeout", "advisory", "statusMessage"],
    foreign: &[
        "additionalContextLimit",
        "async",
        "asyncRewake",
        "commandWindows",
        "command_windows",
        "description",
        "if",
        "onFailure",
        "once",
        "shell",
    ],
};
const TYPES: Vocabulary =
    Vocabulary { ours: &["command"], foreign: &["agent", "http", "mcp_tool", "prompt"] };

impl Vocabulary {
    /// Passes a word that is not ours only if it is another program's.
    fn excuse(&self, word: &str, place: &str, origin: &str) -> Result<(), HooksError> {
        if self.foreign.contains(&word) {
            return Ok(());
        }
        let advice = match Spelling::of(word).nearest(self.ours) {
            Some(meant) => format!("write `{meant}`"),
            None => format!("expected `{}`", self.ours.join("`, `")),
        };
        Err(invalid(origin, &format!("`{place}{word}` is unknown; {advice}")))
    }
}

/// Why hooks could not be read: one line with the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HooksError(String);

/// One configured command.
#[derive(Clone)]
pub(crate) struct Handler {
    pub(crate) point: Point,
    pub(crate) matcher: Matcher,
    pub(crate) command: String,
    pub(crate) label: String,
    pub(crate) timeout: Duration,
    pub(crate) advisory: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Config {
    pub(crate) handlers: Vec<Handler>,
    pub(crate) warnings: Vec<String>,
    /// Each matcher of tools, its place and its origin.
    matchers: Vec<(Matcher, String, String)>,
}

type Rest = BTreeMap<String, IgnoredAny>;

#[derive(Deserialize)]
#[serde(expecting = "an object with `hooks`")]
struct Document {
    hooks: Events,
    #[serde(flatten)]
    rest: Rest,
}

/// Fields and not a map, so that an event written twice is an error and loses no guard.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase", expecting = "events by name")]
struct Events {
    pre_tool_use: Vec<Group>,
    post_tool_use: Vec<Group>,
    post_tool_use_failure: Vec<Group>,
    permission_request: Vec<Group>,
    session_start: Vec<Group>,
    session_end: Vec<Group>,
    user_prompt_submit: Vec<Group>,
    stop: Vec<Group>,
    subagent_start: Vec<Group>,
    subagent_stop: Vec<Group>,
    pre_compact: Vec<Group>,
    post_compact: Vec<Group>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
#[serde(expecting = "a group with `matcher` and `hooks`")]
struct Group {
    matcher: Option<Matcher>,
    hooks: Vec<Entry>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
#[serde(expecting = "a hook with `type` and `command`")]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    command: String,
    timeout: Option<f64>,
    #[serde(default)]
    advisory: bool,
    #[serde(rename = "statusMessage")]
    label: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

impl Config {
    pub(crate) fn add_file(&mut self, path: &Path) -> Result<(), HooksError> {
        let origin = path.display().to_string();
        let text = read_settings(path, MAX_FILE_BYTES)
            .map_err(|error| HooksError(format!("cannot read the hooks in {origin}: {error}")))?;
        serde_json::from_str::<IgnoredAny>(&text).map_err(|error| {
            invalid(&origin, &format!("{error}{}", syntax_hint(&text, error.line(), error.column())))
        })?;
        let mut json = serde_json::Deserializer::from_str(&text);
        let mut document: Document =
            serde_path_to_error::deserialize(&mut json).map_err(|error| invalid(&origin, &error))?;
        document.rest.retain(|key, _| key != "description" && key != "$schema");
        for key in document.rest.keys() {
            if let Some(event) = Spelling::of(key).nearest(EVENTS.ours) {
                return Err(invalid(&origin, &format!("`{key}` belongs inside `hooks`, as `{event}`")));
            }
            self.warn_of(key, "", &origin);
        }
        self.add_events(document.hooks, &origin)
    }

    pub(crate) fn add_tree(&mut self, events: &Value, origin: &str) -> Result<(), HooksError> {
        let events = serde_path_to_error::deserialize(events).map_err(|error| invalid(origin, &error))?;
        self.add_events(events, origin)
    }

    fn add_events(&mut self, events: Events, origin: &str) -> Result<(), HooksError> {
        events.rest.keys().try_for_each(|name| EVENTS.excuse(name, "", origin))?;
        self.warnings.extend(events.rest.keys().map(|name| match name.as_str() {
            "state" => format!("`hooks.state` in {origin} is ignored: every configured hook runs"),
            _ => format!("the hook event `{name}` in {origin} is not supported, so its hooks do not run"),
        }));
        for (point, groups) in [
            (Point::Pre, events.pre_tool_use),
            (Point::Post, events.post_tool_use),
            (Point::Failure, events.post_tool_use_failure),
            (Point::Permission, events.permission_request),
            (Point::SessionStart, events.session_start),
            (Point::SessionEnd, events.session_end),
            (Point::Prompt, events.user_prompt_submit),
            (Point::Stop, events.stop),
            (Point::SubagentStart, events.subagent_start),
            (Point::SubagentStop, events.subagent_stop),
            (Point::PreCompact, events.pre_compact),
            (Point::PostCompact, events.post_compact),
        ] {
            for (index, group) in groups.into_iter().enumerate() {
                let place = format!("{}[{index}].", point.name());
                self.ignore(&group.rest, &GROUP_KEYS, &place, origin)?;
                let matcher = group.matcher.unwrap_or(Matcher::All);
                let matcher = self.admit(point, matcher, format!("{place}matcher"), origin)?;
                for (index, entry) in group.hooks.into_iter().enumerate() {
                    self.add_entry(point, &matcher, entry, &format!("{place}hooks[{index}]"), origin)?;
                }
            }
        }
        Ok(())
    }

    /// Checks a group's matcher, and gives the one that holds.
    fn admit(
        &mut self,
        point: Point,
        matcher: Matcher,
        place: String,
        origin: &str,
    ) -> Result<Matcher, HooksError> {
        let refuse = |problem| invalid(origin, &format!("{place}: {problem}"));
        match point.subject() {
            Subject::Tool => {
                matcher.misses_workspace().map(refuse).map_or(Ok(()), Err)?;
                self.matchers.push((matcher.clone(), place, origin.to_owned()));
            }
            Subject::OneOf(words) => {
                matcher.misses_word(words).map(refuse).map_or(Ok(()), Err)?;
                if !words.iter().any(|word| matcher.spells(word)) {
                    self.warnings.push(format!(
                        "`{matcher}` in {place} in {origin} matches none of `{}`, so its hooks do not run",
                        words.join("`, `")
                    ));
                }
            }
            Subject::Nothing if !matches!(matcher, Matcher::All) => {
                self.warnings.push(format!("{place} in {origin} is ignored: these hooks always run"));
                return Ok(Matcher::All);
            }
            Subject::Role | Subject::Nothing => {}
        }
        Ok(matcher)
    }

    fn add_entry(
        &mut self,
        point: Point,
        matcher: &Matcher,
        entry: Entry,
        place: &str,
        origin: &str,
    ) -> Result<(), HooksError> {
        let Entry { kind, command, timeout, advisory, label, rest } = entry;
        let refuse = |problem: &str| invalid(origin, &format!("{place}: {problem}"));
        if !kind.trim().eq_ignore_ascii_case("command") {
            TYPES.excuse(&kind, &format!("{place}.type: "), origin)?;
            if matches!(point, Point::Pre | Point::Permission | Point::Prompt) && !advisory {
                return Err(refuse(&format!(
                    "a guard of the type `{kind}` would not run; make it a `command`, or set `advisory` to do without it"
                )));
            }
            self.warnings.push(format!(
                "the hook {place} in {origin} does not run: its type is `{kind}`, and only `command` is supported"
            ));
            return Ok(());
        }
        if point == Point::Permission && rest.contains_key("if") {
            return Err(refuse(
                "`if` is not supported, so it would approve every call; test the input in its command",
            ));
        }
        if command.trim().is_empty() {
            return Err(refuse("`command` is missing or empty"));
        }
        let timeout = timeout.map_or(Ok(DEFAULT_TIMEOUT), Duration::try_from_secs_f64).ok();
        let timeout = timeout.filter(|timeout| !timeout.is_zero());
        let timeout = timeout.ok_or_else(|| refuse("`timeout` must be a number of seconds above 0"))?;
        self.ignore(&rest, &ENTRY_KEYS, &format!("{place}."), origin)?;
        let is_pasted = |c: &char| "‘’“”".contains(*c) || !c.is_ascii() && as_seen(&c.to_string()).is_empty();
        if let Some(c) = command.chars().find(is_pasted) {
            self.warnings.push(format!(
                "the command of the hook {place} in {origin} has the character U+{:04X}, which is no quote or \
                 space to a shell; retype it if it was pasted",
                u32::from(c)
            ));
        }
        let label = label.filter(|label| !label.trim().is_empty()).unwrap_or_else(|| program(&command));
        self.handlers.push(Handler { point, matcher: matcher.clone(), command, label, timeout, advisory });
        Ok(())
    }

    fn ignore(
        &mut self,
        rest: &Rest,
        keys: &Vocabulary,
        place: &str,
        origin: &str,
    ) -> Result<(), HooksError> {
        for key in rest.keys() {
            keys.excuse(key, place, origin)?;
            self.warn_of(key, place, origin);
        }
        Ok(())
    }

    fn warn_of(&mut self, key: &str, place: &str, origin: &str) {
        self.warnings.push(format!("unknown key `{place}{key}` of the hooks in {origin} is ignored"));
    }

    pub(crate) fn check(&self, tools: &[ToolName]) -> Result<Vec<String>, HooksError> {
        let mut warnings = Vec::new();
        for (matcher, place, origin) in &self.matchers {
            if !matcher.fits(tools).map_err(|problem| invalid(origin, &format!("{place}: {problem}")))? {
                warnings.push(format!(
                    "`{matcher}` in {place} in {origin} matches no tool, so its hooks do not run"
                ));
            }
        }
        Ok(warnings)
    }
}

fn invalid(origin: &str, problem: &dyn std::fmt::Display) -> HooksError {
    HooksError(revealed(&format!("correct the hooks in {origin}: {problem}")))
}

/// The program, and the script if it is given one. The model and the log read this, and the rest may hold a key.
fn program(command: &str) -> String {
    let mut words = command.split_whitespace().skip_while(|word| word.contains('='));
    let program = words.next().unwrap_or("sh");
    match words.next().filter(|word| word.contains(['/', '.']) && !word.contains([':', '='])) {
        Some(script) => format!("{program} {script}"),
        None => program.to_owned(),
    }
}
