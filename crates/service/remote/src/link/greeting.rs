//! How a link starts. Each side sends a line with its name and version, and then one of JSON.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use toolyard_extension_api::preview;

use super::Ended;

/// Any change to the frames or the messages needs a new one. The form of the first line never changes.
const VERSION: &str = "3";
/// They differ, so that a command which echoes its input is not taken for the other side.
pub(crate) const HOST: &str = "toolyard-host";
pub(crate) const ENVIRONMENT: &str = "toolyard-environment";

const MAX_BANNER_BYTES: u64 = 64 * 1024;
const MAX_LINE_BYTES: u64 = 1 << 20;

/// It starts a new line, since a banner may have left one open.
pub(crate) async fn introduce(output: &mut (impl AsyncWrite + Unpin), name: &str) -> Result<(), Ended> {
    write_line(output, format!("\n{name} {VERSION}")).await
}

pub(crate) async fn say(output: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> Result<(), Ended> {
    write_line(output, serde_json::to_string(value).map_err(std::io::Error::from)?).await
}

async fn write_line(output: &mut (impl AsyncWrite + Unpin), line: String) -> Result<(), Ended> {
    output.write_all((line + "\n").as_bytes()).await?;
    Ok(output.flush().await?)
}

/// Reads the greeting of `name`. What comes before it, as a login prints, is put in `banner`.
pub(crate) async fn hear<T: DeserializeOwned>(
    input: &mut (impl AsyncBufRead + Unpin),
    name: &str,
    banner: &mut Vec<u8>,
) -> Result<T, Ended> {
    let (mut start, prefix) = (input.take(MAX_BANNER_BYTES), format!("{name} "));
    let version = loop {
        let from = banner.len();
        start.read_until(b'\n', banner).await?;
        let Some(line) = banner[from..].strip_suffix(b"\n") else {
            return Err(match start.limit() {
                0 => Ended::Broken(format!("{MAX_BANNER_BYTES} bytes came, and no greeting of Toolyard's")),
                _ => Ended::Closed,
            });
        };
        if let Some(version) = line.strip_prefix(prefix.as_bytes()) {
            break String::from_utf8_lossy(version).into_owned();
        }
    };
    banner.clear();
    if version.ends_with('\r') {
        return Err(Ended::Broken("it goes through a terminal, which alters bytes; leave out `-t`".into()));
    }
    if version != VERSION {
        return Err(Ended::Broken(format!(
            "the other side speaks version {} of the protocol, and this one version {VERSION}; install the same \
             Toolyard on both",
            preview(&version)
        )));
    }
    let mut line = Vec::new();
    if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? == 0 {
        return Err(Ended::Closed);
    }
    serde_json::from_slice(&line)
        .map_err(|error| Ended::Broken(format!("its greeting is malformed: {}", preview(&error.to_string()))))
}
