//! The file of results.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use csv::{QuoteStyle, WriterBuilder};
use tokio::time::Instant;
use toolyard_extension_api::{
    CancellationToken, Environment, FileChange, SavedState, ToolError, ToolInvocation,
};

use super::job::{Job, State, item_id};
use super::layout::fold;

const ADDED: [&str; 10] = [
    "job_id",
    "item_id",
    "row_index",
    "source_id",
    "status",
    "attempt_count",
    "last_error",
    "result_json",
    "reported_at",
    "completed_at",
];

/// A save writes the whole file. A rest of this many times its length keeps that to a tenth of the job's time.
const REST: u32 = 9;

pub(super) struct Output {
    pub(super) path: PathBuf,
    written: Vec<u8>,
}

impl Output {
    /// Writes every row as pending, which shows that the results will have a place.
    ///
    /// Only a new file will do. So the input is safe under any name, and so are an earlier job's results.
    pub(super) async fn create(
        job: &Job,
        path: PathBuf,
        environment: &dyn Environment,
        call: &ToolInvocation,
    ) -> Result<Self, ToolError> {
        if environment.metadata(&path).await?.is_some() {
            return Err(ToolError::respond(
                "it exists, and a job overwrites nothing; choose a new `output_csv_path`",
            ));
        }
        let written = render(job)?;
        environment
            .commit(call, vec![FileChange::Create { path: path.clone(), new: written.clone() }])
            .await?;
        leave_note(&path, call).await;
        Ok(Self { path, written })
    }

    /// Saves rows as they finish, until `done` fires. It asks nobody, and the last save reports what is wrong.
    pub(super) async fn keep_saving(
        &mut self,
        job: &Arc<Job>,
        environment: &dyn Environment,
        call: &ToolInvocation,
        done: &CancellationToken,
    ) {
        let call = call.without_questions();
        while done.run_until_cancelled(job.changed.notified()).await.is_some() {
            let started = Instant::now();
            let _ = self.save(job, environment, &call).await;
            done.run_until_cancelled(tokio::time::sleep(started.elapsed() * REST)).await;
        }
    }

    /// Writes the results, even after a cancel. If someone has changed the file, they go to a new one beside it.
    pub(super) async fn save(
        &mut self,
        job: &Arc<Job>,
        environment: &dyn Environment,
        call: &ToolInvocation,
    ) -> Result<(), ToolError> {
        let saving = CancellationToken::new();
        let call = call.with_cancellation(saving.clone());
        let _ends_with_the_call = saving.drop_guard();
        let rendered = Arc::clone(job);
        let new = tokio::task::spawn_blocking(move || render(&rendered)).await??;
        match environment.read(&self.path, self.written.len() as u64).await {
            Ok(old) if old == self.written && old == new => {}
            Ok(old) if old == self.written => {
                let change = FileChange::Update { path: self.path.clone(), old, new: new.clone() };
                environment.commit(&call, vec![change]).await?;
            }
            _ => {
                let path = beside(&self.path, job);
                environment
                    .commit(&call, vec![FileChange::Create { path: path.clone(), new: new.clone() }])
                    .await?;
                leave_note(&path, &call).await;
                self.path = path;
            }
        }
        self.written = new;
        Ok(())
    }
}

/// Lets a resumed thread find the results, if the host dies before the job can answer.
async fn leave_note(path: &Path, call: &ToolInvocation) {
    let Some(state) = call.capability::<dyn SavedState>() else { return };
    let note = format!(
        "The results that were saved are in {}. Its rows with the status `pending` have none, so run only those again.",
        path.display()
    );
    // A log that cannot be written fails the turn by itself.
    let _ = state.leave_note(call, &note).await;
}

/// `<stem>.agent-job-<8 hex>.csv`. The end of the id is its random part.
pub(super) fn beside(path: &Path, job: &Job) -> PathBuf {
    let tag = job.id.get(job.id.len().saturating_sub(8)..).unwrap_or_default();
    path.with_extension(format!("agent-job-{tag}.csv"))
}

/// The input's columns as the output names them: one that clashes with an added column gets `input_` before it.
pub(super) fn column_names(columns: &[String]) -> Vec<String> {
    let mut taken: HashSet<_> = columns.iter().map(|name| fold(name)).collect();
    let rename = |name: &String| {
        let mut name = name.clone();
        if ADDED.contains(&&*fold(&name)) {
            while !taken.insert(fold(&name)) {
                name.insert_str(0, "input_");
            }
        }
        name
    };
    columns.iter().map(rename).collect()
}

fn render(job: &Job) -> Result<Vec<u8>, ToolError> {
    let start = if job.table.needs_bom { "\u{feff}" } else { "" };
    // Spreadsheets may split at `;` and tabs too, so all text is quoted.
    let mut writer = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::from(start));
    let mut write = |own: &[String], added: [&str; 10]| {
        let cells: Vec<_> = own.iter().map(String::as_str).chain(added).map(as_text).collect();
        writer.write_record(cells.iter().map(|cell| cell.as_bytes()))
    };
    write(&column_names(&job.table.columns), ADDED)?;
    for (index, row) in job.table.rows.iter().enumerate() {
        let item = job.item(index);
        let (status, attempts, error, result, reported_at) = match &item.state {
            State::Pending | State::Running => ("pending", "0", "", "", ""),
            State::Cancelled => ("cancelled", "1", "", "", ""),
            State::Completed { result_json, reported_at } => {
                ("completed", "1", "", &**result_json, &**reported_at)
            }
            State::Failed(error) => ("failed", "1", &**error, "", ""),
        };
        let (id, number) = (item_id(index), index.to_string());
        let source = job.source_id(index).unwrap_or_default();
        let ended_at = item.ended_at.as_deref().unwrap_or_default();
        write(row, [&job.id, &id, &number, source, status, attempts, error, result, reported_at, ended_at])?;
    }
    Ok(writer.into_inner().map_err(|error| error.into_error())?)
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn as_text(cell: &str) -> Cow<'_, str> {
    let mut chars = cell.trim_start().chars();
    let is_formula = match chars.next() {
        Some('=' | '@' | '＝' | '＠') => true,
        Some('+' | '-' | '＋' | '－') => !is_amount(chars.as_str()),
        _ => false,
    };
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

/// Whether what follows a sign is only a number, in any locale's spelling.
fn is_amount(text: &str) -> bool {
    let is_scientific = text.starts_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    is_scientific || text.chars().all(|c| c.is_ascii_digit() || ".,' \u{a0}\u{202f}%$€£¥".contains(c))
}
