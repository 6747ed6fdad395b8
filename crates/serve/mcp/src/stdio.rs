//! One client on a pair of streams, with one message on a line.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use toolyard_extension_api::off_worker_if;

use crate::exact::Admitted;
use crate::handler::Handler;
use crate::session::Service;
use crate::stall::Impatient;
use crate::{Limits, ServeError, exact};

/// With this many messages unwritten, no more are read.
const MAX_UNWRITTEN: usize = 16;
/// How much of each end of an oversized line is kept, to find its id.
const END_BYTES: usize = 1024;
/// How long the last messages have to get out, once the server has been told to stop.
const LAST_WORDS: Duration = Duration::from_secs(1);

pub(crate) async fn serve(
    service: Arc<Service>,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<(), ServeError> {
    let (stop, limits) = (service.setup.stop.clone(), &service.setup.limits);
    let _if_dropped = stop.clone().drop_guard();
    let handler = Handler::new(Arc::clone(&service), service.open(true).ok());
    let ((received, incoming), (outgoing, unwritten)) = (mpsc::channel(1), mpsc::channel(MAX_UNWRITTEN));
    tokio::spawn(stop.clone().run_until_cancelled_owned(read(
        input,
        limits.clone(),
        received,
        outgoing.clone(),
    )));
    // Not rmcp's own handshake, which ends the server at a first message that is out of order.
    let running = rmcp::service::serve_directly_with_ct(
        handler,
        Channels { incoming, outgoing },
        None,
        stop.child_token(),
    );
    let writing = async {
        let written = tokio::select! {
            written = write(Impatient::new(output, limits.stall_timeout), unwritten) => written,
            () = async { stop.cancelled().await; tokio::time::sleep(LAST_WORDS).await } => Ok(()),
        };
        stop.cancel();
        written
    };
    let serving = async {
        _ = running.waiting().await;
        service.end().await;
    };
    match tokio::join!(writing, serving).0 {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(ServeError::Write(error)),
        _ => Ok(()),
    }
}

async fn write(mut output: impl AsyncWrite + Unpin, mut unwritten: mpsc::Receiver<String>) -> io::Result<()> {
    while let Some(mut line) = unwritten.recv().await {
        line.push('\n');
        output.write_all(line.as_bytes()).await?;
        output.flush().await?;
    }
    Ok(())
}

async fn read(
    input: impl AsyncRead + Unpin,
    limits: Limits,
    received: mpsc::Sender<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<String>,
) -> Option<()> {
    let mut input = BufReader::with_capacity(exact::LONG_TEXT, input);
    loop {
        let admitted = match next_line(&mut input, limits.max_message_bytes).await? {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => exact::admit(line, limits.max_message_values).await,
            Line::Ends { head, tail } => Err(exact::oversized(&head, &tail, limits.max_message_bytes)),
        };
        let room = outgoing.reserve().await.ok()?;
        match admitted {
            Ok(Admitted { mut message, input, .. }) => {
                drop(room);
                message.insert_extension(input);
                received.send(message).await.ok()?;
            }
            Err(refusal) => room.send(refusal.to_string()),
        }
    }
}

enum Line {
    Whole(Vec<u8>),
    Ends { head: Vec<u8>, tail: Vec<u8> },
}

/// `None` at the end of the input.
async fn next_line(input: &mut BufReader<impl AsyncRead + Unpin>, limit: usize) -> Option<Line> {
    let (mut line, mut head) = (Vec::new(), None);
    loop {
        let buffer = input.fill_buf().await.unwrap_or_default();
        let (newline, is_over) = (memchr::memchr(b'\n', buffer), buffer.is_empty());
        line.extend_from_slice(&buffer[..newline.unwrap_or(buffer.len())]);
        let used = newline.map_or(buffer.len(), |at| at + 1);
        input.consume(used);
        if head.is_some() || line.len() > limit {
            head.get_or_insert_with(|| line[..line.len().min(END_BYTES)].to_vec());
            line = line[line.len().saturating_sub(END_BYTES)..].to_vec();
        }
        if newline.is_some() || is_over {
            return match head {
                Some(head) => Some(Line::Ends { head, tail: line }),
                None => (!is_over || !line.is_empty()).then_some(Line::Whole(line)),
            };
        }
    }
}

struct Channels {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
    outgoing: mpsc::Sender<String>,
}

impl Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let outgoing = self.outgoing.clone();
        async move {
            let line = serde_json::to_string(&message)?;
            drop(message);
            let is_long = line.len() > exact::LONG_TEXT;
            let line =
                off_worker_if(is_long, move || exact::unpack(&line).map_or(line, |whole| whole.to_string()))
                    .await;
            outgoing.send(line).await.map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
