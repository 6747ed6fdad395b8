//! What a step costs with no program in it: the socket, and the disk.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::model::Model;
use super::workload::Workload;

/// The steps of a client that has `body` ready, and only waits for the end of each response.
pub(super) fn ready_bytes(workload: Workload, body: &[u8], steps: usize) -> Result<Vec<Duration>> {
    let model = Model::start(workload.api(), &workload.script(steps)[workload.untimed_steps()..])?;
    let head = format!("POST /v1/responses HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len());
    let (request, mut buffer) = ([head.as_bytes(), body].concat(), [0; 4096]);
    let mut connection = TcpStream::connect(model.address)?;
    connection.set_nodelay(true)?;
    for _ in 0..steps {
        connection.write_all(&request)?;
        let mut response = Vec::new();
        while !response.ends_with(b"\r\n0\r\n\r\n") {
            let count = connection.read(&mut buffer)?;
            ensure!(count > 0, "the model hung up");
            response.extend_from_slice(&buffer[..count]);
        }
    }
    connection.write_all(&request)?;
    Ok(model.ending.recv()??.steps)
}

/// Appending a record's worth of bytes to a file beside the programs' homes, and syncing it.
pub(super) fn syncs(count: usize) -> Result<Vec<Duration>> {
    let mut file = tempfile::tempfile_in(super::run::scratch_folder()?)?;
    let mut sync = || {
        let started = Instant::now();
        file.write_all(&[b'x'; 500]).and_then(|()| file.sync_data())?;
        Ok(started.elapsed())
    };
    (0..count).map(|_| sync()).collect()
}
