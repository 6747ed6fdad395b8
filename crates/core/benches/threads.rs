//! What a new thread with one tool of its own costs beside 10,000 deferred ones that all threads share: the time of
//! its first plan and search, and the memory that it keeps. Fails if that memory grows with the catalog.
//!
//! An argument picks the cases whose names hold it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::error::Error;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Instant;

use toolyard_code_mode::CodeMode;
use toolyard_core::{Planner, ToolCallRuntime, ToolRouter};
use toolyard_extension_api::*;
use toolyard_search::Search;

const TOOLS: usize = 10_000;
const WARM_THREADS: usize = 20;
const THREADS: usize = 40;
/// Less than one pointer for each shared tool.
const MAX_KEPT_BYTES: isize = 64 * 1024;

static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps this method's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: the caller keeps this method's contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Made-up words, the first of which are far commoner than the last.
fn words(random: &mut fastrand::Rng, count: usize) -> String {
    let word = |_| {
        let mut letters = fastrand::Rng::with_seed(20_000_f64.powf(random.f64()) as u64);
        (0..letters.usize(3..10)).map(|_| letters.lowercase()).collect::<String>()
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

fn tool(name: &str, description: &str) -> TypedTool<&'static str> {
    tool_fn(name, description, |_: NoArguments, _call| async { Ok("ran") })
}

struct Servers;

impl ToolContributor for Servers {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        let random = &mut fastrand::Rng::with_seed(1);
        for number in 0..TOOLS {
            let name = format!("mcp__server_{}.create_issue_{number}", number / 200);
            tools.add(tool(&name, &words(random, 25)).deferred());
        }
        (0..12).for_each(|number| _ = tools.add(tool(&format!("listed_{number}"), "Always there.")));
    }

    fn rank(&self) -> Rank {
        Rank(-10)
    }

    fn revision(&self, _step: &StepContext) -> Option<Revision> {
        Some(Revision::shared(1))
    }
}

struct Own {
    differs: bool,
    exposure: ToolExposure,
}

impl ToolContributor for Own {
    fn contribute(&self, step: &StepContext, tools: &mut Contribution) {
        let id = if self.differs { step.thread().id() } else { "all" };
        tools.add(tool(&format!("own_{id}"), "The client's tool.").with_exposure(self.exposure));
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(Revision::of_thread(step, ()))
    }
}

fn case(name: &str) -> (Planner, StepSettings) {
    let exposure = if name.contains("direct") { ToolExposure::Direct } else { ToolExposure::Deferred };
    let own = Own { differs: name != "equal", exposure };
    let mut planner = Planner::builder()
        .extension(Servers)
        .extension(own)
        .extension(Search::new())
        .extension(CodeMode::new());
    let mut settings =
        StepSettings::new(ModelInfo::new("model"), ProviderInfo::new("provider", ToolShapes::Native));
    if name.contains("rules") {
        let rules = ToolRules::new()
            .move_to_namespace("mcp__server_1.*", "moved", "Moved here.")
            .require_approval("mcp__server_2.*", "it writes")
            .remove("mcp__server_3.*");
        planner = planner.policy(rules);
    }
    settings.features.set("code_mode", name.contains("code mode"));
    settings.provider.max_tools = name.contains("cap").then_some(16);
    (planner.build(), settings)
}

async fn search(router: &ToolRouter, query: &str) -> Result<(), Box<dyn Error>> {
    let call = json!({"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": query}});
    let mut calls = ToolCallRuntime::new(router.clone(), CancellationToken::new());
    let _recorded = calls.submit(serde_json::from_str(&call.to_string())?);
    match calls.drain().await.entries.first().map(|entry| &entry.item) {
        Some(ResponseItem::ToolSearchOutput(output)) if !output.tools.is_empty() => Ok(()),
        other => Err(format!("the search gave {other:?}").into()),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with("--")).unwrap_or_default();
    let cases = ["equal", "direct", "deferred", "rules", "code mode", "cap", "rules, code mode, cap"];
    let query = words(&mut fastrand::Rng::with_seed(2), 6);
    let mut most = 0;
    println!("{TOOLS} shared tools; the median of {THREADS} threads");
    for name in cases.into_iter().filter(|name| name.contains(&filter)) {
        let (root, settings) = case(name);
        let (mut threads, mut plans, mut searches, mut before) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for number in 0..WARM_THREADS + THREADS {
            if number == WARM_THREADS {
                (plans, searches, before) = (Vec::new(), Vec::new(), LIVE_BYTES.load(Ordering::Relaxed));
            }
            let (planner, start) = (root.clone(), Instant::now());
            let turn = planner.thread().id(number.to_string()).build().turn();
            let router = planner.plan(&turn.step(settings.clone(), History::new())).await;
            plans.push(start.elapsed());
            if let Some(error) = router.error() {
                return Err(error.to_string().into());
            }
            let start = Instant::now();
            search(&router, &query).await?;
            searches.push(start.elapsed());
            threads.push((planner, router));
        }
        let kept = (LIVE_BYTES.load(Ordering::Relaxed) - before) / THREADS as isize;
        let [plan, search] = [plans, searches].map(|mut times| *times.select_nth_unstable(THREADS / 2).1);
        println!("{name:22} plan {plan:>9.2?}  search {search:>9.2?}  kept {:>6} KiB", kept / 1024);
        most = most.max(kept);
    }
    if most > MAX_KEPT_BYTES {
        return Err(format!("a thread keeps {most} bytes, over the limit of {MAX_KEPT_BYTES}").into());
    }
    Ok(())
}
