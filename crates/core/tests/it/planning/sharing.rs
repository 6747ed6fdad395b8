//! Threads with tools of their own share the rest, and get the plans that they would get alone.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use toolyard_code_mode::CodeMode;
use toolyard_core::{Planner, PlannerBuilder, ToolRouter};
use toolyard_extension_api::*;
use toolyard_search::{Document, Finder, Index, Lexical, Part, Ranker, Search};

use super::support::*;
use super::toys::surface;

type Tools = Vec<Arc<dyn ToolExecutor>>;

/// A thread's own tools, for the source before the shared one and the source after it.
struct Own([Tools; 2]);

/// A thread's own rules.
struct Guards(ToolRules);

struct ThreadPolicy;

impl ExposurePolicy for ThreadPolicy {
    fn apply(&self, step: &StepContext, catalog: &mut Catalog) {
        step.thread().data().get::<Guards>().inspect(|guards| guards.0.apply(step, catalog));
    }

    fn revision(&self, step: &StepContext) -> Option<Revision> {
        Some(step.thread().data().get::<Guards>().map_or(Revision::FIXED, |_| Revision::of_thread(step, ())))
    }
}

fn host(shared: &Tools, asked: &Counter, search: Search) -> PlannerBuilder {
    let own = |name, which: usize, rank| {
        let offer = move |step: &StepContext, tools: &mut Contribution| {
            let own = step.thread().data().get::<Own>();
            own.iter().flat_map(|own| &own.0[which]).for_each(|tool| _ = tools.add_shared(Arc::clone(tool)));
        };
        source(name, offer).ranked(Rank(rank)).revised(|step| Revision::of_thread(step, ()))
    };
    let (shared, asked) = (shared.clone(), asked.clone());
    let servers = source("servers", move |_, tools| {
        asked.bump();
        shared.iter().for_each(|tool| _ = tools.add_shared(Arc::clone(tool)));
    });
    Planner::builder()
        .extension(own("early", 0, -20))
        .extension(servers.ranked(Rank(-10)).revised(|_| Revision::shared(1)))
        .extension(own("late", 1, 10))
        .extension(hosted_search())
        .extension(search)
        .extension(CodeMode::new())
        .policy(ThreadPolicy)
}

async fn found(router: &ToolRouter, query: &str) -> Vec<String> {
    let call = json!({"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"query": query}});
    let output = answer(router, serde_json::from_str(&call.to_string()).unwrap()).await;
    let specs: Vec<ToolSpec> = serde_json::from_str(&output["tools"].to_string()).unwrap();
    specs.iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
}

async fn script(router: &ToolRouter, source: &str) -> String {
    let call = json!({"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": source});
    let output = answer(router, serde_json::from_str(&call.to_string()).unwrap()).await["output"].to_string();
    output.split('§').nth(1).unwrap_or_else(|| panic!("{output}")).to_owned()
}

const WORDS: [&str; 8] = ["send", "mail", "list", "issues", "weather", "create", "table", "rows"];

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn words(random: &mut Rng) -> String {
    (0..random.usize(1..6)).map(|_| pick(random, &WORDS)).collect::<Vec<_>>().join(" ")
}

/// From so few that they often clash: as they are, in a script, after a move, or with a surface's.
fn name(random: &mut Rng) -> String {
    match random.u8(..20) {
        0 => pick(random, &["exec", "tool_search", "bad name", "a__t1_2"]).into(),
        _ => format!("{}t{}", pick(random, &["", "a.", "b.", "c.", "a__"]), random.u8(..8)),
    }
}

fn any_tool(random: &mut Rng, name: &str, listed_in: u32) -> Arc<dyn ToolExecutor> {
    let exposure = match random.u32(..listed_in) {
        0 => pick(random, &[ToolExposure::Direct, ToolExposure::Direct, ToolExposure::DirectModelOnly]),
        1 if random.bool() => ToolExposure::Hidden,
        _ => ToolExposure::Deferred,
    };
    let summary = pick(random, &["", "Some things.", "Other things."]);
    Arc::new(saying(name, &words(random)).with_exposure(exposure).with_namespace_description(summary))
}

fn any_tools(random: &mut Rng, most: usize) -> Tools {
    let tool = |random: &mut Rng| {
        let name = name(random);
        any_tool(random, &name, 3)
    };
    (0..random.usize(..=most)).map(|_| tool(random)).collect()
}

fn any_rules(random: &mut Rng) -> ToolRules {
    (0..random.u8(..4)).fold(ToolRules::new(), |rules, _| {
        let tools = if random.bool() { name(random) } else { pick(random, &["a.*", "b.*", "many.*"]).into() };
        match random.u8(..4) {
            0 => rules.remove(tools),
            1 => rules.defer(tools),
            2 => rules.require_approval(tools, words(random)),
            _ => rules.move_to_namespace(tools, pick(random, &["a", "c", "no good"]), words(random)),
        }
    })
}

fn any_settings(random: &mut Rng) -> StepSettings {
    settings_with(|settings| {
        settings.provider.max_tools = pick(random, &[None, Some(8), Some(16)]);
        settings.model.tool_mode =
            Some(pick(random, &[ToolMode::Direct, ToolMode::CodeMode, ToolMode::CodeModeOnly]));
        if random.u8(..6) == 0 {
            let allowed = (0..20).map(|_| name(random)).chain(["exec".into(), "tool_search".into()]);
            settings.role = Role::new("narrow").only(allowed);
        }
    })
}

/// What it does to each tool depends on all the others, and so on the thread's own.
fn meddle(catalog: &mut Catalog) {
    let count = catalog.tools().count();
    for (place, tool) in catalog.tools_mut().enumerate().filter(|(place, _)| *place < 40) {
        match (place + count) % 16 {
            0 => tool.set_description(format!("send {}", count % 3)),
            1 => tool.set_timeout(Duration::from_secs(count as u64)),
            2 => tool.set_output_limit(TruncationPolicy::Tokens(count)),
            3 => tool.expose(ToolExposure::Hidden, "meddled"),
            4 => tool.expose(ToolExposure::Direct, "meddled"),
            5 => tool.unlist("meddled"),
            6 => tool.require_approval("meddled"),
            _ => {}
        }
    }
}

/// All that a host, a model or a script can learn of a plan.
async fn observe(router: &ToolRouter, query: &str) -> String {
    let mut seen = router.model_visible_specs().json().get().to_owned();
    for tool in router.plan().tools() {
        assert!(std::ptr::eq(router.plan().get(tool.name()).unwrap(), tool));
        let names = (tool.declared_name(), tool.search_info(), tool.spec().description());
        let limits = (tool.approval_reason(), tool.timeout(), tool.output_limit(), tool.concurrency());
        write!(seen, "\n{tool:?} {names:?} {limits:?} {} {}", tool.is_findable(), tool.estimated_tokens())
            .unwrap();
    }
    let lists = [omitted(router), diagnostics(router)].concat();
    write!(seen, "\n{}\n{:?}", lists.join("\n"), router.plan().inventories()).unwrap();
    if router
        .plan()
        .get("tool_search")
        .is_some_and(|tool| tool.approval_reason().is_none() && tool.source() == "Search")
    {
        let hits = found(router, query).await;
        let finder = Finder::new(&Lexical::new(), searchable(router));
        let whole: HashSet<_> = finder.find(query, None).iter().map(|hit| hit.name().to_string()).collect();
        // The output groups its hits by namespace, which hides their ranks.
        assert_eq!(hits.iter().cloned().collect::<HashSet<_>>(), whole, "{query}");
        write!(seen, "\n{hits:?}").unwrap();
    }
    if router
        .plan()
        .get("exec")
        .is_some_and(|tool| tool.approval_reason().is_none() && tool.source() == "CodeMode")
    {
        let source = format!(
            "const names = ALL_TOOLS.map(tool => tool.name).filter(name => !name.startsWith('many'));
            const hits = await searchTools('{query}');
            text(`§${{names}} ${{names.map(describeTool).join('').length}} ${{hits.map(hit => hit.name)}}§`)"
        );
        write!(seen, "\n{}", script(router, &source).await).unwrap();
    }
    seen
}

fn searchable(router: &ToolRouter) -> Vec<Document> {
    router.plan().tools().filter(|tool| tool.is_findable()).filter_map(Document::of).collect()
}

#[tokio::test]
async fn a_thread_among_others_gets_the_plan_that_it_would_get_alone() {
    for seed in 0..16 {
        let random = &mut Rng::with_seed(seed);
        let mut shared = any_tools(random, 30);
        // Enough for a second block.
        let more = if seed == 0 { 1100 } else { 0 };
        shared.extend((0..more).map(|number| any_tool(random, &format!("many.t{number}"), 200)));
        let (rules, meddles) = (any_rules(random), [random.bool(), random.u8(..4) == 0]);
        let planner = || {
            let mut host =
                host(&shared, &Counter::default(), Search::new().ranker(Checked)).policy(rules.clone());
            if meddles[0] {
                host = host.policy(policy_fn(|_, catalog| meddle(catalog)));
            }
            if meddles[1] {
                host = host.extension(surface("Meddler", Placement::Append, |_, catalog, _| meddle(catalog)));
            }
            host.build()
        };
        let (root, settings, mut alive) =
            (planner(), [any_settings(random), any_settings(random)], Vec::new());
        for number in 0..if more == 0 { 10 } else { 3 } {
            let mut thread = root.thread().data(Own([any_tools(random, 1), any_tools(random, 3)]));
            if random.u8(..4) == 0 {
                thread = thread.data(Guards(any_rules(random)));
            }
            let (thread, settings) = (thread.build(), &settings[random.usize(..2)]);
            let query = if random.bool() { words(random) } else { name(random) };
            let among = plan_in(&root.clone(), &thread, settings.clone()).await;
            let alone = planner();
            let twin = alone.thread().data(Own(thread.data().get::<Own>().unwrap().0.clone())).build();
            thread.data().get::<Guards>().inspect(|guards| _ = twin.data().insert(Guards(guards.0.clone())));
            let expected = observe(&plan_in(&alone, &twin, settings.clone()).await, &query).await;
            assert_eq!(observe(&among, &query).await, expected, "seed {seed}, thread {number}");
            if random.bool() {
                alive.push((among, query, expected));
            }
        }
        for (router, query, expected) in alive {
            assert_eq!(
                observe(&router, &query).await,
                expected,
                "seed {seed}: a later plan changed an earlier one"
            );
        }
    }
}

/// Ranks as [`Lexical`] does, and records the size of each part that is new to it.
#[derive(Clone, Default)]
struct Recording(Arc<Mutex<Vec<usize>>>);

impl Ranker for Recording {
    fn index(&self, _documents: Arc<[Document]>) -> Box<dyn Index> {
        unreachable!("a search gives parts")
    }

    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        parts
            .iter()
            .for_each(|part| _ = part.derived(|documents| self.0.lock().unwrap().push(documents.len())));
        Lexical::new().index_parts(parts)
    }
}

/// 2,200 deferred tools in 11 namespaces, and 8 that are listed.
fn catalog() -> Tools {
    let deferred = (0..2200).map(|number| tool(&format!("s{}.t{number}", number / 200)).deferred());
    deferred
        .chain((0..8).map(|number| tool(&format!("listed{number}"))))
        .map(|tool| Arc::new(tool) as _)
        .collect()
}

async fn thread_with(root: &Planner, own: impl ToolExecutor, settings: StepSettings) -> ToolRouter {
    plan_in(&root.clone(), &root.thread().data(Own([vec![], vec![Arc::new(own)]])).build(), settings).await
}

/// The names of the tools that `router` does not hold in the very place where `other` does.
fn unshared(router: &ToolRouter, other: &ToolRouter) -> Vec<String> {
    let theirs: HashSet<_> = other.plan().tools().map(std::ptr::from_ref).collect();
    let own = router.plan().tools().filter(|tool| !theirs.contains(&std::ptr::from_ref(*tool)));
    own.map(|tool| tool.name().to_string()).collect()
}

#[tokio::test]
async fn a_thread_holds_and_indexes_only_its_own_tools_under_rules_code_mode_and_a_cap() {
    let (asked, ranker) = (Counter::default(), Recording::default());
    let rules = ToolRules::new()
        .move_to_namespace("s1.*", "moved", "Moved here.")
        .require_approval("s2.*", "it writes")
        .remove("s3.*");
    let root = host(&catalog(), &asked, Search::new().ranker(ranker.clone())).policy(rules).build();
    let settings = settings_with(|settings| {
        (settings.provider.max_tools, settings.model.tool_mode) = (Some(12), Some(ToolMode::CodeMode));
    });
    let first = thread_with(&root, tool("first").deferred(), settings.clone()).await;
    assert!(diagnostics(&first)[0].ends_with("3 of them are left to search"), "{:?}", diagnostics(&first));
    assert_eq!(found(&first, "first").await, ["first"]);
    assert_eq!(std::mem::take(&mut *ranker.0.lock().unwrap()), [824, 1024, 155, 1]);

    for number in 0..20 {
        let name = format!("own{number}");
        let router = thread_with(&root, saying(&name, "Knits socks.").deferred(), settings.clone()).await;
        assert_eq!(unshared(&router, &first), ["exec", "wait", &name, "tool_search", "web_search"]);
        assert_eq!(found(&router, "knit").await, [&*name]);
        assert_eq!(found(&router, "first s1.t200").await[0], "moved.t200");
        assert_eq!(script(&router, &format!("text(`§${{await tools.{name}()}}§`)")).await, "Knits socks.");
        assert_eq!(std::mem::take(&mut *ranker.0.lock().unwrap()), [1]);
        assert!(std::ptr::eq(router.plan().omitted()[0].reason(), first.plan().omitted()[0].reason()));
        assert!(std::ptr::eq(router.diagnostics().next().unwrap(), first.diagnostics().next().unwrap()));
    }
    assert_eq!(asked.get(), 1);
}

#[tokio::test]
async fn a_threads_own_rule_costs_one_block_and_asks_no_shared_source_again() {
    let (asked, ranker) = (Counter::default(), Recording::default());
    let root = host(&catalog(), &asked, Search::new().ranker(ranker.clone())).build();
    let guarded = async |name| {
        let thread = root.thread().data(Guards(ToolRules::new().require_approval(name, "it writes"))).build();
        let router = plan_in(&root.clone(), &thread, settings()).await;
        assert_eq!(found(&router, name).await[0], name);
        router
    };
    let (first, second) = (guarded("s10.t2100").await, guarded("s10.t2101").await);
    let own = unshared(&second, &first);
    assert_eq!((&*own[0], own.len()), ("s10.t2048", 160 + 2));
    assert_eq!((asked.get(), ranker.0.lock().unwrap().len()), (1, 3));
}

#[tokio::test]
async fn many_threads_of_one_role_leave_anothers_tools_at_hand_and_equal_tools_serve_both() {
    let asked = Counter::default();
    let root = host(&catalog(), &asked, Search::new()).build();
    let child = settings_with(|settings| settings.role = Role::default().with_depth(1));
    let first = thread_with(&root, tool("first"), child.clone()).await;
    for number in 0..30 {
        let name = format!("own{number}");
        let router = thread_with(&root, tool(&name), settings()).await;
        assert_eq!(unshared(&router, &first), [&name, "tool_search", "web_search"]);
    }
    thread_with(&root, tool("last"), child).await;
    assert_eq!(asked.get(), 2);
}

#[tokio::test]
async fn a_policy_may_change_one_tool_without_end() {
    let restless = policy_fn(|_, catalog| {
        let tool = catalog.get_mut("f").unwrap();
        (1..=100_000).for_each(|seconds| tool.set_timeout(Duration::from_secs(seconds)));
    });
    let router = plan(&Planner::builder().tool(tool("f")).policy(restless).build()).await;
    assert_eq!(router.plan().get("f").unwrap().timeout(), Some(Duration::from_secs(100_000)));
}

#[tokio::test]
async fn a_script_name_that_a_threads_tool_wants_too_is_numbered_in_that_thread_only() {
    let root =
        host(&vec![Arc::new(saying("a.t", "shared")) as _], &Counter::default(), Search::new()).build();
    let settings = settings_with(|settings| settings.model.tool_mode = Some(ToolMode::CodeModeOnly));
    let source = "const pairs = ALL_TOOLS.map(async ({name}) => `${name} ${await tools[name]()}`);
        text(`§${await Promise.all(pairs)}§`)";
    let own = Own([vec![Arc::new(saying("a__t", "early"))], vec![Arc::new(saying("a__t_2", "late"))]]);
    let rival = plan_in(&root.clone(), &root.thread().data(own).build(), settings.clone()).await;
    assert_eq!(script(&rival, source).await, "a__t early,a__t_3 shared,a__t_2 late");
    assert_eq!(script(&plan_with(&root.clone(), settings).await, source).await, "a__t shared");
}

/// Ranks as [`Lexical`] does, and checks each score against that of one index of all the parts.
struct Checked;

struct Both([Box<dyn Index>; 2]);

impl Ranker for Checked {
    fn index(&self, documents: Arc<[Document]>) -> Box<dyn Index> {
        Lexical::new().index(documents)
    }

    fn index_parts(&self, parts: &[Part]) -> Box<dyn Index> {
        let all = parts.iter().flat_map(|part| part.documents().iter().cloned()).collect();
        Box::new(Both([Lexical::new().index_parts(parts), self.index(all)]))
    }
}

impl Index for Both {
    fn scores(&self, query: &str) -> Vec<f32> {
        let [joined, whole] = self.0.each_ref().map(|index| index.scores(query));
        assert_eq!(joined, whole);
        joined
    }
}
