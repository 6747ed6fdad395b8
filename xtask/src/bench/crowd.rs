//! `serve` with many threads, each in a request that the model never answers.

use std::fs;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::json;
use toml::toml;

use super::api::Api;
use super::program::Program;
use super::{model, run};
use crate::serve_client::ServeClient;

const SMALL_REQUESTS: usize = 200;
/// With a log, each thread would need a second descriptor, and many systems allow a process fewer.
const EPHEMERAL: &str = r#"{"ephemeral":true}"#;

pub(super) struct Crowd {
    pub(super) peak_kib: u32,
    /// How long each further `thread/start` took.
    pub(super) answers: Vec<Duration>,
}

pub(super) fn measure(toolyard: &Program, threads: usize) -> Result<Crowd> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let most = getrlimit(Resource::Nofile).maximum;
        setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?;
        anyhow::ensure!(
            most.is_none_or(|most| most > threads as u64 + 100),
            "raise `ulimit -Hn`, or lower --threads"
        );
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let mut config = toolyard.config(&format!("http://{}/v1", listener.local_addr()?), Api::Responses);
    let room = i64::try_from(threads + SMALL_REQUESTS)?;
    config.extend(toml! { limits.max_rpc_threads = room });
    let (sender, held) = mpsc::channel();
    thread::spawn(move || sender.send(hold_requests(&listener, threads)));

    let root = tempfile::tempdir_in(run::scratch_folder()?)?;
    let [home, work] = ["home", "work"].map(|name| root.path().join(name));
    crate::write(&home.join("config.toml"), &config.to_string())?;
    fs::create_dir(&work)?;
    let mut client = ServeClient::start(toolyard.command(&home).arg("serve").current_dir(work))?;
    let start_thread = |client: &mut ServeClient| {
        let id = client.ask("thread/start", EPHEMERAL, |_| {})?["thread"]["id"].take();
        Some(id).filter(|id| id.is_string()).context("a thread did not start")
    };
    for _ in 0..threads {
        let turn =
            json!({"threadId": start_thread(&mut client)?, "input": [{"type": "text", "text": "Go."}]});
        client.ask("turn/start", &turn.to_string(), |_| {})?;
    }
    let _held = held.recv_timeout(Duration::from_secs(120)).context("some thread sent no request")??;
    let mut answers = Vec::new();
    for _ in 0..SMALL_REQUESTS {
        let asked = Instant::now();
        start_thread(&mut client)?;
        answers.push(asked.elapsed());
    }
    Ok(Crowd { peak_kib: run::peak_kib(client.child.id()).context("cannot read its peak memory")?, answers })
}

fn hold_requests(listener: &TcpListener, count: usize) -> Result<Vec<TcpStream>> {
    let mut buffer = vec![0; model::MAX_REQUEST_BYTES];
    let hold = |connection: std::io::Result<TcpStream>| {
        let mut connection = connection?;
        model::read(&mut connection, &mut buffer)?.context("a connection had no request")?;
        Ok(connection)
    };
    listener.incoming().take(count).map(hold).collect()
}
