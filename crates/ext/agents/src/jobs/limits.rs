/// Bounds on a CSV job. A file past one is refused before any worker starts.
#[derive(Clone, Debug)]
pub(crate) struct JobLimits {
    pub(crate) max_file_bytes: u64,
    pub(crate) max_rows: usize,
    pub(crate) max_columns: usize,
    pub(crate) max_result_bytes: usize,
}

impl Default for JobLimits {
    fn default() -> Self {
        Self { max_file_bytes: 16 << 20, max_rows: 10_000, max_columns: 1_000, max_result_bytes: 64 << 10 }
    }
}
