//! How Toolyard reads the text files that people save.
//!
//! Prose and tables may be in any encoding: use [`decode`]. In settings a wrong guess would change a path or a guard,
//! and their formats ask for Unicode: use [`read_settings`].
//!
//! ```
//! let decoded = toolyard_text::decode(b"Zo\xeb's caf\xe9")?;
//! assert_eq!((&*decoded.text, decoded.guessed), ("Zoë's café", Some("windows-1252")));
//! # Ok::<(), toolyard_text::NotText>(())
//! ```

mod alike;
mod decode;
mod diff;
mod invisible;
mod marker;
mod settings;

pub use alike::{is_padding, plain, plain_char};
pub use decode::{Decoded, NotText, decode, decode_lossy, decode_unicode, with_line_feeds};
pub use diff::{CONTEXT_LINES, Changes};
pub use invisible::{as_seen, code, revealed};
pub use marker::Marker;
pub use settings::{read_settings, syntax_hint};
