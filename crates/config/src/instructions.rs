//! What threads are told, and in which mode they start.
//!
//! # Keys
//!
//! - `instructions` (string; a coding agent's): The base instructions.
//! - `project_doc_max_bytes` (integer; 64 KiB): How much of the `AGENTS.md` files is read. 0 is none.
//! - `collaboration_mode` (string; `"default"`): `"plan"` has the model plan, and change nothing.

use std::path::Path;

use toolyard::instructions::{CODING_AGENT, InstructionFiles};
use toolyard::planning::CollaborationMode;
use toolyard::{AgentBuilder, ThreadOptions};

use crate::error::ConfigError;
use crate::keys::{Keys, set};

pub(crate) struct Guidance {
    pub(crate) files: InstructionFiles,
    has_own_base: bool,
    /// The command line's, which also holds for a thread that is resumed.
    named_mode: Option<CollaborationMode>,
}

impl Guidance {
    pub(crate) fn take(
        keys: &mut Keys,
        home: &Path,
        agent: AgentBuilder,
    ) -> Result<(Self, AgentBuilder), ConfigError> {
        let (base, mode) = (keys.take::<String>("instructions")?, keys.take("collaboration_mode")?);
        let files = InstructionFiles::new().user_file(home.join("AGENTS.md"));
        let guidance = Self {
            files: set(files, keys.take("project_doc_max_bytes")?, InstructionFiles::max_bytes),
            has_own_base: base.is_some(),
            named_mode: mode.filter(|_| keys.is_overridden(&["collaboration_mode"])),
        };
        let agent = set(agent, base, AgentBuilder::instructions);
        let agent = set(agent, mode, AgentBuilder::collaboration_mode).extension(guidance.files.clone());
        Ok((guidance, agent))
    }

    /// Only a thread that has tools for its workspace is told that it is a coding agent.
    pub(crate) fn apply(&self, options: ThreadOptions, acts_on_workspace: bool) -> ThreadOptions {
        let base = (acts_on_workspace && !self.has_own_base).then_some(CODING_AGENT);
        set(
            set(options, base, ThreadOptions::instructions),
            self.named_mode,
            ThreadOptions::collaboration_mode,
        )
    }
}
