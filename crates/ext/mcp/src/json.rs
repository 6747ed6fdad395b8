//! Reads a server's JSON in place, since a tree of it could take a hundred times its size.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use toolyard_extension_api::{JsonRef, off_worker_if};

/// Work on more text than this would keep other tasks waiting.
pub(crate) const LONG_TEXT: usize = 16 * 1024;
/// Numbers of this length that differ are different `f64`s too.
const EXACT_DIGITS: usize = 15;

/// The fields that have these names, or else `null`, in one pass over the object.
pub(crate) fn pick<'a, const N: usize>(object: JsonRef<'a>, names: [&str; N]) -> [JsonRef<'a>; N] {
    let mut found = [JsonRef::NULL; N];
    for (name, value) in object.fields() {
        if let Some(at) = names.iter().position(|wanted| *wanted == name) {
            found[at] = value;
        }
    }
    found
}

/// Runs work that reads this many bytes, away from the async workers if they are many.
pub(crate) async fn off_worker<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    off_worker_if(bytes > LONG_TEXT, work).await
}

/// Equal for documents that differ only in the order of keys, or in the spelling of a short number.
pub(crate) fn content_hash(json: JsonRef<'_>) -> u64 {
    #[derive(Hash)]
    enum Open {
        Array(u64),
        Object { sum: u64, key: Option<u64> },
    }
    let mut open = vec![Open::Array(0)];
    for token in json.tokens() {
        let value = match token {
            "," | ":" => continue,
            "[" | "{" => {
                open.push(if token == "[" { Open::Array(0) } else { Open::Object { sum: 0, key: None } });
                continue;
            }
            "]" | "}" => hash(open.pop()),
            _ if token.starts_with('"') || token.len() > EXACT_DIGITS => hash(token),
            _ => match token.parse::<f64>() {
                Ok(number) if number.is_normal() || token.bytes().all(|byte| b"-0.".contains(&byte)) => {
                    hash(number.to_bits())
                }
                _ => hash(token),
            },
        };
        match open.last_mut() {
            Some(Open::Array(before)) => *before = hash((*before, value)),
            Some(Open::Object { sum, key }) => match key.take() {
                Some(key) => *sum = sum.wrapping_add(hash((key, value))),
                None => *key = Some(value),
            },
            None => {}
        }
    }
    hash(open)
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
