use sha1::{Digest, Sha1};

/// A name for a thing, in 40 hex digits, that shows nothing of it.
pub(crate) fn digest(text: impl AsRef<[u8]>) -> String {
    Sha1::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}
