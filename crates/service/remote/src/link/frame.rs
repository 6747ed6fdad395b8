//! A frame is its kind, channel, length and payload, and then the length inverted.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Small, so that channels take turns often.
pub(super) const MAX_PAYLOAD: usize = 32 * 1024;

/// No code is a byte of UTF-8, so stray text is never taken for a frame.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Kind {
    Open = 0xF8,
    /// A piece of a message that goes on.
    Part,
    /// The last piece of a message in JSON.
    Json,
    /// The last piece of a message of plain bytes.
    Bytes,
    /// Lets the other side send more on a channel.
    Credit,
    Close,
    Beat,
}

pub(super) struct Frame {
    pub(super) kind: Kind,
    pub(super) channel: u64,
    pub(super) payload: Vec<u8>,
}

impl Frame {
    pub(super) fn bare(kind: Kind, channel: u64) -> Self {
        Self { kind, channel, payload: Vec::new() }
    }

    pub(super) async fn read(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        use Kind::{Beat, Bytes, Close, Credit, Json, Open, Part};
        let code = input.read_u8().await?;
        let kinds = [Open, Part, Json, Bytes, Credit, Close, Beat];
        let kind = kinds.into_iter().find(|kind| *kind as u8 == code).ok_or_else(garbage)?;
        let (channel, length) = (input.read_u64().await?, input.read_u32().await?);
        if length as usize > MAX_PAYLOAD {
            return Err(garbage());
        }
        let mut payload = vec![0; length as usize];
        input.read_exact(&mut payload).await?;
        // Bytes that another program put in the middle would otherwise end up in a file.
        if input.read_u32().await? != !length {
            return Err(garbage());
        }
        Ok(Self { kind, channel, payload })
    }

    pub(super) async fn write(&self, output: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let length = self.payload.len() as u32;
        output.write_u8(self.kind as u8).await?;
        output.write_u64(self.channel).await?;
        output.write_u32(length).await?;
        output.write_all(&self.payload).await?;
        output.write_u32(!length).await
    }
}

fn garbage() -> io::Error {
    io::Error::other("it carried bytes that are not of the protocol; no other program may write to it")
}
