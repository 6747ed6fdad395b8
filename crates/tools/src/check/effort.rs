use std::time::{Duration, Instant};

/// A check of every value against every subschema takes their product, and a pattern may take anything.
const MAX_TIME: Duration = Duration::from_secs(30);
const STEPS_BETWEEN_LOOKS: usize = 32;

/// The work of one check.
pub(super) struct Effort {
    deadline: Instant,
    pub(super) steps: usize,
    /// The first reason to give up.
    pub(super) spent: Option<Unchecked>,
}

impl Effort {
    pub(super) fn new() -> Self {
        Self { deadline: Instant::now() + MAX_TIME, steps: 0, spent: None }
    }

    /// Whether there is time for another.
    pub(super) fn step(&mut self) -> bool {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_BETWEEN_LOOKS) && Instant::now() > self.deadline {
            self.spent.get_or_insert(Unchecked::TooCostly);
        }
        self.spent.is_none()
    }
}

/// Why a check has no verdict.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unchecked {
    /// It would take too long, or nests too deeply.
    TooCostly,
    PatternTooLarge,
}
