//! What the model is told. The parameters depend on the step's features and environments.

use toolyard_extension_api::serde_json::Value;
use toolyard_extension_api::{StepContext, ToolSpec, json, output_schema_for};

use crate::kind::Kind;
use crate::report::{Chunk, Finished};
use crate::{EXEC_PERMISSION_APPROVALS, Shell};

const SCRIPT: &str = "The script for the shell to run.";
const MAX_OUTPUT: &str =
    "How many tokens of output to show. Default 10000. The middle of a longer output is cut.";

pub(crate) fn spec(kind: Kind, shell: &Shell, step: &StepContext) -> ToolSpec {
    let (description, required, properties, result) = match kind {
        Kind::ExecCommand => (
            "Run a shell command and get its output and exit code. If it is still running after `yield_time_ms`, \
             you get the output so far and a session ID for `write_stdin`, and are told at a later step when it \
             has ended, so do not poll. Background jobs end with their command, \
             so run a server in the foreground of a session of its own.",
            "cmd",
            exec_command(step),
            output_schema_for::<Chunk>(),
        ),
        Kind::WriteStdin => (
            "Type into a session that `exec_command` left running, or wait for it. Gives the output that is \
             new since the last call, and the exit code once it has ended. You hear of its end anyway, so wait \
             only if you have nothing else to do, and then once, with a long `yield_time_ms`.",
            "session_id",
            write_stdin(shell),
            output_schema_for::<Chunk>(),
        ),
        Kind::ShellCommand => (
            "Run a shell command to its end and get its output and exit code. It cannot read input, and its \
             background jobs end with it.",
            "command",
            shell_command(shell, step),
            output_schema_for::<Finished>(),
        ),
    };
    let mut parameters = object(properties);
    parameters["required"] = json!([required]);
    let mut spec = ToolSpec::function(kind.name(), description, parameters);
    for function in spec.functions_mut() {
        function.output_schema = Some(result.clone());
    }
    spec
}

fn exec_command(step: &StepContext) -> Value {
    let mut properties = launch(step);
    properties["cmd"] = field("string", SCRIPT);
    properties["tty"] = field("boolean", "Give it a terminal, so that you can type into it. Default false.");
    properties["yield_time_ms"] =
        amount("How long to wait for it to end before returning, from 250 to 30000. Default 10000.");
    properties["max_output_tokens"] = amount(MAX_OUTPUT);
    if !step.settings().environments.iter().all(|environment| environment.fixed_shell) {
        properties["shell"] = field("string", "The shell to use in place of the user's own.");
    }
    properties
}

fn write_stdin(shell: &Shell) -> Value {
    let most = shell.max_wait.as_millis();
    json!({
        "session_id": field("number", "The session ID that `exec_command` gave."),
        "chars": field("string", "What to type; end a line with \\n. Leave it out to only wait. \\u0003 is Ctrl-C, \
                                  the only input that a session without `tty` takes."),
        "yield_time_ms": amount(&format!("How long to wait for it to end: 250 (default) to 30000 after typing, otherwise \
                                 5000 (default) to {most}.")),
        "max_output_tokens": amount(MAX_OUTPUT),
    })
}

fn shell_command(shell: &Shell, step: &StepContext) -> Value {
    let mut properties = launch(step);
    properties["command"] = field("string", SCRIPT);
    let default = shell.default_timeout.as_millis();
    properties["timeout_ms"] =
        amount(&format!("How long it may run before it is killed. Default {default}."));
    properties
}

/// The parameters of both tools that start a command.
fn launch(step: &StepContext) -> Value {
    let mut properties = json!({
        "workdir": field("string", "The folder to run in. By default the workspace, where relative paths start."),
        "login": field("boolean", "Have the shell read the user's profile. Default true."),
        "justification": field("string", "When asking for more access: one sentence that tells the user why."),
        "prefix_rule": strings("With `require_escalated`: the first words of similar commands that the user may \
                                approve for later too, such as [\"cargo\", \"test\"]."),
    });
    let mut levels = vec!["use_default", "require_escalated"];
    let mut about = "`require_escalated` asks the user to let it run outside the sandbox.".to_owned();
    if step.enabled(EXEC_PERMISSION_APPROVALS) {
        levels.insert(1, "with_additional_permissions");
        about += " Prefer `with_additional_permissions`, which asks only for `additional_permissions`.";
        properties["additional_permissions"] = object(json!({
            "network": object(json!({"enabled": field("boolean", "Whether it needs the network.")})),
            "file_system": object(json!({
                "read": strings("Paths that it needs to read."),
                "write": strings("Paths that it needs to write."),
            })),
        }));
    }
    properties["sandbox_permissions"] = json!({"type": "string", "enum": levels, "description": about});
    if let environments @ [default, _, ..] = step.settings().environments.as_slice() {
        let ids: Vec<_> = environments.iter().map(|environment| &environment.id).collect();
        let about = format!("The environment to run in. Default `{}`.", default.id);
        properties["environment_id"] = json!({"type": "string", "enum": ids, "description": about});
    }
    properties
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties, "additionalProperties": false})
}

fn field(kind: &str, description: &str) -> Value {
    json!({"type": kind, "description": description})
}

fn amount(description: &str) -> Value {
    json!({"type": "number", "minimum": 0, "description": description})
}

fn strings(description: &str) -> Value {
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}
