//! Copies a file without what it says about its making, such as the place, the time, the camera or a thumbnail.
//!
//! Only the parts that decide the pixels and their colours are kept, so a kind of metadata that is unknown goes too.

use image::ImageFormat;

const PNG_KEPT: [&[u8]; 11] =
    [b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT"];
const WEBP_KEPT: [&[u8]; 5] = [b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP"];
/// The flags by which a `VP8X` chunk announces EXIF and XMP.
const WEBP_METADATA: u8 = 0b1100;

/// `None` if the file's structure cannot be followed to its end. The orientation is lost too.
pub(crate) fn strip(format: ImageFormat, bytes: &[u8]) -> Option<Vec<u8>> {
    match format {
        ImageFormat::Png => png(bytes),
        ImageFormat::Jpeg => jpeg(bytes),
        ImageFormat::Gif => gif(bytes),
        ImageFormat::WebP => webp(bytes),
        _ => None,
    }
}

fn png(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut kept = rest.split_off(..8)?.to_vec();
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = rest.split_off(..length.checked_add(12)?)?;
        if PNG_KEPT.contains(&&chunk[4..8]) {
            kept.extend_from_slice(chunk);
        }
        if &chunk[4..8] == b"IEND" {
            return Some(kept);
        }
    }
}

fn jpeg(mut rest: &[u8]) -> Option<Vec<u8>> {
    let mut kept = rest.split_off(..2)?.to_vec();
    loop {
        let (marker, length) = match *rest {
            [0xff, 0xd9, ..] => return Some([&kept, &rest[..2]].concat()),
            [0xff, 0xff, ..] => {
                rest = &rest[1..];
                continue;
            }
            [0xff, marker, high, low, ..] => (marker, usize::from(u16::from_be_bytes([high, low]))),
            _ => return None,
        };
        let segment = rest.split_off(..2 + length)?;
        let data = segment.get(4..)?;
        let is_kept = match marker {
            // A longer one has a thumbnail.
            0xe0 => data.starts_with(b"JFIF\0") && data.len() == 14,
            0xe2 => data.starts_with(b"ICC_PROFILE\0"),
            0xee => data.starts_with(b"Adobe"),
            0xe1..=0xfe => false,
            _ => true,
        };
        if is_kept {
            kept.extend_from_slice(segment);
        }
        if marker == 0xda {
            // A scan runs up to the first marker that is neither an escaped byte nor a restart.
            let end =
                rest.windows(2).position(|pair| pair[0] == 0xff && !matches!(pair[1], 0 | 0xd0..=0xd7))?;
            kept.extend_from_slice(rest.split_off(..end)?);
        }
    }
}

fn gif(mut rest: &[u8]) -> Option<Vec<u8>> {
    let palette = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6_usize << (flags & 7) };
    let mut kept = rest.split_off(..13 + palette(*rest.get(10)?))?.to_vec();
    loop {
        let (mut end, is_kept) = match *rest {
            [b';', ..] => return Some([&kept, &rest[..1]].concat()),
            [b',', ..] => (11 + palette(*rest.get(9)?), true),
            // Of the extensions, only the one that names the transparent colour.
            [b'!', label, ..] => (2, label == 0xf9),
            _ => return None,
        };
        while let length @ 1.. = *rest.get(end)? {
            end += 1 + usize::from(length);
        }
        let block = rest.split_off(..=end)?;
        if is_kept {
            kept.extend_from_slice(block);
        }
    }
}

fn webp(bytes: &[u8]) -> Option<Vec<u8>> {
    let length = |chunk: &[u8]| Some(u32::from_le_bytes(*chunk.get(4..)?.first_chunk()?) as usize);
    let mut rest = bytes.get(..length(bytes)?.checked_add(8)?)?;
    let mut kept = rest.split_off(..12)?.to_vec();
    while !rest.is_empty() {
        let chunk = rest.split_off(..length(rest)?.checked_add(9)? & !1)?;
        let start = kept.len();
        if WEBP_KEPT.contains(&&chunk[..4]) {
            kept.extend_from_slice(chunk);
        }
        if chunk.starts_with(b"VP8X") {
            *kept.get_mut(start + 8)? &= !WEBP_METADATA;
        }
    }
    let length = u32::try_from(kept.len() - 8).ok()?;
    kept[4..8].copy_from_slice(&length.to_le_bytes());
    Some(kept)
}
