//! `toolyard acp`, as an editor sees it.

mod editor;
mod protocol;
mod sessions;
mod turns;
