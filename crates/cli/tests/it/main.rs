//! Tests of the `toolyard` binary, each with a home of its own and loopback servers only.
#![allow(clippy::panic, clippy::unwrap_used, reason = "the helpers of tests may panic too")]

#[cfg(unix)]
mod acp;
mod agents;
mod budget;
mod call;
#[cfg(target_os = "linux")]
mod chat;
mod code_mode;
mod config;
mod demo;
#[cfg(target_os = "linux")]
mod doctor;
#[cfg(unix)]
mod effects;
mod files;
#[cfg(target_os = "linux")]
mod gateway;
mod guards;
#[cfg(unix)]
mod hooks;
mod images;
mod instructions;
#[cfg(unix)]
mod interrupt;
#[cfg(unix)]
mod kill;
mod limits;
#[cfg(unix)]
mod log;
mod mcp;
mod mcp_commands;
mod memories;
#[cfg(target_os = "linux")]
mod plan_mode;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
mod prompt;
mod provider;
#[cfg(target_os = "linux")]
mod pty;
#[cfg(target_os = "linux")]
mod remote;
mod resume;
mod run;
mod schema;
mod search;
mod serve;
mod skills;
mod stdin;
mod support;
mod telemetry;
mod threads;
mod tool_tables;
mod tools;
#[cfg(unix)]
mod undo;
mod unread;
#[cfg(unix)]
mod waiting;
mod web;
#[cfg(target_os = "linux")]
mod whole_thread;
mod why;
#[cfg(target_os = "linux")]
mod workspace;
