//! `spawn_agents_on_csv`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_extension_api::serde_json::{Map, Value};
use toolyard_extension_api::{
    AgentSpawner, CancellationToken, Clock, Environments, FoundFile, FunctionCallError, Json, OnCancel,
    Schema, SchemaCheck, SchemaError, SystemClock, ToolError, ToolExecutor, ToolInvocation, ToolOutput,
    ToolSpec, TypedTool, async_trait, find_file, tool_fn,
};

use super::job::Job;
use super::layout::fold;
use super::output::{self, Output};
use super::summary::Summary;
use super::table::Table;
use super::template::{self, Template};
use super::{JobLimits, workers};
use crate::gate::{self, Settings};
use crate::tree::Membership;

pub(super) const NAME: &str = "spawn_agents_on_csv";
const DESCRIPTION: &str = "Do the same task for every row of a CSV file, with a fresh agent for each row. \
    Waits for all rows, writes a copy of the table with each row's status and result, and answers with counts. \
    A worker sees only its instruction and its row, not this conversation.";
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const DEFAULT_CONCURRENCY: usize = 16;
const DEFAULT_RUNTIME_SECONDS: u64 = 1_800;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    /// The input file. It needs a header.
    csv_path: String,
    /// Each worker's task. `{column}` becomes the row's cell, and `{{text}}` becomes `{text}`.
    instruction: String,
    /// The column that identifies a row in the results.
    id_column: Option<String>,
    /// A new file for the results. By default, one beside the input.
    output_csv_path: Option<String>,
    /// A JSON Schema that each row's result, an object, must fit.
    #[schemars(with = "Option<Map<String, Value>>")]
    output_schema: Option<Json>,
    /// How many workers run at once: 16 by default, and never more than the host allows.
    max_concurrency: Option<NonZeroUsize>,
    /// Another name for `max_concurrency`.
    max_workers: Option<NonZeroUsize>,
    /// How long each worker may take: 1800 by default.
    max_runtime_seconds: Option<NonZeroU64>,
}

/// Wraps the typed tool so that, after a cancel, the model still learns where the finished rows are.
#[derive(Clone)]
pub(super) struct SpawnOnCsv(TypedTool<Summary>);

impl SpawnOnCsv {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        Self(tool_fn(NAME, DESCRIPTION, move |args, call| run(Arc::clone(&settings), args, call)))
    }
}

#[async_trait]
impl ToolExecutor for SpawnOnCsv {
    fn spec(&self) -> ToolSpec {
        self.0.spec()
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        self.0.handle(call).await
    }

    fn on_cancel(&self) -> OnCancel {
        OnCancel::CleanUp
    }

    fn aborted_text(&self, elapsed: Duration, partial: Option<&ToolOutput>) -> String {
        let summary = partial.map(|output| format!("\n{}", output.model_text()));
        self.0.aborted_text(elapsed, None) + &summary.unwrap_or_default()
    }
}

async fn run(settings: Arc<Settings>, args: Arguments, call: ToolInvocation) -> Result<Summary, ToolError> {
    let refuse = |fault: String| ToolError::respond(format!("No worker was started: {fault}"));
    let spawner = call.capability::<dyn AgentSpawner>().ok_or("the host cannot start agents")?;
    let environment = Environments::for_call(&call, None)?;
    let input = find_file(&call, &*environment, &args.csv_path).await;
    let FoundFile { path: input, note, .. } =
        input.map_err(|error| refuse(format!("cannot read {}: {error}", args.csv_path)))?;
    let bytes = environment.read(&input, settings.jobs.max_file_bytes).await;
    let bytes = bytes.map_err(|error| refuse(format!("cannot read {}: {error}", input.display())))?;

    let asked = args.max_concurrency.into_iter().chain(args.max_workers).min();
    let concurrency = asked.map_or(DEFAULT_CONCURRENCY, NonZeroUsize::get);
    let path = given(&args.output_csv_path).map(|path| environment.cwd().join(path));
    let (limits, clock) = (settings.jobs.clone(), call.capability().unwrap_or_else(system_clock));
    let job = tokio::task::spawn_blocking(move || prepare(args, &bytes, limits, clock)).await?;
    let mut job = job.map_err(refuse)?;
    job.table.notes.extend(note);
    let job = Arc::new(job);
    let family = gate::collaboration(call.step(), &settings).map_err(refuse)?;
    let reserved =
        Membership::of(call.thread(), &settings).reserve(family, concurrency.min(job.items.len()).max(1));
    let reserved = reserved.map_err(|error| refuse(error.to_string()))?;

    let path = path.unwrap_or_else(|| output::beside(&input, &job));
    let output = Output::create(&job, path.clone(), &*environment, &call).await;
    let mut output =
        output.map_err(|error| refuse(format!("cannot write the results to {}: {error}", path.display())))?;
    let done = CancellationToken::new();
    let work = async {
        workers::run(&job, &*spawner, &call, reserved.slots).await;
        done.cancel();
    };
    futures::future::join(work, output.keep_saving(&job, &*environment, &call, &done)).await;
    drop(reserved);
    let saved = output.save(&job, &*environment, &call).await;
    Ok(Summary::of(&job, &output, saved))
}

fn prepare(args: Arguments, bytes: &[u8], limits: JobLimits, clock: Arc<dyn Clock>) -> Result<Job, String> {
    if args.instruction.trim().is_empty() {
        return Err("`instruction` is empty; say what to do with each row".into());
    }
    let in_file = |fault: String| format!("cannot use {}: {fault}", args.csv_path);
    let id_column = given(&args.id_column);
    let wanted = template::names(&args.instruction).chain(id_column).map(fold).collect();
    let table = Table::read(bytes, &wanted, &limits).map_err(in_file)?;
    let id_column = id_column.map(|name| {
        table.column(name).ok_or_else(|| format!("{}. Correct `id_column`", table.no_column(name)))
    });
    Ok(Job {
        id: uuid::Uuid::now_v7().to_string(),
        template: Template::new(&args.instruction, &table).map_err(in_file)?,
        id_column: id_column.transpose().map_err(in_file)?,
        schema: args.output_schema.map(compile).transpose()?,
        runtime: Duration::from_secs(
            args.max_runtime_seconds.map_or(DEFAULT_RUNTIME_SECONDS, NonZeroU64::get),
        ),
        items: table.rows.iter().map(|_| Default::default()).collect(),
        stopped_by: OnceLock::new(),
        changed: Default::default(),
        table,
        limits,
        clock,
    })
}

fn compile(schema: Json) -> Result<(Schema, SchemaCheck), String> {
    if schema.text().len() > MAX_SCHEMA_BYTES {
        return Err(format!(
            "`output_schema` is over the limit of {MAX_SCHEMA_BYTES} bytes; send a smaller one"
        ));
    }
    if let Some(kind) =
        schema.view().get("type").filter(|kind| kind.as_str().is_some_and(|kind| kind != "object"))
    {
        return Err(format!(
            "`output_schema` has the type {kind}, but a result is an object; wrap it in one"
        ));
    }
    let schema = Schema::from(schema);
    let check = SchemaCheck::new(schema.clone());
    match check.validate(Json::default()) {
        Err(fault @ SchemaError::Unusable(_)) => Err(format!("`output_schema`: {fault}")),
        _ => Ok((schema, check)),
    }
}

/// Models send an empty string for an argument that they do not use.
fn given(argument: &Option<String>) -> Option<&str> {
    argument.as_deref().filter(|text| !text.trim().is_empty())
}

fn system_clock() -> Arc<dyn Clock> {
    Arc::new(SystemClock)
}
