//! A network between a store and its server, which can fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use toolyard_testkit::services::Postgres;

#[derive(Default)]
pub(crate) struct Relay {
    /// Every connection that sends anything is closed.
    pub(crate) is_cut: AtomicBool,
    /// Appends reach the server, and its answers do not come back.
    pub(crate) loses_answers: AtomicBool,
    /// The `Sync` messages, each of which asks for an answer, but for those that renew a lease.
    pub(crate) round_trips: AtomicUsize,
}

impl Relay {
    /// With the URL that leads through it.
    pub(crate) async fn to(server: &Postgres) -> (Arc<Self>, String) {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), server.port());
        let url = server
            .url()
            .replace(&format!(":{port}/"), &format!(":{}/", listener.local_addr().unwrap().port()));
        let relay = Arc::new(Self::default());
        let shared = Arc::clone(&relay);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&shared).carry(client, port));
            }
        });
        (relay, url + "?sslmode=disable")
    }

    async fn carry(self: Arc<Self>, mut client: TcpStream, port: u16) -> std::io::Result<()> {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let (mut up, mut down, mut is_doomed) = (vec![0; 1 << 16], vec![0; 1 << 16], false);
        loop {
            tokio::select! {
                read = client.read(&mut up) => {
                    let sent = &up[..read?];
                    if sent.is_empty() || self.is_cut.load(SeqCst) {
                        return Ok(());
                    }
                    let text = String::from_utf8_lossy(sent);
                    is_doomed = self.loses_answers.load(SeqCst) && text.contains("INSERT INTO toolyard_records");
                    let asks = sent.ends_with(b"S\0\0\0\x04") && !text.contains("toolyard_owners");
                    self.round_trips.fetch_add(usize::from(asks), SeqCst);
                    server.write_all(sent).await?;
                }
                read = server.read(&mut down) => match &down[..read?] {
                    answer if answer.is_empty() || is_doomed => return Ok(()),
                    answer => client.write_all(answer).await?,
                },
            }
        }
    }
}
