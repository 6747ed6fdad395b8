//! A client of `toolyard serve` that asks one thing at a time.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct ServeClient {
    pub(crate) child: Child,
    input: ChildStdin,
    messages: Receiver<Value>,
    requests: u64,
}

impl ServeClient {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context("it has no pipes")?;
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = BufReader::new(output).lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap_or_default()))
        });
        let mut client = Self { child, input, messages, requests: 0 };
        client.ask("initialize", "{}", |_| {}).map(|_| client)
    }

    pub(crate) fn send(&mut self, method: &str, params: &str) -> Result<()> {
        self.requests += 1;
        let line = format!("{{\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n", self.requests);
        self.input.write_all(line.as_bytes()).context("the server has gone")
    }

    /// The result, which is null for an error. What else comes meanwhile goes to `other`.
    pub(crate) fn ask(&mut self, method: &str, params: &str, mut other: impl FnMut(&Value)) -> Result<Value> {
        self.send(method, params)?;
        loop {
            let mut message =
                self.messages.recv_timeout(PATIENCE).context("the server has gone, or hangs")?;
            if message.get("method").is_none() && message["id"] == self.requests {
                return Ok(message["result"].take());
            }
            other(&message);
        }
    }
}

impl Drop for ServeClient {
    fn drop(&mut self) {
        _ = (self.child.kill(), self.child.wait());
    }
}
