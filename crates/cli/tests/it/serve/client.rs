//! A client of `toolyard serve`.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Yard;

/// Only so that a test which would hang fails.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Client {
    child: Child,
    input: Option<ChildStdin>,
    /// Without a buffer, so that a test which does not read is a slow reader.
    lines: Receiver<String>,
    stderr: std::fs::File,
    next_id: u64,
    /// Read, and not yet taken by [`Self::next`] or [`Self::until`].
    unread: Vec<Value>,
    /// Every message so far, in order.
    pub(crate) seen: Vec<Value>,
    /// The same, as the server wrote them.
    pub(crate) text: String,
}

/// How the server ended.
#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) status: Option<i32>,
    pub(crate) stderr: String,
    /// Every message that it wrote.
    pub(crate) seen: Vec<Value>,
}

impl Client {
    /// Starts `toolyard serve` with these further arguments, and shakes hands.
    pub(crate) fn start(yard: &Yard, args: &[&str]) -> Self {
        let mut client = Self::spawn(yard, args);
        let info =
            json!({"clientInfo": {"name": "c", "version": "1"}, "capabilities": {"experimentalApi": true}});
        client.call("initialize", info);
        client.send(json!({"method": "initialized"}));
        client
    }

    /// As [`Self::start`], with a model that plays these replies.
    pub(crate) fn scripted(yard: &Yard, replies: Value) -> Self {
        yard.script(replies);
        Self::start(yard, &["--script", "script.json"])
    }

    /// Starts the server, and says nothing.
    pub(crate) fn spawn(yard: &Yard, args: &[&str]) -> Self {
        Self::of_command(yard, &[&["serve"], args].concat())
    }

    /// Starts any command that speaks JSON-RPC.
    pub(crate) fn of_command(yard: &Yard, args: &[&str]) -> Self {
        let stderr = tempfile::tempfile().unwrap();
        let mut command = yard.command(args);
        let mut child = command.stdin(Stdio::piped()).stderr(stderr.try_clone().unwrap()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::sync_channel(0);
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap()).ok()));
        let input = child.stdin.take();
        Self {
            child,
            input,
            lines,
            stderr,
            next_id: 1,
            unread: Vec::new(),
            seen: Vec::new(),
            text: String::new(),
        }
    }

    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.input.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    pub(crate) fn send(&mut self, message: Value) {
        self.write(format!("{message}\n"));
    }

    /// Sends a request, and gives its whole response.
    pub(crate) fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.next_id;
        self.next_id += 1;
        self.send(json!({"id": id, "method": method, "params": params}));
        self.take(|message| message["id"] == id && message.get("method").is_none())
    }

    /// The result of a request that must succeed.
    #[track_caller]
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        let response = self.request(method, params);
        assert!(response.get("result").is_some(), "{response}");
        response["result"].clone()
    }

    /// Starts a thread, and gives its id.
    #[track_caller]
    pub(crate) fn thread(&mut self, params: Value) -> String {
        self.call("thread/start", params)["thread"]["id"].as_str().unwrap().into()
    }

    /// Starts a turn, and gives its id.
    #[track_caller]
    pub(crate) fn turn(&mut self, thread: &str, text: &str) -> String {
        let params = json!({"threadId": thread, "input": [{"type": "text", "text": text}]});
        self.call("turn/start", params)["turn"]["id"].as_str().unwrap().into()
    }

    /// Answers a request of the server's.
    pub(crate) fn answer(&mut self, request: &Value, result: Value) {
        self.send(json!({"id": request["id"], "result": result}));
    }

    /// Takes the first message that has not been taken.
    pub(crate) fn next(&mut self) -> Value {
        self.take(|_| true)
    }

    /// Takes the first notification or request with this method. Other messages stay.
    pub(crate) fn until(&mut self, method: &str) -> Value {
        self.take(|message| message["method"] == method)
    }

    /// Takes the first item of this type that completes.
    pub(crate) fn completed(&mut self, kind: &str) -> Value {
        let is_wanted = |m: &Value| m["method"] == "item/completed" && m["params"]["item"]["type"] == kind;
        self.take(is_wanted)["params"]["item"].take()
    }

    pub(crate) fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.unread.iter().position(&wanted) {
            return self.unread.remove(index);
        }
        loop {
            let Some(message) = self.read() else { panic!("the server ended: {:#?}", self.ended()) };
            if wanted(&message) {
                return message;
            }
            self.unread.push(message);
        }
    }

    /// Ends the server's input, and waits for it to exit.
    pub(crate) fn close(mut self) -> Ended {
        self.input = None;
        while self.read().is_some() {}
        self.ended()
    }

    /// As [`Self::close`], but reads nothing more.
    pub(crate) fn abandon(mut self) -> Ended {
        self.input = None;
        self.ended()
    }

    fn read(&mut self) -> Option<Value> {
        let line = self.lines.recv_timeout(PATIENCE);
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "silence after {:#?}", self.seen);
        let line = line.ok()?;
        self.text += &line;
        let message: Value = serde_json::from_str(&line).unwrap();
        self.seen.push(message.clone());
        Some(message)
    }

    fn ended(&mut self) -> Ended {
        let (status, mut stderr) = (self.child.wait().unwrap().code(), String::new());
        self.stderr.rewind().unwrap();
        self.stderr.read_to_string(&mut stderr).unwrap();
        Ended { status, stderr, seen: self.seen.clone() }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
