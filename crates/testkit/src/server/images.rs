//! What the APIs demand of an image that comes inside a request.

use std::collections::HashMap;
use std::io::Cursor;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageError, ImageFormat, ImageReader};
use toolyard_base::lock;

use super::api::Incoming;
use super::content;
use super::field::{Checked, Field};
use super::segment::digest;

const MEDIA_TYPES: [&str; 4] = ["image/jpeg", "image/png", "image/gif", "image/webp"];
const CLAUDE_MAX_IMAGES: usize = 600;
const CLAUDE_MAX_BASE64: usize = 10 << 20;
const CLAUDE_MAX_SIDE: u32 = 8000;
const CLAUDE_MANY_IMAGES: usize = 20;
const CLAUDE_MAX_SIDE_OF_MANY: u32 = 2000;

/// Remembers what each image turned out to be, since a thread sends it again at every step.
#[derive(Default)]
pub(super) struct Images(Mutex<HashMap<u64, Option<Picture>>>);

#[derive(Clone, Copy)]
struct Picture {
    format: ImageFormat,
    longest_side: u32,
}

impl Images {
    pub(super) fn check(&self, request: &Incoming<'_>, claude: bool) -> Checked {
        let mut images = content::parts(&request.body);
        images.retain(|part| matches!(part.kind(), "image" | "input_image" | "image_url"));
        if claude && images.len() > CLAUDE_MAX_IMAGES {
            return Err(format!("Too many images and documents: {} > {CLAUDE_MAX_IMAGES}", images.len()));
        }
        for part in &images {
            let Some((media_type, data)) = inline(part) else { continue };
            if claude {
                self.for_claude(part, media_type, data, images.len() > CLAUDE_MANY_IMAGES)?;
            } else if request.model.is_gpt() || MEDIA_TYPES.contains(&media_type) {
                let fault = "The image data you provided does not represent a valid image.";
                part.require(self.picture(data).is_some(), fault)?;
            }
        }
        Ok(())
    }

    fn for_claude(&self, part: &Field<'_>, media_type: &str, data: &str, many: bool) -> Checked {
        let place = part.get("image").get("source").get("base64").get("data");
        let fault =
            format_args!("image exceeds 10 MB maximum: {} bytes > {CLAUDE_MAX_BASE64} bytes", data.len());
        place.require(data.len() <= CLAUDE_MAX_BASE64, fault)?;
        let Some(picture) = self.picture(data) else { return Err("Could not process image".into()) };
        let fault = format_args!("Image does not match the provided media type {media_type}");
        place.require(picture.format.to_mime_type() == media_type, fault)?;
        let (most, when) = match many {
            true => (CLAUDE_MAX_SIDE_OF_MANY, " for many-image requests"),
            false => (CLAUDE_MAX_SIDE, ""),
        };
        let fault =
            format_args!("At least one of the image dimensions exceed max allowed size{when}: {most} pixels");
        place.require(picture.longest_side <= most, fault)
    }

    fn picture(&self, base64: &str) -> Option<Picture> {
        let mut seen = lock(&self.0);
        *seen.entry(digest(base64)).or_insert_with(|| decode(base64))
    }
}

/// The media type and the base64 text, unless the image is only an address.
fn inline<'a>(part: &Field<'a>) -> Option<(&'a str, &'a str)> {
    let (source, url) = (&part.value["source"], &part.value["image_url"]);
    if let Some(data) = source["data"].as_str() {
        return Some((source["media_type"].as_str()?, data));
    }
    let (head, data) = url.as_str().or(url["url"].as_str())?.strip_prefix("data:")?.split_once(',')?;
    Some((head.split(';').next()?, data))
}

fn decode(base64: &str) -> Option<Picture> {
    let bytes = BASE64_STANDARD.decode(base64).ok()?;
    let format = image::guess_format(&bytes).ok()?;
    let reader = || ImageReader::with_format(Cursor::new(&bytes), format);
    let (width, height) = reader().into_dimensions().ok()?;
    let whole = matches!(reader().decode(), Ok(_) | Err(ImageError::Limits(_)));
    whole.then_some(Picture { format, longest_side: width.max(height) })
}
