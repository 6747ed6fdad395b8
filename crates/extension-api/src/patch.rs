use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use toolyard_tools::{Assessment, Capability, FunctionCallError, ToolInvocation, ToolOutput};

use crate::Environment;

/// Applies patches for other tools, such as a shell that is given `apply_patch <<'EOF'`.
#[async_trait]
pub trait PatchEngine: Send + Sync + 'static {
    /// What [`Self::apply`] would change now. It writes nothing, and fails as that would.
    async fn assess(
        &self,
        call: &ToolInvocation,
        environment: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<Assessment, FunctionCallError> {
        let _ = (call, environment, cwd, patch);
        Ok(Assessment::new())
    }

    /// Applies `patch` with relative paths from `cwd`, exactly as the `apply_patch` tool would.
    ///
    /// A cancel does not stop writes that have begun. Await the result, which says whether the patch was applied.
    async fn apply(
        &self,
        call: &ToolInvocation,
        environment: Arc<dyn Environment>,
        cwd: &Path,
        patch: &str,
    ) -> Result<ToolOutput, FunctionCallError>;
}

impl Capability for dyn PatchEngine {}
