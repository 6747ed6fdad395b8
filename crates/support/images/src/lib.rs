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
