use toolyard_extension_api::{Contribution, Rank, Revision, StepContext, ToolContributor};

use crate::{clock, context, environment, permissions, plan, user_input};

/// The utility tools, each behind its own gate.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builtins {
    sleep: bool,
    #[cfg_attr(not(feature = "view-image"), allow(dead_code))]
    max_image_bytes: u64,
}

impl Default for Builtins {
    fn default() -> Self {
        Self { sleep: false, max_image_bytes: 50 << 20 }
    }
}

impl Builtins {
    /// All of them but `clock.sleep`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets whether the clock also offers `clock.sleep`, with which a model can hold a turn for up to 12 hours.
    pub fn sleep_tool(mut self, enabled: bool) -> Self {
        self.sleep = enabled;
        self
    }

    /// Sets the size of the largest file that `view_image` reads. The default is 50 MiB.
    pub fn max_image_bytes(self, bytes: u64) -> Self {
        Self { max_image_bytes: bytes, ..self }
    }
}

impl ToolContributor for Builtins {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        plan::contribute(step, tools);
        environment::contribute(step, tools);
        user_input::contribute(step, tools);
        permissions::contribute(step, tools);
        context::contribute(step, tools);
        clock::contribute(step, tools, self.sleep);
        #[cfg(feature = "view-image")]
        crate::view_image::contribute(step, tools, self.max_image_bytes);
        #[cfg(not(feature = "view-image"))]
        tools.withhold("view_image", "this build lacks the cargo feature `view-image`");
    }

    /// After the shell, and before the tools whose names come from outside.
    fn rank(&self) -> Rank {
        Rank(-30)
    }

    // The gates read only the step's settings and which capabilities are present.
    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::FIXED)
    }
}
