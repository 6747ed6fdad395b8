use sha1::{Digest, Sha1};
use toolyard_base::hex;

/// A name for a thing, in 40 hex digits, that shows nothing of it.
pub(crate) fn digest(text: impl AsRef<[u8]>) -> String {
    hex(&Sha1::digest(text))
}
