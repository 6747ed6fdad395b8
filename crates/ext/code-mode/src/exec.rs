//! `exec`, which starts a script.

use std::sync::Arc;

use tokio::time::Instant;
use toolyard_extension_api::{
    FreeformFormat, FreeformSpec, FunctionCallError, ToolExecutor, ToolInvocation, ToolName, ToolOutput,
    ToolSpec, async_trait,
};

use crate::bridge::Bridge;
use crate::cells::{Cells, cell_tool_methods};
use crate::message::Limits;
use crate::runner::Runner;
use crate::toolbox::Toolbox;
use crate::{pragma, report};

const GRAMMAR: &str = r"start: OPTIONS? SCRIPT
OPTIONS: /\/\/ @exec: \{[^\n]*\}\n/
SCRIPT: /(.|\n)+/
";

pub(crate) struct Exec {
    pub(crate) description: String,
    pub(crate) toolbox: Arc<Toolbox>,
    pub(crate) limits: Limits,
    pub(crate) max_cells: usize,
    pub(crate) runner: Runner,
}

impl Exec {
    pub(crate) const NAME: &str = "exec";

    async fn run(&self, call: &ToolInvocation) -> Result<ToolOutput, String> {
        let started = Instant::now();
        let source = call.payload().text().trim_start_matches('\u{feff}');
        if source.trim().is_empty() {
            return Err("The script is empty. Send JavaScript, such as `text(1 + 1)`.".into());
        }
        // JavaScript would read a fence as template strings, and fail with an error that points nowhere.
        if source.trim_start().starts_with("```") {
            return Err("The script is in a code fence. Send the JavaScript alone.".into());
        }
        let budget = pragma::read(source)?;
        let mailbox = Cells::of(call).open(call, self.max_cells)?;
        Bridge::new(call, Arc::clone(&self.toolbox), Arc::clone(&mailbox), self.limits.clone())
            .spawn(self.runner.clone(), source.to_owned());
        let news = mailbox.news(budget.time, call.cancellation()).await;
        Ok(report::deliver(call, mailbox.id, news, started.elapsed(), budget.output))
    }
}

#[async_trait]
impl ToolExecutor for Exec {
    fn spec(&self) -> ToolSpec {
        FreeformSpec::new(Self::NAME, self.description.as_str(), FreeformFormat::lark(GRAMMAR)).into()
    }

    fn name(&self) -> ToolName {
        Self::NAME.into()
    }

    fn is_allowed_in_plan_mode(&self) -> bool {
        true
    }

    cell_tool_methods!();

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        self.run(&call).await.map_err(FunctionCallError::respond)
    }
}
