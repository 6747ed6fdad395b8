//! `toolyard acp`, as an editor sees it.

pub(crate) mod editor;
#[cfg(target_os = "linux")]
mod plan_mode;
mod protocol;
mod sessions;
mod turns;
