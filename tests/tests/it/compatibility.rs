//! What a release promises beyond its signatures.

use std::error::Error;
use std::fmt::Debug;

use toolyard::core::{Planner, PlannerBuilder, ToolCallRuntime};
use toolyard::events::{ContextReset, TurnStarted};
use toolyard::lowering::{Lifter, Lowering};
use toolyard::planning::PlannedTools;
use toolyard::providers::{Client, Provider, ProviderError};
use toolyard::schemas::SchemaError;
use toolyard::threads::FatalError;
use toolyard::tools::{ThreadBuilder, TypedTool};
use toolyard::*;

/// Fails to compile unless each type meets the bounds.
macro_rules! require {
    ([$($bounds:tt)*]: $($type:ty),*) => {
        const _: fn() = || {
            fn meets<T: $($bounds)* + 'static>() {}
            $(meets::<$type>();)*
        };
    };
}

require!([Clone + Debug + Send + Sync]:
    Agent, Thread, Planner, ToolRouter, PlannedTools, PlannedTool, Catalog, Extensions, Defaults, ToolRules,
    ToolSelector, ToolInvocation, ToolOutput, ToolError, TypedTool<String>, StepContext, HookCall, Environments,
    Event, History, Prompt, Lowering, Provider, Client
);
require!([Debug + Send]:
    AgentBuilder, PlannerBuilder, ThreadBuilder, ThreadOptions, Turn, ToolCallRuntime, Contribution, Lifter
);
require!([Error + Send + Sync]:
    BuildError, TurnError, LogError, CompactionError, FatalError, FunctionCallError, ModelError, SchemaError,
    EnvironmentError, ProviderError
);

#[test]
fn an_event_with_a_field_of_a_later_release_is_still_read() {
    let kinds: [(EventKind, _); 3] = [
        (TurnStarted::new().into(), json!({"type": "turn_started"})),
        (ContextReset::new().into(), json!({"type": "context_reset"})),
        (EventKind::Message(Text::new("Hi")), json!({"type": "message", "text": "Hi"})),
    ];
    for (kind, mut wire) in kinds {
        let event = Event::new("thread", "turn", kind);
        wire["thread_id"] = json!("thread");
        wire["turn_id"] = json!("turn");
        assert_eq!(json!(event), wire);
        wire["later"] = json!({"a": 1});
        assert_eq!(serde_json::from_value::<Event>(wire).unwrap(), event);
    }
}
