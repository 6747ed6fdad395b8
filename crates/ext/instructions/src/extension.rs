use std::path::PathBuf;

use toolyard_extension_api::{
    Contribution, Diagnostic, Environment, Environments, Revision, StepContext, ToolContributor,
    TruncationPolicy, async_trait,
};

use crate::find::Search;
use crate::reading::Reading;

const DEFAULT_MAX_BYTES: usize = 64 << 10;

/// Briefs the model with the user's and the project's `AGENTS.md` files, which it reads at each turn.
///
/// The project's are those from the repository's root down to the working folder of the thread's default environment.
/// A folder that has none may have a `CLAUDE.md`.
///
/// Outside a repository only the working folder counts. Files are said again when they have changed, and kept
/// through a compaction.
///
/// | Case | Result |
/// |---|---|
/// | A file is empty, or says only `@AGENTS.md` or `@CLAUDE.md` | It counts as missing. No other `@` import is followed |
/// | UTF-16, a code page, a BOM, CRLF | It reads as a clean file |
/// | Together they are over `project_doc_max_bytes`: 64 KiB, or a quarter of the context window if that is less | The largest lose their ends, to equal sizes. The model and the user are told. With 0, none is read |
/// | No text, no regular file, or over both 4 MiB and that limit | It is passed over, with a warning |
/// | A project's file is a link out of the repository, into `.git`, to a hidden file, or to one whose name ends in neither `.md`, `.mdc`, `.markdown` nor `rules` | The same. So is any link in a default environment on another machine |
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct InstructionFiles {
    user_file: Option<PathBuf>,
    max_bytes: Option<usize>,
}

/// In a turn's data.
struct Briefing(Option<String>);

/// In a thread's data: the warnings of its last turn.
#[derive(Default)]
struct Warned(Vec<String>);

impl InstructionFiles {
    /// Only the project's files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts a file of the host's machine before the project's, for every thread. It need not exist.
    pub fn user_file(self, path: impl Into<PathBuf>) -> Self {
        Self { user_file: Some(path.into()), ..self }
    }

    /// Sets how much of all the files together the model is given. With 0, none is read.
    ///
    /// The default is 64 KiB, or a quarter of the model's context window if that is less.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// The files as they are now, for this step's thread.
    pub async fn read(&self, step: &StepContext) -> Reading {
        let quarter =
            |tokens| usize::try_from(tokens / 4).ok()?.checked_mul(TruncationPolicy::BYTES_PER_TOKEN);
        let fitting = step.model().context_window.and_then(quarter).unwrap_or(usize::MAX);
        let limit = self.max_bytes.unwrap_or(fitting.min(DEFAULT_MAX_BYTES));
        let mut search = Search::new(limit);
        if limit > 0 {
            if let Some(path) = &self.user_file {
                search.user_file(path).await;
            }
            if let Some(environment) = default_environment(step) {
                search.project(&*environment).await;
            }
        }
        search.finish()
    }
}

fn default_environment(step: &StepContext) -> Option<std::sync::Arc<dyn Environment>> {
    let set = step.capability::<Environments>()?;
    set.get(&set.infos().first().filter(|info| !info.starting)?.id)
}

#[async_trait]
impl ToolContributor for InstructionFiles {
    fn contribute(&self, _step: &StepContext, _tools: &mut Contribution) {}

    async fn brief(&self, step: &StepContext) -> Option<String> {
        if let Some(briefing) = step.turn().data().get::<Briefing>() {
            return briefing.0.clone();
        }
        let reading = self.read(step).await;
        let earlier =
            step.thread().data().update(|Warned(last)| std::mem::replace(last, reading.warnings().to_vec()));
        // A child reads the same files, and its parent has told of them.
        let is_root = step.settings().role.depth() == 0;
        for warning in reading.warnings().iter().filter(|warning| is_root && !earlier.contains(warning)) {
            step.turn().emit(Diagnostic::warning(warning.as_str()));
        }
        let briefing = reading.briefing();
        if !step.settings().environments.first().is_some_and(|info| info.starting) {
            step.turn().data().insert(Briefing(briefing.clone()));
        }
        briefing
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
