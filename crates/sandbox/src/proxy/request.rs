//! The head of a request to an HTTP proxy.

use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::Domain;

const MAX_HEAD_BYTES: usize = 64 << 10;

pub(super) struct Request {
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) is_tunnel: bool,
    /// What the server is to get first.
    pub(super) opening: Vec<u8>,
}

pub(super) async fn read(client: &mut TcpStream) -> Option<Request> {
    let mut bytes = Vec::with_capacity(4096);
    while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(length) = head.parse(&bytes).ok()? {
            let mut request = of(&head)?;
            request.opening.extend_from_slice(&bytes[length..]);
            return Some(request);
        }
    }
    None
}

fn of(head: &httparse::Request<'_, '_>) -> Option<Request> {
    let (method, target) = head.method.zip(head.path)?;
    let is_tunnel = method == "CONNECT";
    let rest = if is_tunnel { target } else { target.strip_prefix("http://")? };
    let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
    let Domain { host, port } = authority.parse().ok().filter(|_| !authority.starts_with('*'))?;
    let mut opening = Vec::new();
    if !is_tunnel {
        // The server hears the name that was judged, and closes, since a client's next request may be for another.
        let slash = if path.starts_with('/') { "" } else { "/" };
        opening.extend(
            format!(
                "{method} {slash}{path} HTTP/1.{}\r\nHost: {authority}\r\nConnection: close\r\n",
                head.version?
            )
            .bytes(),
        );
        for header in &*head.headers {
            let name = header.name.to_ascii_lowercase();
            if name != "host" && name != "connection" && !name.starts_with("proxy-") {
                opening.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        opening.extend(b"\r\n");
    }
    Some(Request { host, port: port.unwrap_or(80), is_tunnel, opening })
}
