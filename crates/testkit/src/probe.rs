use std::fmt;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use toolyard_agent::{Agent, AgentBuilder, Thread, ThreadOptions};
use toolyard_base::lock;
use toolyard_core::{CallReport, ToolRouter};
use toolyard_extension_api::{
    CancellationToken, Event, Extension, PlannedTool, ToolExecutor, ToolName, ToolSpec,
};

use crate::{ScriptedModel, fail};

/// One thread of an agent, to see its plan and call its tools with no model. Calls share the thread's state.
///
/// ```
/// use toolyard_extension_api::{NoArguments, tool_fn};
/// use toolyard_testkit::{Probe, Role, json};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
/// assert_eq!(Probe::of_tool(ping.clone()).call("ping", json!({})).await.text(), "pong");
///
/// let plan = Probe::new(Probe::agent().tool(ping).role(Role::new("reader").only(["read"]))).plan().await;
/// assert!(plan.registered().is_empty());
/// assert_eq!(plan.why("ping"), "the role `reader` excludes it");
/// # }
/// ```
#[derive(Clone)]
pub struct Probe {
    thread: Thread,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Probe {
    /// An agent to fill in and give to [`Self::new`]. For other model facts, start from `Agent::builder`.
    pub fn agent() -> AgentBuilder {
        Agent::builder(ScriptedModel::default())
    }

    /// A probe of an agent with any extensions, features, model and role.
    ///
    /// # Panics
    /// If the agent does not build.
    #[track_caller]
    pub fn new(agent: AgentBuilder) -> Self {
        match agent.build() {
            Ok(agent) => Self::of_thread(agent.thread_options()),
            Err(error) => fail(format!("the agent does not build: {error}")),
        }
    }

    /// A probe of one extension, with the default settings.
    #[track_caller]
    pub fn of(extension: impl Extension) -> Self {
        Self::new(Self::agent().extension(extension))
    }

    /// A probe of one tool, with the default settings.
    #[track_caller]
    pub fn of_tool(tool: impl ToolExecutor) -> Self {
        Self::new(Self::agent().tool(tool))
    }

    /// A probe of a thread with its own id, history or data, or of one of several threads of an agent.
    pub fn of_thread(options: ThreadOptions) -> Self {
        let events = Arc::<Mutex<Vec<Event>>>::default();
        let log = Arc::clone(&events);
        let record = move |event: &Event| lock(&log).push(event.clone());
        Self { thread: options.on_event(record).start(), events }
    }

    /// The thread, to change its settings, read its data or run a turn.
    pub fn thread(&self) -> &Thread {
        &self.thread
    }

    /// The plan that the next step would have.
    pub async fn plan(&self) -> Plan {
        Plan(self.thread.plan().await)
    }

    /// Runs one call through the whole pipeline. A JSON string is sent as raw text: a freeform tool's input, or
    /// malformed arguments.
    ///
    /// # Panics
    /// On an error that would end a turn. To assert on one, use [`Thread::call`].
    pub async fn call(&self, tool: impl Into<ToolName>, input: Value) -> CallReport {
        match self.thread.call(tool, &input_text(&input), CancellationToken::new()).await {
            Ok(report) => report,
            Err(error) => fail(error),
        }
    }

    /// Every event of the thread so far.
    pub fn events(&self) -> Vec<Event> {
        lock(&self.events).clone()
    }
}

pub(crate) fn input_text(input: &Value) -> String {
    input.as_str().map_or_else(|| input.to_string(), str::to_owned)
}

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Probe").field("thread", &self.thread.id()).finish_non_exhaustive()
    }
}

/// A step's plan, with names as `tool` or `namespace.tool`. It prints as one line for each tool.
#[derive(Clone, Debug)]
pub struct Plan(ToolRouter);

impl Plan {
    /// The tools that the model is shown, in the request's order.
    pub fn visible(&self) -> Vec<String> {
        self.0
            .model_visible_specs()
            .iter()
            .flat_map(ToolSpec::tool_names)
            .map(|name| name.to_string())
            .collect()
    }

    /// The tools that a call can reach, shown or not, in plan order.
    pub fn registered(&self) -> Vec<String> {
        self.0.plan().tools().filter(|tool| !tool.is_hosted()).map(|tool| tool.name().to_string()).collect()
    }

    /// The tools that were gated off, removed or skipped.
    pub fn omitted(&self) -> Vec<String> {
        self.0.plan().omitted().iter().map(|tool| tool.name().to_string()).collect()
    }

    /// The problems that planning met.
    pub fn diagnostics(&self) -> Vec<String> {
        self.0.diagnostics().map(ToString::to_string).collect()
    }

    /// The rule that placed a tool, or that kept it out.
    ///
    /// # Panics
    /// If no source mentioned it.
    #[track_caller]
    pub fn why(&self, tool: impl Into<ToolName>) -> &str {
        let tool = tool.into();
        match self.reason(&tool) {
            Some(reason) => reason,
            None => fail(format!("no source offered or withheld `{tool}`. The plan:\n{self}")),
        }
    }

    /// A planned tool's spec, source, exposure and cost.
    ///
    /// # Panics
    /// If it is not planned.
    #[track_caller]
    pub fn tool(&self, tool: impl Into<ToolName>) -> &PlannedTool {
        let tool = tool.into();
        match self.0.plan().get(&tool) {
            Some(planned) => planned,
            None => fail(format!("`{tool}` is not planned. The plan:\n{self}")),
        }
    }

    /// The router itself.
    pub fn router(&self) -> &ToolRouter {
        &self.0
    }

    pub(crate) fn reason(&self, tool: &ToolName) -> Option<&str> {
        let omitted = || self.0.plan().omitted().iter().find(|omitted| omitted.name() == tool);
        self.0.plan().get(tool).map(PlannedTool::reason).or_else(|| Some(omitted()?.reason()))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for tool in self.0.plan().tools() {
            let shown = if tool.is_visible() { "visible" } else { "not visible" };
            writeln!(
                f,
                "{} ({}): {}, {shown}: {}",
                tool.name(),
                tool.source(),
                tool.exposure(),
                tool.reason()
            )?;
        }
        for tool in self.0.plan().omitted() {
            writeln!(f, "{} ({}): omitted: {}", tool.name(), tool.source(), tool.reason())?;
        }
        self.0.diagnostics().try_for_each(|diagnostic| writeln!(f, "diagnostic: {diagnostic}"))
    }
}
