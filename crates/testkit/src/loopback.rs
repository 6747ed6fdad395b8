//! An HTTP server on a loopback port, for testing whatever makes requests.
//!
//! ```
//! use toolyard_testkit::json;
//! use toolyard_testkit::loopback::{Response, Server};
//!
//! let server = Server::start(|request| match request.path() {
//!     "/orders/42" => Response::json(200, &json!({"shipped": true})),
//!     "/broken" => Response::new(200).chunk("the first half").cut(),
//!     _ => Response::new(404),
//! })?;
//! // Give `server.url()` to the tool under test, and then look at `server.requests()`.
//! # Ok::<(), std::io::Error>(())
//! ```

mod connection;
mod request;
mod response;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fmt, io, thread};

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use toolyard_extension_api::CancellationToken;

use self::connection::Handler;
pub use self::request::Request;
pub use self::response::Response;
pub(crate) use self::response::Step;

/// Answers each request with what a closure makes of it, and records the requests.
///
/// It speaks HTTP/1.1 and keeps connections alive. Dropping it closes the port and every connection.
pub struct Server {
    port: Port,
    requests: watch::Sender<Vec<Request>>,
}

impl Server {
    /// Starts a server with a thread of its own, so that a test may block. `answer` runs there, and must not block.
    pub fn start(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> io::Result<Self> {
        Self::recording(Port::on_own_thread, answer)
    }

    /// Starts a server as a task of the current runtime. Use it with a paused clock, which would not wait for another
    /// thread.
    pub fn start_in_runtime(
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        Self::recording(Port::in_runtime, answer)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    /// `http://127.0.0.1:PORT`, with no slash at the end.
    pub fn url(&self) -> String {
        format!("http://{}", self.port.address)
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.port.connections()
    }

    /// The requests so far. Each is here before its response begins.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.borrow().clone()
    }

    /// Waits for the request at `index`, from 0.
    pub async fn wait_for_request(&self, index: usize) -> Request {
        // The wait cannot fail, since `self` holds the sender.
        let _ = self.requests.subscribe().wait_for(|requests| requests.len() > index).await;
        self.requests.borrow()[index].clone()
    }

    /// Lets it serve until the process or its runtime ends, and gives its URL.
    pub fn detach(self) -> String {
        let url = self.url();
        std::mem::forget(self);
        url
    }

    fn recording(
        open: fn(Handler) -> io::Result<Port>,
        answer: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let requests = watch::Sender::<Vec<Request>>::default();
        let record = requests.clone();
        let port = open(Arc::new(move |request| {
            record.send_modify(|requests| requests.push(request.clone()));
            answer(request)
        }))?;
        Ok(Self { port, requests })
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.port.address).finish_non_exhaustive()
    }
}

/// A server that records nothing.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) address: SocketAddr,
    accepted: Arc<AtomicUsize>,
    stop: CancellationToken,
    thread: Option<thread::JoinHandle<()>>,
}

impl Port {
    pub(crate) fn on_own_thread(answer: Handler) -> io::Result<Self> {
        let (mut port, serve) = Self::bind(answer)?;
        let (started, start) = std::sync::mpsc::channel();
        // The runtime is made and dropped on this thread, since dropping one inside a test's runtime panics.
        let run = move || match tokio::runtime::Builder::new_current_thread().enable_all().build() {
            Ok(runtime) => {
                let _ = started.send(Ok(()));
                let _ = runtime.block_on(serve);
            }
            Err(error) => drop(started.send(Err(error))),
        };
        port.thread = Some(thread::Builder::new().name("loopback-server".into()).spawn(run)?);
        start.recv().map_err(io::Error::other)??;
        Ok(port)
    }

    pub(crate) fn connections(&self) -> usize {
        self.accepted.load(Ordering::Acquire)
    }

    fn in_runtime(answer: Handler) -> io::Result<Self> {
        let (port, serve) = Self::bind(answer)?;
        tokio::runtime::Handle::try_current().map_err(io::Error::other)?.spawn(serve);
        Ok(port)
    }

    fn bind(answer: Handler) -> io::Result<(Self, impl Future<Output = io::Result<()>>)> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (accepted, stop) = Default::default();
        let port = Self { address: listener.local_addr()?, accepted, stop, thread: None };
        let (accepted, stop) = (Arc::clone(&port.accepted), port.stop.clone());
        let serve = async move {
            let (listener, mut connections) = (TcpListener::from_std(listener)?, JoinSet::new());
            while let Some(next) = stop.run_until_cancelled(listener.accept()).await {
                let (socket, _) = next?;
                let number = accepted.fetch_add(1, Ordering::AcqRel);
                connections.spawn(connection::serve(socket, number, Arc::clone(&answer)));
                while connections.try_join_next().is_some() {}
            }
            Ok(())
        };
        Ok((port, serve))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.stop.cancel();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}
