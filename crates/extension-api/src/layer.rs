use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use toolyard_tools::{FunctionCallError, ToolExecutor, ToolInvocation, ToolOutput};

/// Wraps the handlers of anyone's tools, to retry, cache, limit or record their calls.
///
/// A layer runs inside the hooks, the approval and the time-out, for direct and nested calls alike. The first to be
/// added is the outermost.
///
/// ```
/// use toolyard_extension_api::{FunctionCallError, Handler, ToolInvocation, ToolLayer, ToolOutput, async_trait};
///
/// struct Timed;
///
/// #[async_trait]
/// impl ToolLayer for Timed {
///     async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError> {
///         let (tool, started) = (call.tool().clone(), std::time::Instant::now());
///         let result = inner.run(call).await;
///         eprintln!("{tool} took {:?}", started.elapsed());
///         result
///     }
/// }
/// ```
#[async_trait]
pub trait ToolLayer: Send + Sync + 'static {
    /// Answers one call, by running `inner` once, several times or not at all.
    async fn call(&self, call: ToolInvocation, inner: Handler<'_>) -> Result<ToolOutput, FunctionCallError>;
}

/// A tool's handler, inside the layers that have yet to run.
#[derive(Clone, Copy)]
pub struct Handler<'a> {
    layers: &'a [Arc<dyn ToolLayer>],
    tool: &'a dyn ToolExecutor,
}

impl<'a> Handler<'a> {
    /// `tool` inside `layers`, the outermost first.
    pub fn new(layers: &'a [Arc<dyn ToolLayer>], tool: &'a dyn ToolExecutor) -> Self {
        Self { layers, tool }
    }

    /// The tool, to ask whether it is read-only or safe to repeat.
    pub fn tool(self) -> &'a dyn ToolExecutor {
        self.tool
    }

    /// Runs the call.
    pub async fn run(self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        match self.layers.split_first() {
            Some((layer, layers)) => layer.call(call, Self { layers, ..self }).await,
            None => {
                call.begin_run();
                self.tool.handle(call).await
            }
        }
    }
}

impl fmt::Debug for Handler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handler").field("layers", &self.layers.len()).finish_non_exhaustive()
    }
}
