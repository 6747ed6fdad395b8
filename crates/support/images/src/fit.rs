use std::panic::{AssertUnwindSafe, catch_unwind};

use image::GenericImageView;
use image::metadata::Orientation;

use crate::decode::{Decoded, decode};
use crate::encode::{MAX_BYTES, encode, resize};
use crate::slot::Slot;
use crate::{Bounds, Unfit, data_url, metadata};

/// An image that can be sent. Fitting it again changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fitted {
    /// A `data:` URL, labelled with the real type.
    pub url: String,
    /// Its width and height.
    pub size: (u32, u32),
    /// The width and height of the source, once upright.
    pub source_size: (u32, u32),
}

/// Decodes a PNG, JPEG, GIF or WebP, and brings it within `bounds` and 3 MiB.
///
/// An upright, still and well-formed image that is within both is not encoded again, and only loses its metadata. A
/// process decodes two images at a time, and other callers wait.
pub fn fit(bytes: &[u8], bounds: Bounds) -> Result<Fitted, Unfit> {
    in_slot(|| fit_bytes(bytes, bounds))
}

/// [`fit`] for a base64 `data:` URL, whatever type it claims.
pub fn fit_url(url: &str, bounds: Bounds) -> Result<Fitted, Unfit> {
    in_slot(|| fit_bytes(&data_url::read(url)?, bounds))
}

fn in_slot(work: impl FnOnce() -> Result<Fitted, Unfit>) -> Result<Fitted, Unfit> {
    let _slot = Slot::wait();
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Unfit::damaged("its decoder failed")))
}

fn fit_bytes(bytes: &[u8], bounds: Bounds) -> Result<Fitted, Unfit> {
    let Decoded { format, image, orientation, is_sound } = decode(bytes)?;
    let (stored, size) = (image.dimensions(), bounds.shrink(image.dimensions()));
    if is_sound
        && size == stored
        && orientation == Orientation::NoTransforms
        && let Some(bytes) = metadata::strip(format, bytes)
        && bytes.len() <= MAX_BYTES
    {
        return Ok(Fitted { url: data_url::write(format, &bytes), size, source_size: size });
    }
    let mut image = resize(image, size);
    image.apply_orientation(orientation);
    let source_size = if image.dimensions() == size { stored } else { (stored.1, stored.0) };
    loop {
        let (size, (format, bytes)) = (image.dimensions(), encode(&image, format).map_err(Unfit::damaged)?);
        if bytes.len() <= MAX_BYTES {
            return Ok(Fitted { url: data_url::write(format, &bytes), size, source_size });
        }
        // Bytes go with the area. A tenth to spare mostly saves another round.
        let factor = 0.9 * (MAX_BYTES as f64 / bytes.len() as f64).sqrt();
        let side = |side: u32| ((f64::from(side) * factor) as u32).max(1);
        image = resize(image, (side(size.0), side(size.1)));
    }
}
