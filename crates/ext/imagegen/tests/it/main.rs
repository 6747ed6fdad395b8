//! Tests of image generation, against a loopback server only.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may panic too")]

mod calls;
mod gates;
mod support;
