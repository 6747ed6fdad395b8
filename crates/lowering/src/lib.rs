//! Lowers Toolyard's tool shapes to what a model API can carry, and lifts the answers back.
//!
//! Namespaces become flat names, freeform tools become functions of one string, and tool search becomes a
//! function whose hits join the list. Call ids, schemas and the order of outputs follow the API's [`Rules`].
//! Only the wire copy changes: tools, hooks and history cannot tell.
//! The crate does no I/O, so a host can use it with its own client.
//!
//! ```
//! use toolyard_lowering::Lowering;
//! use toolyard_protocol::*;
//!
//! let clock = ToolSpec::function("clock.curr_time", "Tells the time.", Schema::no_parameters());
//! let prompt = Prompt::new(History::from_iter([ResponseItem::user("What time is it?")]), vec![clock]);
//!
//! let lowering = Lowering::new(&ProviderInfo::new("local", ToolShapes::Lowered), &ModelInfo::new("small"));
//! let lowered = lowering.lower(&prompt);
//! assert_eq!(lowered.tools()[0].functions()[0].name, "clock__curr_time");
//!
//! let call = lowered.lifter().lift_item(ResponseItem::function_call("c1", "clock__curr_time", "{}"));
//! assert_eq!(call.tool_name(), Some(ToolName::namespaced("clock", "curr_time")));
//! ```

mod binding;
mod blank;
mod call_ids;
mod calls;
mod check;
mod flat;
mod hits;
mod images;
mod input;
mod lift;
mod lowering;
mod names;
mod origin;
mod raw_input;
mod reserved;
mod rules;
mod schema;
mod search;
mod settings;
mod settled;
mod target;
mod tools;

pub use check::spec_faults;
pub use flat::FlatNames;
pub use lift::Lifter;
pub use lowering::Lowered;
pub use rules::Rules;
pub use schema::has_rich_pattern;
pub use settings::Lowering;
