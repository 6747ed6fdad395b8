//! Code mode, tested by what the model receives.
#![allow(clippy::unwrap_used)]

mod bad_scripts;
mod cells;
mod concurrency;
mod declarations;
mod globals;
mod hooks;
mod json;
mod modes;
#[cfg(target_os = "linux")]
mod real_tools;
mod search;
mod stuck;
mod support;
mod traces;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod workers;

/// The tests of what a script can do, once more with each script in a worker process.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "."]
#[expect(clippy::duplicate_mod)]
mod in_workers {
    mod bad_scripts;
    mod cells;
    mod concurrency;
    mod globals;
    mod json;

    mod support {
        use toolyard_code_mode::Workers;
        use toolyard_testkit::{AgentBuilder, ScriptedModel};

        pub(crate) use crate::support::*;

        pub(crate) fn agent_of(model: &ScriptedModel, code_mode: CodeMode) -> AgentBuilder {
            crate::support::agent_of(model, code_mode.workers(Workers::of_this_program()))
        }

        pub(crate) fn agent() -> AgentBuilder {
            agent_of(&ScriptedModel::default(), CodeMode::new())
        }
    }

    /// The test harness owns `main`, so a worker must take over before it.
    #[used]
    #[expect(unsafe_code)]
    #[unsafe(link_section = ".init_array")]
    static BEFORE_MAIN: extern "C" fn() = {
        extern "C" fn serve_if_asked() {
            toolyard_code_mode::Workers::of_this_program();
        }
        serve_if_asked
    };
}
