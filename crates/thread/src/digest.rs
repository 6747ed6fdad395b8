use toolyard_base::fnv1a;

/// Tells texts apart, and is the same in every release (64-bit FNV-1a). It is no defence against forgery.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let with_length =
        |part: &'a [u8]| (part.len() as u64).to_le_bytes().into_iter().chain(part.iter().copied());
    format!("{:016x}", fnv1a(parts.into_iter().flat_map(with_length)))
}
