//! Code around other people's calls and threads: hooks, layers and observers.

pub use toolyard_extension_api::{
    AfterCall, BeforeCall, Handler, HookCall, HookInput, Observer, OnApproval, OnPrompt, OnStop, RootThread,
    StartCause, ThreadHook, ToolHook, ToolLayer,
};
