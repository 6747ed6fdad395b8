//! From bytes to pixels, and whether a stricter decoder than ours would take those bytes too.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::webp::WebPDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits, RgbImage};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::Unfit;
use crate::unfit::MAX_PIXELS;

const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";
const JPEG_SCAN: &[u8] = b"\xff\xda";
const JPEG_END: &[u8] = b"\xff\xd9";

/// `image/png`, `image/jpeg`, `image/gif` or `image/webp`, by the first bytes alone.
pub fn media_type(bytes: &[u8]) -> Option<&'static str> {
    format(bytes).map(|format| format.to_mime_type())
}

fn format(bytes: &[u8]) -> Option<ImageFormat> {
    image::guess_format(bytes).ok().filter(|format| {
        matches!(format, ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP)
    })
}

pub(crate) struct Decoded {
    pub(crate) format: ImageFormat,
    /// The first frame, not yet turned.
    pub(crate) image: DynamicImage,
    pub(crate) orientation: Orientation,
    /// Whether the bytes are one still image, well formed to its end.
    pub(crate) is_sound: bool,
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Decoded, Unfit> {
    let format = format(bytes).ok_or(if bytes.is_empty() { Unfit::Empty } else { Unfit::Format })?;
    let mut reader = ImageReader::with_format(Cursor::new(bytes), format);
    reader.limits(limits());
    let mut decoder = reader.into_decoder().map_err(Unfit::damaged)?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(Unfit::Size { width, height });
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    if format == ImageFormat::Jpeg
        && let Some(image) = strict_jpeg(bytes, width, height)?
    {
        let is_sound = last(bytes, JPEG_END) > last(bytes, JPEG_SCAN);
        return Ok(Decoded { format, image: image.into(), orientation, is_sound });
    }
    // Before the pixels are held, since counting frames decodes some.
    let is_sound = match format {
        ImageFormat::Png => last(bytes, PNG_END).is_some(),
        ImageFormat::Gif => is_one_frame(bytes),
        ImageFormat::WebP => is_whole_and_still(bytes),
        _ => false,
    };
    let image = DynamicImage::from_decoder(decoder).map_err(Unfit::damaged)?;
    Ok(Decoded { format, image, orientation, is_sound })
}

/// For what a decoder holds besides the pixels, such as a compressed colour profile or a frame.
fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.max_alloc = Some(4 * MAX_PIXELS);
    limits
}

/// `image` decodes leniently, and paints the rest of a cut JPEG grey. `None` is for a file with a lesser flaw.
fn strict_jpeg(bytes: &[u8], width: u32, height: u32) -> Result<Option<RgbImage>, Unfit> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX)
        .jpeg_set_out_colorspace(ColorSpace::RGB);
    match zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(bytes), options).decode() {
        Ok(pixels) => Ok(RgbImage::from_raw(width, height, pixels)),
        Err(_) if last(bytes, JPEG_END) < last(bytes, JPEG_SCAN) => {
            Err(Unfit::damaged("unexpected end of file"))
        }
        Err(error) if error.is_recoverable_eof() => Err(Unfit::damaged("unexpected end of file")),
        Err(_) => Ok(None),
    }
}

fn is_one_frame(gif: &[u8]) -> bool {
    // An error after the first frame counts as a second.
    GifDecoder::new(Cursor::new(gif)).is_ok_and(|mut decoder| {
        decoder.set_limits(limits()).is_ok()
            && decoder.into_frames().take(2).map(|frame| frame.is_ok()).eq([true])
    })
}

fn is_whole_and_still(webp: &[u8]) -> bool {
    let Some((&[_, _, _, _, length @ ..], body)) = webp.split_first_chunk::<8>() else { return false };
    body.len() as u64 >= u64::from(u32::from_le_bytes(length))
        && WebPDecoder::new(Cursor::new(webp)).is_ok_and(|decoder| !decoder.has_animation())
}

fn last(bytes: &[u8], marker: &[u8]) -> Option<usize> {
    bytes.windows(marker.len()).rposition(|window| window == marker)
}
