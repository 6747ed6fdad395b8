//! A stream of lines, as messages.

use std::io::{self, BufRead, BufReader, Read};

use tokio::sync::mpsc::{self, Receiver, Sender};

use crate::dialect::Dialect;
use crate::message::{Incoming, RpcError};

pub(crate) struct Line {
    pub(crate) message: Incoming,
    pub(crate) bytes: usize,
}

/// Starts the thread that reads. It stays at most two lines ahead of the receiver.
pub(crate) fn open(
    input: Box<dyn Read + Send>,
    dialect: &'static Dialect,
    max_line_bytes: usize,
) -> io::Result<Receiver<io::Result<Line>>> {
    let (sender, messages) = mpsc::channel(1);
    std::thread::Builder::new().name("input".into()).spawn(move || {
        if let Err(error) = read(BufReader::new(input), dialect, max_line_bytes, &sender) {
            _ = sender.blocking_send(Err(error));
        }
    })?;
    Ok(messages)
}

fn read(
    mut input: impl BufRead,
    dialect: &Dialect,
    limit: usize,
    sender: &Sender<io::Result<Line>>,
) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        // Two more, for a line end.
        if input.by_ref().take((limit as u64).saturating_add(2)).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let text = line.strip_suffix(b"\n").map_or(&*line, |text| text.strip_suffix(b"\r").unwrap_or(text));
        let too_long = text.len() > limit;
        let message = if too_long {
            Some(Incoming::anonymous(RpcError::invalid(format!(
                "the line is over the limit of {limit} bytes; send less, or raise `limits.max_rpc_line_bytes`"
            ))))
        } else {
            Incoming::parse(text, dialect)
        };
        if message.is_some_and(|message| {
            sender.blocking_send(Ok(Line { message, bytes: text.len().min(limit) })).is_err()
        }) {
            return Ok(());
        }
        if too_long && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
    }
}
