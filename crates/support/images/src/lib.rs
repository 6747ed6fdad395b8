//! Checks an image, removes its metadata, and fits it to what model APIs take. They refuse a whole request over one
//! image that is damaged, too large or mislabelled.
//!
//! Toolyard does this to every image that enters a history, so a tool needs this crate only to learn the result itself.
//! [`fit`] and [`fit_url`] block: call them off the async threads.
//!
//! ```
//! use toolyard_images::{Bounds, fit_url};
//!
//! let pixel = "R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7";
//! let fitted = fit_url(&format!("data:image/png;base64,{pixel}"), Bounds::Standard)?;
//! assert_eq!(fitted.url, format!("data:image/gif;base64,{pixel}"));
//! # Ok::<_, toolyard_images::Unfit>(())
//! ```
//!
//! # In a history
//!
//! | The image | The model gets |
//! |---|---|
//! | A still, upright PNG, JPEG, GIF or WebP within 2,000 pixels a side and 3 MiB | The same pixels, not encoded again, labelled with their real type |
//! | Larger, animated, or turned by EXIF | Its first frame, upright and scaled down. In an output, a line after it gives both sizes |
//! | Cut short, not base64, of another format, or over 64 million pixels | A note with the cause. For the user's input, the host also gets a warning |
//! | Past the 100th of one message or output | A note |
//! | An HTTP(S) URL | That URL, unchecked |
//!
//! Metadata is removed: EXIF with its GPS position and thumbnail, XMP, comments, and whatever follows the image's
//! end. An image that is not encoded again keeps its colour profile.
//!
//! An image that is encoded again is a JPEG if the source was one, or if it is opaque and would take over 3 MiB as
//! a PNG. Otherwise it is a PNG. A process decodes two images at a time.
//!
//! Images that a history already has never change.

mod bounds;
mod data_url;
mod decode;
mod encode;
mod fit;
mod metadata;
mod slot;
mod unfit;

pub use bounds::Bounds;
pub use decode::media_type;
pub use fit::{Fitted, fit, fit_url};
pub use unfit::Unfit;
