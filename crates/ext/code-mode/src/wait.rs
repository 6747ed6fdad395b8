//! `wait`, which resumes or ends a script that is still running.

use serde_json::{Map, Value, json};
use tokio::time::Instant;
use toolyard_extension_api::{
    FunctionCallError, HookInput, ToolExecutor, ToolInvocation, ToolOutput, ToolSpec, async_trait, preview,
};

use crate::cells::{Cells, cell_tool_methods};
use crate::pragma::Budget;
use crate::report;

const DESCRIPTION: &str = "Go on waiting for a script that `exec` reported as running, or stop it. Gives the \
    script's status and only the output that is new. Call it again for as long as the script is running.";

pub(crate) struct Wait;

impl Wait {
    pub(crate) const NAME: &str = "wait";
}

#[async_trait]
impl ToolExecutor for Wait {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({
            "type": "object",
            "properties": {
                "cell_id": {"type": "string", "description": "The cell ID that `exec` gave."},
                "yield_time_ms": {"type": "number", "description": "The longest to wait. 10000 by default."},
                "max_tokens": {"type": "number", "description": "The most output to show. 10000 by default."},
                "terminate": {"type": "boolean", "description": "Stop the script and its calls now."},
            },
            "required": ["cell_id"],
            "additionalProperties": false,
        });
        ToolSpec::function(Self::NAME, DESCRIPTION, parameters)
    }

    cell_tool_methods!();

    fn is_read_only(&self) -> bool {
        true
    }

    // Pre hooks have seen the script, and see each of its calls.
    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let mut input = HookInput::of(call);
        input.skip_pre_hooks = true;
        input
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let started = Instant::now();
        let arguments: Map<String, Value> = call.arguments()?;
        let budget = Budget::of(&arguments, "max_tokens").map_err(FunctionCallError::respond)?;
        let id = arguments.get("cell_id").and_then(Value::as_str).unwrap_or_default();
        let Some(mailbox) = Cells::of(&call).get(id) else {
            return Err(FunctionCallError::respond(format!(
                "exec cell {} not found. A cell closes once its end is reported, or with its turn. Start a new \
                 script with `exec`.",
                preview(id)
            )));
        };
        let news = match arguments.get("terminate") {
            Some(Value::Bool(true)) => mailbox.terminate().await,
            _ => mailbox.news(budget.time, call.cancellation()).await,
        };
        Ok(report::deliver(&call, mailbox.id, news, started.elapsed(), budget.output))
    }
}
