//! A host's say over each request.

use std::sync::Arc;

use serde_json::{Map, Value};
use toolyard_extension_api::{StepContext, ToolChoice};

pub(crate) type Controller = Arc<dyn Fn(&StepContext, &mut Control) + Send + Sync>;

/// What a host can set for one step. See [`AgentBuilder::control`](crate::AgentBuilder::control).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Control {
    /// Forces, forbids or narrows the tools. The list that is sent stays as it is, and a call outside the choice is
    /// refused.
    pub tool_choice: ToolChoice,
    /// Further fields of the request's body, in the API's own words.
    pub extra_body: Map<String, Value>,
    step: u32,
}

impl Control {
    pub(crate) fn new(step: u32) -> Self {
        Self { tool_choice: ToolChoice::Auto, extra_body: Map::new(), step }
    }

    /// How many steps of this turn came before: 0 for the first.
    pub fn step(&self) -> u32 {
        self.step
    }
}
