//! Code mode: the model writes one script instead of many calls.
//!
//! [`CodeMode`] adds `exec`, which runs JavaScript that calls the step's other tools, and `wait`, which resumes or
//! ends a script that is still running. A script's calls pass hooks, approvals and the sandbox like any other, and
//! only what the script prints reaches the model. Scripts run on threads of the host, or with one setting in worker
//! processes that can be killed: see `Workers`.
//!
//! | The step's [`tool_mode`](toolyard_extension_api::StepSettings::tool_mode) | The model is offered |
//! |---|---|
//! | `Direct` | its tools, and neither `exec` nor `wait` |
//! | `CodeMode` | `exec`, `wait` and its tools, each described with its signature in a script |
//! | `CodeModeOnly` | `exec`, which declares the tools, `wait`, and whatever a script cannot call |
//!
//! ```
//! use toolyard_code_mode::CodeMode;
//! use toolyard_testkit::{Feature, NoArguments, Probe, json, tool_fn};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() {
//! let ping = tool_fn("ping", "Answer with pong.", |_: NoArguments, _call| async { Ok("pong") });
//! let probe = Probe::new(Probe::agent().extension(CodeMode::new()).tool(ping).feature(Feature::CODE_MODE, true));
//!
//! let report = probe.call("exec", json!("text((await tools.ping({})).toUpperCase())")).await;
//! assert!(report.text().contains("PONG"));
//! # }
//! ```
//!
//! A guardian is always direct. Deferred tools are only named, within 4 KiB, and `searchTools` gives 8 by default
//! and at most 32. A script can never call `exec`, `wait`, or a hidden or model-only tool.
//!
//! # Scripts
//!
//! If a post hook replaces a result, the script gets the hook's text in place of the value. `text` prints a `Map`
//! or `Set` as an array, and an error as its name and message. `store` of `undefined` removes the key. After the
//! last statement, pending timers are dropped, pending calls are cancelled with a note, and a rejected promise that
//! nothing has caught fails the script.
//!
//! # JSON in a script
//!
//! JSON keeps its keys' order and its numbers' digits through `tools`, `text`, `store`, `load`, `JSON.parse` and
//! `JSON.stringify`.
//!
//! | In JSON | In a script | On the way out |
//! |---|---|---|
//! | An integer of 2^53 or more, in either sign | A `BigInt` | Any `BigInt` is a JSON integer |
//! | Another number, such as `1.50` or a decimal of 30 digits | The nearest `Number` | Its own digits, while it is unchanged under its key in its object or array |
//! | A key such as `"2"` | `Object.keys` lists it first, as JavaScript does | It is in its author's place |
//! | The key `__proto__` | An ordinary field | The same |
//!
//! What JavaScript cannot hold is noted on the object, under a symbol. `{...object}` and `Object.assign` copy the
//! note; of merged objects with keys such as `"2"`, the last one's order holds. A number counts as unchanged while
//! its place has the same `Number`. A number that is taken out of its object, as in `{price: row.price}` or
//! `prices.map(…)`, has only the digits of a `Number`, and so has a result that is one bare decimal. In an object
//! literal, JavaScript itself puts keys such as `2` first. To write exact JSON, use `JSON.parse(text)`, or
//! `JSON.rawJSON(digits)` for one number.
//!
//! A `Number` of 2^53 or more may have been rounded, so it is written with an exponent. Where the tool's schema
//! asks for an integer and allows no other number, the call is refused with advice to add `n`. `NaN`, an infinity,
//! a `Set`, a `Map` or a promise in what goes to a tool or to `store` is a `TypeError`, since it would arrive as
//! `null` or `{}`.
//!
//! `JSON.parse` with a reviver or past the limits of 128 levels and 2,000,000 values, and `JSON.stringify` with a
//! list of keys, are JavaScript's own.
//!
//! # Limits
//!
//! A script that passes a limit fails alone, with a message that names it. So does one whose promises can never
//! settle.
//!
//! CPU time is the clock time in which the script is not waiting for a tool, an approval or a timer, so a busy
//! machine uses it up sooner. Each sleep costs 1 ms of it, and a wait for `store` or `load` at most that. These
//! limits are fixed: a stack of 4 MiB, 100,000 parts of output, 100,000 pending timers, and 16 MiB and 10,000 keys
//! in a thread's store.
//!
//! The memory limit holds three times over: for the script's heap, for the arguments of its unfinished calls, and
//! for results that it has not taken yet. An argument or a stored value counts as four times its text, and 128
//! bytes for each value in it.
//!
//! # Stopping a script
//!
//! QuickJS cannot be interrupted inside some builtins, such as a search through a huge string. A cancel,
//! `terminate` or the CPU limit still ends the cell at once: the model gets its answer, its calls are cancelled,
//! and nothing that the script does later has an effect.
//!
//! Without workers, a script has a thread of its own, outside the command sandbox. That counts as stuck half a
//! second after its cell has ended, and on Linux it then gets the lowest priority. A conversation with 8 stuck
//! scripts can start no more. Other conversations are never refused, so a service that runs scripts for strangers
//! should use workers.

mod bridge;
mod cells;
mod clock;
mod declare;
mod describe;
mod engine;
mod exec;
mod extension;
mod integers;
mod limits;
mod message;
mod numbers;
mod pragma;
mod report;
mod runner;
mod store;
mod toolbox;
mod wait;

pub use extension::CodeMode;
#[cfg(unix)]
pub use runner::Workers;
pub use toolbox::declarations;
