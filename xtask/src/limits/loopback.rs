//! The servers that the trials start.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::thread;

use anyhow::{Context, Result};
use toml::{Table, toml};
use toolyard_testkit::mcp::ScriptedMcp;

/// Answers one request with exactly this body. It states no length, so the reader has to count.
pub(super) fn serve_once(content_type: &'static str, body: String) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    let address = listener.local_addr()?;
    // A reader that refuses the body hangs up, so an error here says nothing.
    thread::spawn(move || answer(listener.accept()?.0, content_type, &body));
    Ok(address)
}

fn answer(mut connection: TcpStream, content_type: &str, body: &str) -> io::Result<()> {
    // Closing with a request unread would reset the connection.
    let (mut request, mut length) = (BufReader::new(&connection), 0);
    for line in request.by_ref().lines() {
        let line = line?.to_lowercase();
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    io::copy(&mut request.take(length), &mut io::sink())?;
    write!(connection, "HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\nconnection: close\r\n\r\n{body}")
}

/// The configuration of a server whose tools are in `mcp__peer`.
pub(super) fn over_http(server: &ScriptedMcp) -> Table {
    let url = server.url();
    toml! {
        [mcp_servers.peer]
        url = url
        required = true
    }
}

/// As [`over_http`], for a child process.
pub(super) fn over_stdio(server: &ScriptedMcp) -> Table {
    let (command, args) = (server.command(), server.args());
    toml! {
        [mcp_servers.peer]
        command = command
        args = args
        required = true
    }
}

/// The benchmark's servers, `office0` and up, with this many tools between them.
pub(super) fn offices(count: usize, tools: usize) -> Result<Table> {
    let xtask = std::env::current_exe()?;
    let xtask = xtask.to_str().context("the path of this program is not UTF-8")?;
    let server = |index: usize| {
        let share = ((tools + index) / count).to_string();
        let table = toml! {
            command = xtask
            args = ["bench-mcp", share]
            required = true
            startup_timeout_sec = 300
            default_tools_approval_mode = "approve"
        };
        (format!("office{index}"), table.into())
    };
    let servers: Table = (0..count).map(server).collect();
    Ok(toml! { mcp_servers = servers })
}
