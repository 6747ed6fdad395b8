//! What the fuzz targets share. Each target is in `src/bin`, with its `seeds/NAME` and `dictionaries/NAME.dict`.

mod mutate;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use mutate::mutate_json_lines;

/// Choices that depend on the input alone, so that a saved input fails again.
pub fn choices(input: &[u8]) -> fastrand::Rng {
    let mut hasher = DefaultHasher::new();
    input.hash(&mut hasher);
    fastrand::Rng::with_seed(hasher.finish())
}

/// The input with CRLF line ends. `None` if it has a CR of its own, whose meaning that would change.
pub fn with_crlf(input: &[u8]) -> Option<Vec<u8>> {
    let lines: Vec<_> = input.split(|&byte| byte == b'\n').collect();
    (!input.contains(&b'\r')).then(|| lines.join(b"\r\n".as_slice()))
}
