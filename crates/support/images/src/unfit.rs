/// Why an image cannot be sent. The text is meant for a model, and follows a colon.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unfit {
    /// The URL holds no base64 data.
    #[error("it is not a PNG, JPEG, GIF or WebP in a URL of the form `data:TYPE;base64,DATA`")]
    Url,
    /// The URL's data is damaged.
    #[error("its data is not base64")]
    Base64,
    /// There are no bytes.
    #[error("it is empty, and so not a PNG, JPEG, GIF or WebP file")]
    Empty,
    /// The bytes are of another format, such as SVG.
    #[error("it is not a PNG, JPEG, GIF or WebP file. Convert it to one, and view that.")]
    Format,
    /// It has no pixels, or too many to decode.
    #[error(
        "it has {width}x{height} pixels, and must have from 1 to {MAX_PIXELS}. Crop or shrink a copy, and view that."
    )]
    #[non_exhaustive]
    Size {
        /// As its header says.
        width: u32,
        /// As its header says.
        height: u32,
    },
    /// The decoder gave up, in these words.
    #[error("it is damaged or cut short ({0})")]
    Damaged(String),
}

impl Unfit {
    pub(crate) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string().trim().to_owned())
    }
}

pub(crate) const MAX_PIXELS: u64 = 64_000_000;
