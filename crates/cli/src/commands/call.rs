//! `toolyard call`

use std::sync::Mutex;

use clap::Args;
use toolyard::models::{ContentItem, OutputBody};
use toolyard::tools::ToolSearchSpec;
use toolyard::{CallOutcome, EventKind, ResponseItem, ToolName};
use toolyard_config::Host;

use crate::failure::Failure;
use crate::options::Options;
use crate::terminal::{self, Transcript};
use crate::{interrupt, stdin};

#[derive(Args)]
pub(crate) struct Call {
    /// The tool, as `tool` or `namespace.tool`
    name: String,
    /// What a model would send: a JSON object, or text for a freeform tool. `-` reads it from standard input
    arguments: Option<String>,
}

impl Call {
    pub(super) async fn execute(self, options: &Options) -> Result<(), Failure> {
        let name = ToolName::from(self.name.as_str());
        let config = options.config()?.without_model();
        let host = options.load(&if reaches_all(&name) { config } else { config.without_embeddings() })?;
        let mut input = self.arguments.unwrap_or_default();
        if input == "-" {
            let limit =
                stdin::Limit { bytes: host.limits().max_argument_bytes, key: "limits.max_argument_bytes" };
            let bytes = stdin::whole(limit).await?;
            input = toolyard_text::decode_unicode(&bytes).map_err(stdin::unusable)?.into_owned();
        }
        host.warn_if_unconfined(&self.name);
        host.closing(Self::call(&host, name, input)).await
    }

    async fn call(host: &Host, name: ToolName, input: String) -> Result<(), Failure> {
        let transcript = Mutex::new(Transcript::default());
        let thread = host
            .agent()
            .thread_options()
            .on_event(move |event| match (&event.kind, transcript.lock()) {
                (EventKind::Diagnostic(diagnostic), _) => terminal::warning(&diagnostic.message),
                (EventKind::Progress(progress), Ok(mut transcript)) => transcript.progress(event, progress),
                (EventKind::HookRan(ran), _) => Transcript::hook(ran),
                (EventKind::Notification(notice), _) => Transcript::notification(&notice.text),
                _ => {}
            })
            .start();
        thread.context().data().insert(toolyard::approvals::CallsAreTheUsers);
        interrupt::guard(wait_for(host, &name)).await?;
        interrupt::guard(host.check_guards()).await??;

        let interrupted = interrupt::watch()?;
        let report = thread.call(&name, &input, interrupted.clone()).await;
        let printed = report.as_ref().map_or(Ok(()), |report| {
            let text = report.text() + &image_notes(&report.entry.item);
            terminal::print(&format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)))
        });
        if interrupted.is_cancelled() {
            return Err(Failure::Interrupted);
        }
        terminal::delivered(printed)?;
        let outcome = report.map_err(|error| Failure::Failed(error.to_string()))?.outcome;
        if outcome == CallOutcome::Completed {
            return Ok(());
        }

        // The model is told only that there is no such tool. A person can be told why.
        let router = thread.plan().await;
        let omitted = router.plan().omitted().iter().find(|tool| *tool.name() == name);
        Err(Failure::Failed(match omitted.filter(|_| router.plan().get(&name).is_none()) {
            Some(tool) => format!("{name} is not in the plan: {}", tool.reason()),
            None if outcome == CallOutcome::Failed => format!("the call of {name} failed"),
            None => format!("the call of {name} was {outcome}"),
        }))
    }
}

/// If this tool is not planned yet, waits for the MCP servers that could bring it.
async fn wait_for(host: &Host, tool: &ToolName) {
    if reaches_all(tool) || host.agent().thread().plan().await.plan().get(tool).is_none() {
        host.mcp().settled().await;
    }
}

/// A search or a script covers every server, not just the first to answer.
fn reaches_all(tool: &ToolName) -> bool {
    [ToolSearchSpec::NAME, "exec"].into_iter().any(|name| *tool == ToolName::plain(name))
}

/// A line for each image, which a terminal cannot show.
fn image_notes(item: &ResponseItem) -> String {
    let (ResponseItem::FunctionCallOutput(output) | ResponseItem::CustomToolCallOutput(output)) = item else {
        return String::new();
    };
    let OutputBody::Content(parts) = &output.output else { return String::new() };
    parts.iter().filter(|part| matches!(part, ContentItem::InputImage(_))).map(|_| "\n[image]").collect()
}
