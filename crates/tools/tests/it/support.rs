use std::sync::Arc;

use futures::FutureExt;
use toolyard_protocol::*;
use toolyard_tools::*;

/// Answers a nested call with who made it and what it asked for.
struct Mirror;

impl CallServices for Mirror {
    fn submit(&self, parent: &ToolInvocation, call: NestedCall) -> NestedFuture {
        let seen = serde_json::json!([parent.call_id(), call.tool.to_string(), call.input, call.cell_id]);
        Box::pin(async { Ok(toolyard_tools::NestedOutput::new(seen.into(), true)) })
    }

    fn pause(&self, _: bool) -> Box<dyn Send + Sync> {
        Box::new(())
    }

    fn clear<'a>(
        &'a self,
        _: &'a ToolInvocation,
        _: Action<'a>,
        _: Option<&'a str>,
        _: Option<Verdict>,
    ) -> futures::future::BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn respell<'a>(
        &'a self,
        _: &'a ToolInvocation,
        _: &'a str,
        _: &'a str,
    ) -> futures::future::BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn answer(&self) -> Option<Resolution> {
        None
    }

    fn idempotency_key(&self) -> &str {
        "key"
    }
}

pub(crate) fn thread() -> ThreadBuilder {
    ThreadBuilder::new(ExtensionData::default(), Capabilities::default())
}

pub(crate) fn invocation_in(thread: ThreadBuilder, tool: &str, payload: ToolPayload) -> ToolInvocation {
    let settings =
        StepSettings::new(ModelInfo::new("model"), ProviderInfo::new("provider", ToolShapes::Native));
    let step = thread.build().turn().step(settings, History::from_iter([ResponseItem::user("hello")]));
    let (cancel, limit) = (CancellationToken::new(), TruncationPolicy::Bytes(100));
    ToolInvocation::new(
        step,
        "c1".into(),
        tool.into(),
        CallSource::Direct,
        payload,
        cancel,
        limit,
        Arc::new(Mirror),
    )
}

/// Runs a handler that never waits.
pub(crate) fn run(tool: &impl ToolExecutor, arguments: &str) -> Result<ToolOutput, FunctionCallError> {
    let payload = ToolPayload::function(arguments);
    tool.handle(invocation_in(thread(), &tool.name().to_string(), payload)).now_or_never().unwrap()
}

/// The `output` of the item that a model receives.
pub(crate) fn sent(output: ToolOutput, limit: TruncationPolicy) -> serde_json::Value {
    serde_json::json!(output.into_entry(PayloadKind::Function, "c1", limit, None).item)["output"].take()
}
