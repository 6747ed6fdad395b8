use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Measure this `toolyard`, in place of a new `dist` build.
    #[arg(long, value_name = "PATH")]
    pub(super) program: Option<PathBuf>,
    /// Run Codex too, cut off from the network, and then the comparison with rig. Needs npm, `unshare` and `ip`.
    #[arg(long)]
    pub(super) peers: bool,
    /// Measure what `toolyard mcp serve` adds to a call, in place of the workloads.
    #[arg(long, conflicts_with = "peers")]
    pub(super) gateway: bool,
    /// Measure `search_files` beside ripgrep on 20,000 files, in place of the workloads. Needs `rg`.
    #[arg(long, conflicts_with_all = ["peers", "gateway"])]
    pub(super) search: bool,
    /// Measure `serve` with this many threads in commands, while one gets the worst inputs, in place of the workloads.
    #[arg(long, value_name = "THREADS", num_args = 0..=1, default_missing_value = "256")]
    #[arg(conflicts_with_all = ["peers", "gateway", "search"])]
    pub(super) crowded: Option<NonZeroUsize>,
    /// The npm prefix that has Codex, or that gets it. By default one in the target folder.
    #[arg(long, value_name = "DIR", requires = "peers")]
    pub(super) npm_prefix: Option<PathBuf>,
    /// How often each program runs each workload.
    #[arg(long, value_name = "N", default_value = "5")]
    pub(super) runs: NonZeroUsize,
    /// The calls in a run, each in a step of its own.
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u16).range(1..900))]
    pub(super) steps: u16,
    /// The number of MCP tools in the workload that has them.
    #[arg(long, value_name = "N", default_value = "10000")]
    pub(super) tools: NonZeroUsize,
    /// The number of threads that wait in `serve`.
    #[arg(long, value_name = "N", default_value = "10000")]
    pub(super) threads: NonZeroUsize,
    /// Leave out the comparison with rig, which takes minutes to build.
    #[arg(long, requires = "peers")]
    pub(super) no_rig: bool,
    /// This process was started in a new network namespace.
    #[arg(long, hide = true)]
    pub(super) isolated: bool,
}
