//! Running threads: turns, budgets, children, tenants, compaction and stores.

pub use toolyard_agent::{
    Agent, AgentBuilder, Answer, AnswerError, Budget, BuildError, CallReport, Compaction, CompactionError,
    CompactionReason, Compactor, Control, FatalError, FileStore, LogError, Outcome, Overrun, Pace,
    ReplyError, Restrictions, StoredLog, Tail, Thread, ThreadFilter, ThreadLog, ThreadOptions, ThreadStatus,
    ThreadStore, ThreadSummary, Threads, Transcript, TranscriptItem, TranscriptTurn, Turn, TurnError,
    TurnInput,
};
pub use toolyard_extension_api::{
    AgentSpawner, ChildOptions, ChildThread, Ephemeral, Inbox, SavedThreads, Tenant, TenantPart,
};
