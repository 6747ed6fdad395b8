//! One connection, served by hyper.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll};

use futures::stream::{self, BoxStream, StreamExt};
use http_body_util::{BodyExt, Limited, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::{Request, Response, Step};
use crate::fail;

const MAX_BODY_MIB: usize = 256;

type Body = StreamBody<BoxStream<'static, Result<Frame<Bytes>, Infallible>>>;

pub(super) async fn serve(stream: TcpStream, number: usize, answer: Handler) {
    let _ = stream.set_nodelay(true);
    let cut = Arc::<AtomicBool>::default();
    let socket = TokioIo::new(Socket { stream, cut: Arc::clone(&cut) });
    let service = service_fn(|request: hyper::Request<Incoming>| {
        let (answer, cut) = (Arc::clone(&answer), Arc::clone(&cut));
        async move {
            let (head, body) = request.into_parts();
            let response = match Limited::new(body, MAX_BODY_MIB << 20).collect().await {
                Ok(body) => answer(&Request::new(number, &head, body.to_bytes())),
                Err(_) => Response::new(413).body(format!("the body is cut or is over {MAX_BODY_MIB} MiB")),
            };
            begin(response, cut).await
        }
    });
    // An error is a client that has gone, or a cut.
    let _ = http1::Builder::new().auto_date_header(false).serve_connection(socket, service).await;
}

async fn begin(response: Response, cut: Arc<AtomicBool>) -> io::Result<hyper::Response<Body>> {
    let Response { status, headers, held, steps, later } = response;
    if let Some(pause) = held {
        pause.wait().await;
    }
    let mut head = hyper::Response::builder().status(status.ok_or(io::ErrorKind::ConnectionAborted)?);
    if steps.is_empty() && later.is_none() && headers.iter().all(|(name, _)| name != "content-length") {
        head = head.header("content-length", 0);
    }
    let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
    let later = stream::unfold(later, |later| async {
        let step = later.as_ref()?.lock().await.recv().await?;
        Some((step, later))
    });
    let frames = stream::iter(steps).chain(later).filter_map(move |step| act(step, Arc::clone(&cut)));
    let body = StreamBody::new(frames.map(|data| Ok(Frame::data(data))).boxed());
    Ok(head.body(body).unwrap_or_else(|error| fail(format!("the response cannot be sent: {error}"))))
}

async fn act(step: Step, cut: Arc<AtomicBool>) -> Option<Bytes> {
    match step {
        Step::Data(data) => return Some(data),
        Step::Pause(pause) => pause.wait().await,
        Step::Cut => {
            cut.store(true, Ordering::Relaxed);
            // Has the connection polled, and so flushed, once more.
            tokio::task::yield_now().await;
            std::future::pending().await
        }
    }
    None
}

/// Fails at the first flush after a cut. An error from the body would lose what hyper still holds.
struct Socket {
    stream: TcpStream,
    cut: Arc<AtomicBool>,
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Polled<()> {
        let cut = self.cut.load(Ordering::Relaxed);
        Poll::Ready(if cut { Err(io::ErrorKind::ConnectionAborted.into()) } else { Ok(()) })
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Polled<()> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

pub(super) type Handler = Arc<dyn Fn(&Request) -> Response + Send + Sync>;
