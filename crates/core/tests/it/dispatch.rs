//! From a model's call to its one output.

mod arguments;
mod cancel;
mod concurrency;
mod hooks;
mod nested;
mod outputs;
mod pairing;
mod property;
mod rig;
mod routing;
mod spans;
