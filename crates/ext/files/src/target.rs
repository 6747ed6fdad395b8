//! The environment and the path that a call means.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use toolyard_extension_api::{
    Environment, Environments, FileEditor, FunctionCallError, ToolInvocation, ToolName, ToolSpec,
    input_schema_for,
};

/// As on Linux. It keeps every answer that repeats a path short.
const MAX_PATH_BYTES: usize = 4096;

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct WithChoice<A> {
    #[serde(flatten)]
    arguments: A,
    /// The environment to act on. By default the first.
    environment_id: Option<String>,
}

/// A model that `has_choice` of environments may name one.
pub(crate) fn spec<A: JsonSchema>(name: &str, description: &str, has_choice: bool) -> ToolSpec {
    let schema = if has_choice { input_schema_for::<WithChoice<A>>() } else { input_schema_for::<A>() };
    ToolSpec::function(ToolName::plain(name), description, schema)
}

/// What every tool's arguments have.
#[derive(Deserialize)]
struct Named {
    path: Option<String>,
    environment_id: Option<String>,
}

pub(crate) struct Target {
    pub(crate) environment: Arc<dyn Environment>,
    /// Absolute, and without `.` and `..`, as a patch would have it.
    pub(crate) path: PathBuf,
}

impl Target {
    pub(crate) async fn reach(call: &ToolInvocation) -> Result<Self, FunctionCallError> {
        let named: Named = call.arguments()?;
        if named.path.as_ref().is_some_and(|path| path.len() > MAX_PATH_BYTES || path.contains('\0')) {
            return Err(FunctionCallError::respond(format!(
                "`path` is not a path: it has a NUL, or more than {MAX_PATH_BYTES} bytes."
            )));
        }
        if named.path.as_ref().is_some_and(|path| Path::new(path).starts_with("~")) {
            return Err(FunctionCallError::respond(
                "`path` starts with `~`, which only a shell expands. Give the absolute path.",
            ));
        }
        Ok(Self::new(Environments::reach(call, named.environment_id.as_deref()).await?, named))
    }

    /// Without waiting for a connection.
    pub(crate) fn of(call: &ToolInvocation) -> Result<Self, FunctionCallError> {
        let named: Named = call.arguments()?;
        Ok(Self::new(Environments::for_call(call, named.environment_id.as_deref())?, named))
    }

    fn new(environment: Arc<dyn Environment>, named: Named) -> Self {
        let mut path = PathBuf::new();
        for component in environment.cwd().join(named.path.unwrap_or_default()).components() {
            match component {
                Component::ParentDir if path.has_root() => {
                    // From a link, it leads to the parent of the link's target.
                    path = environment.resolve(&path);
                    path.pop();
                }
                other => path.push(other),
            }
        }
        Self { environment, path }
    }

    /// A path as the model can give it again.
    pub(crate) fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(self.environment.cwd()) {
            Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
            rest => rest.unwrap_or(path),
        }
    }

    pub(crate) fn name(&self) -> String {
        self.shorten(&self.path).display().to_string()
    }
}

pub(crate) fn editor(call: &ToolInvocation) -> Result<Arc<dyn FileEditor>, FunctionCallError> {
    call.capability().ok_or_else(|| FunctionCallError::failed("the patch extension is not installed"))
}

/// How many bytes of lines fit in the output, beside a closing note.
pub(crate) fn room(call: &ToolInvocation) -> usize {
    call.output_limit().max_bytes().saturating_sub(600)
}
