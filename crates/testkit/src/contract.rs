//! The contract check. `spec` reads what a tool declares, and `calls` tries what it does.

mod calls;
mod finding;
mod spec;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use toolyard_extension_api::{
    ApprovalRequest, Approver, Decision, FunctionCallError, Handler, ToolExecutor, ToolInvocation, ToolLayer,
    ToolName, ToolOutput, async_trait,
};

pub use self::finding::{Finding, FindingKind};
use crate::Probe;

/// Checks all that hosts and models rely on in a tool. [`FindingKind`] lists the checks.
///
/// `examples` are inputs on which the tool must succeed: objects for a function, strings for a freeform tool. The
/// real handler runs on each, and on spoilt copies of the first, so point it at things that the test owns. Whatever
/// it asks approval for is allowed.
///
/// For a tool that an extension offers, or that needs a feature or a capability, use [`Probe::check_contract`].
///
/// ```
/// use toolyard_extension_api::{NoArguments, tool_fn};
/// use toolyard_testkit::{check_contract, json};
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
/// check_contract(ping, [json!({})]).await.unwrap();
/// # }
/// ```
pub async fn check_contract(
    tool: impl ToolExecutor,
    examples: impl IntoIterator<Item = Value>,
) -> Result<(), ContractError> {
    let name = tool.name();
    match Probe::agent()
        .tool(tool)
        .layer("*", Examiner)
        .capability::<dyn Approver>(Arc::new(Examiner))
        .build()
    {
        Ok(agent) => Probe::of_thread(agent.thread_options()).check_contract(name, examples).await,
        Err(error) => Err(ContractError::unplanned(name, &error.to_string())),
    }
}

/// Lets each call reach its handler, and brings out the panics that the runtime would pass over.
struct Examiner;

#[async_trait]
impl Approver for Examiner {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        Decision::Allow
    }
}

#[async_trait]
impl ToolLayer for Examiner {
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
        let tool = inner.tool();
        drop((tool.claims(&call), tool.is_read_only(), tool.is_safe_to_repeat()));
        inner.run(call).await
    }
}

impl Probe {
    /// [`check_contract`] for a tool of this probe's plan.
    pub async fn check_contract(
        &self,
        tool: impl Into<ToolName>,
        examples: impl IntoIterator<Item = Value>,
    ) -> Result<(), ContractError> {
        let (name, examples) = (tool.into(), Vec::from_iter(examples));
        let plan = self.plan().await;
        let Some(tool) = plan.router().plan().get(&name) else {
            let unknown = format!("no source offers it. The plan has: {}", plan.registered().join(", "));
            let reason = plan.reason(&name).unwrap_or(&unknown);
            return Err(ContractError::unplanned(name, reason));
        };
        // Planning mends some faults, such as `strict` on a schema that does not qualify, and only warns.
        let subject = format!("`{name}` of `{}`", tool.source());
        let mended = plan.diagnostics().into_iter().filter(|warning| warning.starts_with(&subject));
        let faults = mended.chain(spec::faults(tool));
        let mut findings: Vec<_> = faults.map(|fault| Finding::new(FindingKind::Spec, fault)).collect();
        if !tool.is_hosted() {
            findings.extend(calls::findings(self.thread(), tool, &examples).await);
        }
        if findings.is_empty() { Ok(()) } else { Err(ContractError { tool: name, findings }) }
    }
}

/// The ways in which a tool breaks its contract. `Debug` prints the same list as `Display`, so unwrap it.
#[derive(Clone, PartialEq, Eq)]
pub struct ContractError {
    tool: ToolName,
    findings: Vec<Finding>,
}

impl ContractError {
    /// What was found: at least one thing.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    fn unplanned(tool: ToolName, reason: &str) -> Self {
        Self {
            tool,
            findings: vec![Finding::new(FindingKind::Planning, format!("it is not planned: {reason}"))],
        }
    }
}

impl fmt::Display for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` breaks the tool contract:", self.tool)?;
        self.findings.iter().try_for_each(|finding| write!(f, "\n  - {}", finding.message))
    }
}

impl fmt::Debug for ContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for ContractError {}
