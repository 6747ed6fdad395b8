//! Tests of fitting, by what a decoder makes of the result.
#![allow(clippy::unwrap_used, reason = "fixtures fail their test by panicking")]

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use image::{DynamicImage, GenericImageView, GrayImage, ImageFormat, RgbImage, RgbaImage};
use toolyard_images::{Bounds, Fitted, Unfit, fit, fit_url};

const FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP];

fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.into().write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn noise(length: u32) -> Vec<u8> {
    let mut bytes = vec![0; length as usize];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes
}

fn sample(format: ImageFormat) -> Vec<u8> {
    encoded(RgbImage::from_raw(12, 10, noise(360)).unwrap(), format)
}

fn bytes_of(fitted: &Fitted) -> Vec<u8> {
    BASE64_STANDARD.decode(fitted.url.split_once(',').unwrap().1).unwrap()
}

fn pixels(bytes: &[u8]) -> DynamicImage {
    image::load_from_memory(bytes).unwrap()
}

#[test]
fn an_image_that_fits_keeps_its_bytes_under_its_real_type_however_it_was_spelled() {
    let grey = encoded(GrayImage::new(2000, 3), ImageFormat::Jpeg);
    let samples = FORMATS.map(|format| (format, sample(format)));
    for (format, bytes) in samples.into_iter().chain([(ImageFormat::Jpeg, grey)]) {
        let data = BASE64_STANDARD.encode(&bytes);
        for url in [
            format!("data:image/bmp;base64,{data}"),
            format!("DATA:;name=a,b;BASE64,{}\r\n{}\n", &data[..76], &data[76..]),
            format!("data:image/jpg;base64,{}", BASE64_URL_SAFE_NO_PAD.encode(&bytes)),
        ] {
            let fitted = fit_url(&url, Bounds::Standard).unwrap();
            assert_eq!(fitted.url, format!("data:{};base64,{data}", format.to_mime_type()));
        }
    }
}

#[test]
fn a_long_side_is_brought_within_the_bounds_once() {
    for format in FORMATS {
        for (source, bounds, size) in [
            ((9, 9000), Bounds::Standard, (2, 2000)),
            ((2001, 1), Bounds::Standard, (2000, 1)),
            ((1, 9000), Bounds::High, (1, 2000)),
            ((9000, 3), Bounds::Original, (6000, 2)),
        ] {
            let fitted = fit(&encoded(RgbImage::new(source.0, source.1), format), bounds).unwrap();
            assert_eq!((fitted.source_size, fitted.size), (source, size));
            assert_eq!(pixels(&bytes_of(&fitted)).dimensions(), size);
            assert_eq!(fit_url(&fitted.url, bounds).unwrap().url, fitted.url);
        }
    }
}

#[test]
fn a_transparent_image_that_is_too_heavy_shrinks_and_stays_transparent() {
    let heavy = encoded(RgbaImage::from_raw(950, 950, noise(950 * 950 * 4)).unwrap(), ImageFormat::Png);
    let fitted = fit(&heavy, Bounds::Standard).unwrap();
    assert!(heavy.len() > 3 << 20 && bytes_of(&fitted).len() <= 3 << 20);
    assert!(fitted.size.0 > 700 && pixels(&bytes_of(&fitted)).has_alpha());
}

#[test]
fn a_file_cut_anywhere_is_refused_or_else_has_all_its_pixels_and_a_proper_end() {
    for format in FORMATS {
        let whole = sample(format);
        for length in 0..whole.len() {
            if let Ok(fitted) = fit(&whole[..length], Bounds::Standard) {
                assert!(length + 20 > whole.len(), "{format:?} cut to {length} of {}", whole.len());
                assert_ne!(bytes_of(&fitted), whole[..length], "{format:?} cut to {length}");
                assert_eq!(fit_url(&fitted.url, Bounds::Standard).unwrap(), fitted);
            }
        }
    }
}

#[test]
fn a_jpeg_with_a_small_flaw_is_encoded_anew() {
    let mut flawed = sample(ImageFormat::Jpeg);
    // Stray bytes after the first segment.
    flawed.splice(20..20, [1; 8]);
    let fitted = fit(&flawed, Bounds::Standard).unwrap();
    assert_ne!(bytes_of(&fitted), flawed);
    assert_eq!(pixels(&bytes_of(&fitted)).dimensions(), (12, 10));
}

#[test]
fn what_cannot_be_decoded_names_its_cause() {
    let sized = |side: u8| {
        let mut gif = sample(ImageFormat::Gif);
        gif[6..10].fill(side);
        fit(&gif, Bounds::Standard).unwrap_err().to_string()
    };
    assert!(sized(0xff).starts_with("it has 65535x65535 pixels"), "{}", sized(0xff));
    assert!(sized(0).starts_with("it has 0x0 pixels"), "{}", sized(0));
    for (url, cause) in [
        ("/tmp/a.png", Unfit::Url),
        ("data:image/svg+xml,<svg/>", Unfit::Url),
        ("data:image/svg+xml;base64,PHN2Zy8+", Unfit::Format),
        ("data:image/png;base64,é%", Unfit::Base64),
        ("data:image/png;base64,", Unfit::Empty),
    ] {
        assert_eq!(fit_url(url, Bounds::Standard), Err(cause), "{url}");
    }
}

/// EXIF with this orientation, and text after it.
fn exif(orientation: u8) -> Vec<u8> {
    [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation][..], &[0; 7], b"GPS 59N"].concat()
}

fn with_exif(format: ImageFormat, exif: Vec<u8>) -> Vec<u8> {
    fn write(mut encoder: impl image::ImageEncoder, exif: Vec<u8>) {
        encoder.set_exif_metadata(exif).unwrap();
        encoder.write_image(&noise(360), 12, 10, image::ExtendedColorType::Rgb8).unwrap();
    }
    let mut bytes = Vec::new();
    match format {
        ImageFormat::Png => write(image::codecs::png::PngEncoder::new(&mut bytes), exif),
        ImageFormat::Jpeg => write(image::codecs::jpeg::JpegEncoder::new(&mut bytes), exif),
        _ => write(image::codecs::webp::WebPEncoder::new_lossless(&mut bytes), exif),
    }
    bytes
}

fn has_place(bytes: &[u8]) -> bool {
    bytes.windows(3).any(|window| window == b"GPS")
}

#[test]
fn metadata_goes_and_the_pixels_stay() {
    let insert = |format, from_end: usize, part: &[u8]| {
        let mut bytes = sample(format);
        let at = bytes.len() - from_end;
        bytes.splice(at..at, part.iter().copied());
        bytes
    };
    let tagged =
        [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP].map(|format| with_exif(format, exif(1)));
    let comments = [
        insert(ImageFormat::Jpeg, 2, b"\xff\xfe\0\x05GPS"),
        insert(ImageFormat::Png, 12, b"\0\0\0\x05tEXta\0GPS\0\0\0\0"),
        insert(ImageFormat::Gif, 1, b"!\xfe\x03GPS\0"),
    ];
    let trailers = FORMATS.map(|format| insert(format, 0, b"GPS"));
    for source in tagged.iter().chain(&comments).chain(&trailers) {
        let fitted = fit(source, Bounds::Standard).unwrap();
        let bytes = bytes_of(&fitted);
        assert!(has_place(source) && !has_place(&bytes), "{}", source.escape_ascii());
        assert_eq!(image::guess_format(&bytes).unwrap(), image::guess_format(source).unwrap());
        assert_eq!(pixels(&bytes), pixels(source));
        assert_eq!(fit(&bytes, Bounds::Standard).unwrap(), fitted);
    }
}

#[test]
fn a_turned_photo_is_upright_without_its_metadata() {
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP] {
        let bytes = bytes_of(&fit(&with_exif(format, exif(6)), Bounds::Standard).unwrap());
        assert_eq!((pixels(&bytes).dimensions(), has_place(&bytes)), ((10, 12), false), "{format:?}");
    }
}
