//! The server as a child process.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;
use std::{process, thread};

use serde_json::json;

use super::engine::{Engine, STATELESS, Sink, parse};
use super::folder::Folder;

pub(super) const ARGUMENT: &str = "scripted-mcp=";

/// Serves and exits if this process was started as a scripted server, and otherwise returns.
pub fn serve_if_child() {
    let folder =
        std::env::args_os().find_map(|word| Some(Folder(word.to_str()?.strip_prefix(ARGUMENT)?.into())));
    if let Some(folder) = folder {
        process::exit(serve(folder).is_err().into());
    }
}

fn serve(folder: Folder) -> io::Result<()> {
    let description = folder.description();
    folder.record(&json!({"method": "process/started", "pid": process::id()}))?;
    if let Some(reason) = description["exit"].as_str() {
        writeln!(io::stderr(), "{reason}")?;
        process::exit(1);
    }
    // The test harness may have left a line unfinished.
    writeln!(io::stdout())?;
    let engine = Arc::new(Engine::new(folder));
    let sink: Arc<dyn Sink> = Arc::new(Stdout(description["banner"].as_str().map(Into::into)));
    if description["protocol"] != STATELESS {
        engine.listen(Arc::clone(&sink), json!({}));
    }
    for line in io::stdin().lines() {
        let line = line?;
        if description["keep_texts"] == true {
            engine.folder.record_text(&line)?;
        }
        let message = parse(&line)?;
        engine.folder.record(&message)?;
        let (engine, sink) = (Arc::clone(&engine), Arc::clone(&sink));
        thread::spawn(move || engine.answer(&message, &sink));
    }
    if description["linger"] == true {
        thread::sleep(Duration::from_secs(120));
    }
    Ok(())
}

/// Holds the banner.
struct Stdout(Option<String>);

impl Sink for Stdout {
    fn send_text(&self, message: &str) -> io::Result<()> {
        let mut out = io::stdout().lock();
        if let Some(banner) = &self.0 {
            writeln!(out, "{banner}")?;
        }
        out.write_all(format!("{message}\n").as_bytes())
    }

    fn is_closed(&self) -> bool {
        false
    }

    fn die(&self) {
        process::exit(3);
    }
}
