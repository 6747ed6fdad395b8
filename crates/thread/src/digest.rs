/// Tells texts apart, and is the same in every release (64-bit FNV-1a). It is no defence against forgery.
pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let part = |hash, part: &[u8]| (part.len() as u64).to_le_bytes().iter().chain(part).fold(hash, mix);
    format!("{:016x}", parts.into_iter().fold(0xcbf2_9ce4_8422_2325, part))
}
