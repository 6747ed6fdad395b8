//! `report_agent_job_result`.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toolyard_extension_api::serde_json::{Map, Value};
use toolyard_extension_api::{Json, StepContext, ToolError, ToolInvocation, TypedTool, tool_fn};

use super::job::{Job, State, item_id};

pub(super) const NAME: &str = "report_agent_job_result";
pub(super) const NOT_A_WORKER: &str = "this thread is not a worker of a CSV job";
const DESCRIPTION: &str = "Hand in the result for your row of a CSV job. Nothing else that you say is kept. \
    The first result that is accepted is final; a later one gets `accepted: false`.";

/// In a thread's data, this makes it the worker of one row.
pub(super) struct Assignment {
    pub(super) job: Arc<Job>,
    pub(super) index: usize,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Report {
    /// The job's id, as your task gives it.
    job_id: String,
    /// Your row's id, as your task gives it.
    item_id: String,
    /// The result. It must fit the schema in your task, if there is one.
    #[schemars(with = "Map<String, Value>")]
    result: Json,
    /// True to keep the job from starting any more rows.
    stop: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Receipt {
    accepted: bool,
}

pub(super) fn tool() -> TypedTool<Receipt> {
    tool_fn(NAME, DESCRIPTION, |report: Report, call| async move { receive(report, &call) })
        .allowed_in_plan_mode()
}

fn receive(report: Report, call: &ToolInvocation) -> Result<Receipt, ToolError> {
    let assignment = call.thread().data().get::<Assignment>().ok_or(NOT_A_WORKER)?;
    let (job, index, stop) = (&assignment.job, assignment.index, report.stop == Some(true));
    let checked = check(job, index, report);
    let mut item = job.item(index);
    if !matches!(item.state, State::Running) {
        return Ok(Receipt { accepted: false });
    }
    match checked {
        Ok(result_json) => item.state = State::Completed { result_json, reported_at: job.now() },
        Err(fault) => {
            let text = format!("Result not accepted: {fault}. Correct it, and call {NAME} again.");
            item.rejection = Some(fault);
            return Err(ToolError::respond(text));
        }
    }
    job.changed.notify_one();
    if stop {
        job.stopped_by.get_or_init(|| index);
    }
    Ok(Receipt { accepted: true })
}

/// The result as JSON, or what is wrong with the report.
fn check(job: &Job, index: usize, report: Report) -> Result<String, String> {
    let own = item_id(index);
    if report.job_id != job.id || report.item_id != own {
        return Err(format!("`job_id` must be \"{}\" and `item_id` must be \"{own}\"", job.id));
    }
    let mut result = report.result;
    if let Some((_, schema)) = &job.schema {
        result = schema.normalize(&result).unwrap_or(result);
        schema.validate(&result).map_err(|fault| format!("`result` does not fit the schema: {fault}"))?;
    }
    let (json, limit) = (result.to_string(), job.limits.max_result_bytes);
    if json.len() > limit {
        return Err(format!("`result` has {} bytes, and the limit is {limit}", json.len()));
    }
    Ok(json)
}

pub(crate) fn is_worker(step: &StepContext) -> bool {
    step.thread().data().get::<Assignment>().is_some()
}
