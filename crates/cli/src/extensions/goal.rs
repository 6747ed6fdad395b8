use toolyard::Feature;
use toolyard::goal::{GOALS, Goals};

use super::{Context, Parts};
use crate::failure::Failure;

pub(super) const FEATURES: &[Feature] = &[GOALS];

pub(super) fn configure(context: &mut Context<'_>, mut parts: Parts) -> Result<Parts, Failure> {
    // With the feature off, a damaged file is nobody's problem.
    if context.features.enabled(GOALS) {
        let goals = Goals::open(context.home.join("goals.sqlite"));
        parts.defaults = parts.defaults.goals(goals.map_err(|error| Failure::Usage(error.to_string()))?);
    }
    Ok(parts)
}
