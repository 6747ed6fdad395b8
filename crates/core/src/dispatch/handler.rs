//! Runs a tool's handler inside its layers, under its time-out and its cancellation.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use toolyard_extension_api::{FunctionCallError, Handler, OnCancel, ToolInvocation, ToolOutput};

use super::context::CallContext;
use crate::contain::{contain, contain_async, report_fault};
use crate::router::Registered;

/// How a handler ended. A stopped one may have returned something while it cleaned up.
pub(super) enum Handled {
    Returned(Result<ToolOutput, FunctionCallError>),
    Cancelled(Option<ToolOutput>),
    TimedOut(Duration, Option<ToolOutput>),
}

pub(super) async fn run(context: &CallContext, tool: Registered<'_>, call: &ToolInvocation) -> Handled {
    let (installed, timer) = (context.router.installed(), &context.timer);
    let limits = &installed.limits;
    let token = call.cancellation();
    let cleans_up = contain(|| tool.executor.on_cancel()) == Ok(OnCancel::CleanUp);
    let timeout = tool.planned.timeout().or(limits.call_timeout);
    let mut handler = pin!(async {
        let result = contain_async(async {
            let layers = installed.layers.iter().filter(|(tools, _)| tools.matches(tool.planned));
            let layers: Vec<_> = layers.map(|(_, layer)| Arc::clone(layer)).collect();
            Handler::new(&layers, tool.executor).run(tool.declared(call)).await
        })
        .await;
        result.unwrap_or_else(|fault| {
            let fault = report_fault(call, &format!("`{}`", call.tool()), &fault);
            Err(FunctionCallError::failed(format!("{fault}. It may have done part of its work.")))
        })
    });
    let deadline = async {
        match timeout {
            Some(timeout) => timer.run_out(timeout).await,
            None => std::future::pending().await,
        }
    };
    let expired = tokio::select! {
        biased;
        () = token.cancelled() => None,
        result = &mut handler => return match result {
            // The cancel came while the handler was being polled, and this is its answer to that.
            Ok(partial) if cleans_up && token.is_cancelled() => Handled::Cancelled(Some(partial)),
            Err(FunctionCallError::RespondToModel(_)) if token.is_cancelled() => Handled::Cancelled(None),
            result => Handled::Returned(result),
        },
        () = deadline => timeout,
    };
    token.cancel();
    let mut partial = None;
    if cleans_up {
        partial = tokio::time::timeout(limits.cleanup_timeout, handler).await.ok().and_then(Result::ok);
    }
    match expired {
        Some(timeout) => Handled::TimedOut(timeout, partial),
        None => Handled::Cancelled(partial),
    }
}
