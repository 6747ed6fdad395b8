use std::path::PathBuf;
use std::sync::Arc;

use toolyard_extension_api::{
    Contribution, Feature, Revision, StepContext, ThreadContext, ToolContributor, ToolError, async_trait,
};

use crate::library::Library;
use crate::tools;

/// Offers the `skills` tools. Off by default.
pub const SKILLS: Feature = Feature::off("skills");

/// Tools that list and read the Agent Skills in some folders.
#[derive(Clone, Debug)]
pub struct Skills {
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) max_file_bytes: u64,
    pub(crate) max_skills: usize,
    pub(crate) max_index_bytes: usize,
}

/// What a thread last found, in its data. The revision is kept so that a step need not hash every skill.
struct Scanned {
    library: Arc<Library>,
    revision: Revision,
}

impl Skills {
    /// Offers the skills in `folders`, each a skill or a folder of skills. Of two with one name, the earlier wins.
    ///
    /// They are looked at on a thread's first step with [`SKILLS`] on, and at each `skills.list`.
    pub fn new(folders: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        let folders = folders.into_iter().map(Into::into).collect();
        Self { folders, max_file_bytes: 1 << 20, max_skills: 1000, max_index_bytes: 8 << 10 }
    }

    /// Sets the size of the largest `SKILL.md` or resource that is read. The default is 1 MiB.
    #[must_use]
    pub fn max_file_bytes(self, max_file_bytes: u64) -> Self {
        Self { max_file_bytes, ..self }
    }

    /// Sets how many skills one folder may hold. The default is 1,000.
    #[must_use]
    pub fn max_skills(self, max_skills: usize) -> Self {
        Self { max_skills, ..self }
    }

    /// Sets how much of each request may go to the skills' names and descriptions. The default is 8 KiB.
    #[must_use]
    pub fn max_index_bytes(self, max_index_bytes: usize) -> Self {
        Self { max_index_bytes, ..self }
    }

    pub(crate) async fn library(&self, thread: &ThreadContext) -> Result<Arc<Library>, ToolError> {
        match thread.data().get::<Scanned>() {
            Some(scanned) => Ok(Arc::clone(&scanned.library)),
            None => self.scan(thread).await,
        }
    }

    pub(crate) async fn scan(&self, thread: &ThreadContext) -> Result<Arc<Library>, ToolError> {
        let settings = self.clone();
        let library = Arc::new(tokio::task::spawn_blocking(move || Library::scan(&settings)).await?);
        thread.data().insert(Scanned { revision: Revision::shared(&library), library: Arc::clone(&library) });
        Ok(library)
    }
}

#[async_trait]
impl ToolContributor for Skills {
    async fn prepare(&self, step: &StepContext) -> Result<(), ToolError> {
        if step.enabled(SKILLS) {
            self.library(step.thread()).await?;
        }
        Ok(())
    }

    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let Some(scanned) = step.thread().data().get::<Scanned>().filter(|_| step.enabled(SKILLS)) else {
            return withhold(tools, "the feature `skills` is off");
        };
        for warning in scanned.library.warnings.iter().chain(&scanned.library.host_warnings) {
            tools.warn(warning);
        }
        if scanned.library.skills.is_empty() {
            let but = if scanned.library.hidden.is_empty() {
                ""
            } else {
                ", but for those with `disable-model-invocation`"
            };
            return withhold(
                tools,
                &format!("there is no usable skill in the folders {:?}{but}", self.folders),
            );
        }
        let index = scanned.library.index(self.max_index_bytes);
        tools.add(tools::list(self)).add(tools::read(self, &index)).inventory(tools::READ, index);
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(
            step.thread().data().get::<Scanned>().map_or(Revision::FIXED, |scanned| scanned.revision.clone()),
        )
    }
}

fn withhold(tools: &mut Contribution, reason: &str) {
    tools.withhold(tools::LIST, reason).withhold(tools::READ, reason);
}
