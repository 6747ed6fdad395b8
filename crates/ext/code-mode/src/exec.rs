//! `exec`, which starts a script.

use std::sync::Arc;

use tokio::time::Instant;
use toolyard_extension_api::{
    FreeformFormat, FreeformSpec, FunctionCallError, ToolExecutor, ToolInvocation, ToolName, ToolOutput,
    ToolSpec, async_trait,
};

use crate::bridge::Bridge;
use crate::cells::{Cells, cell_tool_methods};
use crate::engine::{Cell, Limits};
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
        let cells = Cells::of(call);
        let mailbox = cells.open(call, self.max_cells)?;
        let bridge = Bridge::new(call, Arc::clone(&self.toolbox), Arc::clone(&mailbox));
        let cell = Cell::start(source.to_owned(), self.limits.clone(), Arc::new(bridge));
        mailbox.supervise(cell.inspect_err(|_| cells.close(mailbox.id))?);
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

    cell_tool_methods!();

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        self.run(&call).await.map_err(FunctionCallError::respond)
    }
}
