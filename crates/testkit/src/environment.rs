//! The environment check. `files` and `processes` hold the checks, and `bench` what they work with.

mod bench;
mod files;
mod processes;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use toolyard_base::lock;
use toolyard_extension_api::{
    ApprovalRequest, Approver, Decision, Environment, Environments, NoArguments, ToolInvocation, async_trait,
    json, tool_fn,
};

use self::bench::{Bench, Check, Checked};
use crate::Probe;

/// Only so that a check which would hang fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// Checks all that tools rely on in an [`Environment`]: reads, searches, commits that are all or nothing, what an undo
/// needs, commands, terminals, signals, refusals and cancels. It need not search, nor its files have modes.
///
/// It needs a POSIX shell with the usual programs, and works in a folder that it makes in the working folder and then
/// removes. What the environment asks approval for is allowed, except where a refusal is checked.
///
/// ```no_run
/// # async fn example(container: impl toolyard_testkit::Environment) {
/// toolyard_testkit::check_environment(container).await.unwrap();
/// # }
/// ```
pub async fn check_environment(environment: impl Environment) -> Result<(), EnvironmentContractError> {
    let environment: Arc<dyn Environment> = Arc::new(environment);
    let root = format!("toolyard-check-{:016x}", fastrand::u64(..));
    let mut breaches = Vec::new();
    let start: Check = ("start", |bench| Box::pin(bench.start()));
    let end: Check = ("clean-up", |bench| Box::pin(bench.clean_up()));
    for check in [&[start], files::CHECKS, processes::CHECKS, &[end]].concat() {
        if let Err(message) = run(&environment, &root, check).await {
            breaches.push((check.0, message));
            if check.0 == start.0 {
                break;
            }
        }
    }
    if breaches.is_empty() {
        Ok(())
    } else {
        Err(EnvironmentContractError { id: environment.info().id, breaches })
    }
}

/// In a real call of a thread of its own, so that questions take their usual way and no grant carries over.
async fn run(environment: &Arc<dyn Environment>, root: &str, (name, check): Check) -> Checked {
    let outcome = Arc::new(Mutex::new(None));
    let (kept, checked, root) = (Arc::clone(&outcome), Arc::clone(environment), root.to_owned());
    let tool = tool_fn("check", "Check the environment.", move |_: NoArguments, call| {
        let (bench, kept) = (Bench::new(Arc::clone(&checked), call, &root, name), Arc::clone(&kept));
        async move {
            let result = tokio::time::timeout(PATIENCE, check(&bench)).await;
            let result = result.unwrap_or_else(|_| Err(format!("it did not end within {PATIENCE:?}")));
            *lock(&kept) = Some(result);
            Ok("checked")
        }
    });
    let agent = Probe::agent().tool(tool).extension(Environments::of(Arc::clone(environment)));
    let report =
        Probe::new(agent.capability::<dyn Approver>(Arc::new(Examiner))).call("check", json!({})).await;
    lock(&outcome).take().unwrap_or_else(|| Err(report.text()))
}

struct Examiner;

#[async_trait]
impl Approver for Examiner {
    async fn approve(&self, _: &ToolInvocation, _: &ApprovalRequest<'_>) -> Decision {
        Decision::Allow
    }
}

/// The ways in which an environment breaks its contract. `Debug` prints the same list as `Display`, so unwrap it.
#[derive(Clone, PartialEq, Eq)]
pub struct EnvironmentContractError {
    id: String,
    breaches: Vec<(&'static str, String)>,
}

impl EnvironmentContractError {
    /// The names of the checks that failed: at least one.
    pub fn failed_checks(&self) -> Vec<&str> {
        self.breaches.iter().map(|(check, _)| *check).collect()
    }
}

impl fmt::Display for EnvironmentContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` breaks the environment contract:", self.id)?;
        self.breaches.iter().try_for_each(|(check, message)| write!(f, "\n  - {check}: {message}"))
    }
}

impl fmt::Debug for EnvironmentContractError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for EnvironmentContractError {}
