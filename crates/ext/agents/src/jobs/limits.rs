/// Bounds on a CSV job. A file past one is refused before any worker starts.
#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct JobLimits {
    /// The size of the input file, and of one row's instruction. 16 MiB by default.
    pub max_file_bytes: u64,
    /// Its rows, without the header and empty ones. 10,000 by default.
    pub max_rows: usize,
    /// Its columns. 1,000 by default.
    pub max_columns: usize,
    /// The size of one row's result, as JSON. 64 KiB by default.
    pub max_result_bytes: usize,
}

impl Default for JobLimits {
    fn default() -> Self {
        Self { max_file_bytes: 16 << 20, max_rows: 10_000, max_columns: 1_000, max_result_bytes: 64 << 10 }
    }
}
