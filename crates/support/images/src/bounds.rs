/// Models are charged for an image in squares of this side.
const PATCH: u64 = 32;
/// Claude takes no more once a request has over 20 images, and by then the earlier ones cannot change.
const MAX_SIDE: u64 = 2000;

/// How large an image may stay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bounds {
    /// 2,000 pixels a side, which every API takes.
    Standard,
    /// The same, and 2,500 squares of 32×32 pixels: all that a model reads at `detail: high`.
    High,
    /// 6,000 pixels a side and 10,000 squares, for a model that supports `detail: original`.
    Original,
}

impl Bounds {
    /// The largest size of the same shape that keeps to them. Neither side may be 0.
    pub(crate) fn shrink(self, (width, height): (u32, u32)) -> (u32, u32) {
        let (max_side, max_patches) = match self {
            Self::Standard => (MAX_SIDE, u64::MAX),
            Self::High => (MAX_SIDE, 2_500),
            Self::Original => (6000, 10_000),
        };
        let (width, height) = (u64::from(width), u64::from(height));
        let scaled = |to: u64, from: u64| ((width * to / from).max(1), (height * to / from).max(1));
        let longest = width.max(height);
        let mut size = scaled(longest.min(max_side), longest);
        if size.0.div_ceil(PATCH) * size.1.div_ceil(PATCH) > max_patches {
            let columns = (max_patches * width / height).isqrt();
            let rows = (max_patches * height / width).isqrt();
            size = scaled(columns * PATCH, width).min(scaled(rows * PATCH, height));
        }
        // Neither side is above `max_side`.
        (size.0 as u32, size.1 as u32)
    }
}
