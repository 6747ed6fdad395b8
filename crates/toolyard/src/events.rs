//! What a turn reports while it runs.

pub use toolyard_extension_api::{
    CallFinished, CallOutcome, CallSource, CallStarted, CommandEnded, Compacted, ContextReset, CustomEvent,
    Diagnostic, Event, EventKind, HookOutcome, HookRan, PatchAction, PatchPreview, PatchedFile, PlanStep,
    PlanStepStatus, PlanUpdate, Progress, Retrying, Severity, Text, TokenCount, TurnDiff, TurnFinished,
    TurnOutcome, TurnStarted, Waiting,
};
