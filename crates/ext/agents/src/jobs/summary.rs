//! What the model is told of a job.

use schemars::JsonSchema;
use serde::Serialize;
use toolyard_extension_api::{ToolError, TruncationPolicy, cut_middle};

use super::job::{Job, State, item_id};
use super::output::{self, Output};

/// The file has the rest.
const MAX_ERRORS: usize = 10;
const MAX_TEXT: TruncationPolicy = TruncationPolicy::Bytes(400);

#[derive(Serialize, JsonSchema)]
pub(super) struct Summary {
    job_id: String,
    status: Status,
    output_csv_path: String,
    total_items: usize,
    completed_items: usize,
    failed_items: usize,
    /// Why the job ended early, or why its results were not saved.
    job_error: Option<String>,
    /// The first ten. The output file has them all.
    failed_item_errors: Vec<Failure>,
    /// What was left out or renamed in the table.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    /// The results, if the output file could not be written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unsaved_results: Vec<Unsaved>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Completed,
    CompletedWithFailures,
    Failed,
    Stopped,
    Cancelled,
}

#[derive(Serialize, JsonSchema)]
struct Failure {
    item_id: String,
    source_id: Option<String>,
    last_error: String,
}

#[derive(Serialize, JsonSchema)]
struct Unsaved {
    item_id: String,
    result_json: String,
}

impl Summary {
    pub(super) fn of(job: &Job, output: &Output, saved: Result<(), ToolError>) -> Self {
        let (total, mut completed, mut failed) = (job.items.len(), 0, 0);
        let (mut failures, mut unsaved) = (Vec::new(), Vec::new());
        let short = |text: &str| cut_middle(text, MAX_TEXT).into_owned();
        for index in 0..total {
            match &job.item(index).state {
                State::Completed { result_json, .. } => {
                    completed += 1;
                    if saved.is_err() {
                        unsaved.push(Unsaved { item_id: item_id(index), result_json: result_json.clone() });
                    }
                }
                State::Failed(error) => {
                    failed += 1;
                    if failed <= MAX_ERRORS {
                        let source_id = job.source_id(index).map(short);
                        failures.push(Failure {
                            item_id: item_id(index),
                            source_id,
                            last_error: short(error),
                        });
                    }
                }
                State::Pending | State::Running | State::Cancelled => {}
            }
        }
        let left = total - completed - failed;
        let early = |cause: &str| Some(format!("{cause}, with {left} of {total} rows unfinished"));
        let (status, job_error) = match (saved, job.stopped_by.get()) {
            (Err(error), _) => (Status::Failed, Some(format!("the results could not be saved: {error}"))),
            (_, Some(&by)) if left > 0 => {
                (Status::Stopped, early(&format!("the worker of {} stopped the job", item_id(by))))
            }
            _ if left > 0 => (Status::Cancelled, early("the call was cancelled or ran out of time")),
            _ if completed == 0 => (Status::Failed, Some("every row failed".into())),
            _ if failed > 0 => (Status::CompletedWithFailures, None),
            _ => (Status::Completed, None),
        };
        let columns = &job.table.columns;
        let renamed = columns.iter().zip(output::column_names(columns)).filter(|(old, new)| *old != new);
        let renamed =
            renamed.map(|(old, new)| format!("The input's column `{old}` is `{new}` in the output."));
        Self {
            job_id: job.id.clone(),
            status,
            output_csv_path: output.path.display().to_string(),
            total_items: total,
            completed_items: completed,
            failed_items: failed,
            job_error,
            failed_item_errors: failures,
            notes: job.table.notes.iter().cloned().chain(renamed).collect(),
            unsaved_results: unsaved,
        }
    }
}
