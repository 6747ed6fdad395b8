//! # Keys
//!
//! - `features.goals` (boolean; true): Goals.

use toolyard::Feature;
use toolyard::goal::{GOALS, Goals};

use super::context::{Context, Parts};
use crate::config::GOAL_FILE;
use crate::error::ConfigError;

pub(super) const FEATURES: &[Feature] = &[GOALS];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, ConfigError> {
    // With the feature off, a damaged file is nobody's problem.
    if context.features.enabled(GOALS) {
        let goals = Goals::open(context.home.join(GOAL_FILE));
        parts.defaults = parts.defaults.goals(goals.map_err(|error| ConfigError::new(error.to_string()))?);
    }
    Ok(parts)
}
