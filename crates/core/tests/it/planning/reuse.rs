//! An unchanged step does no work for each tool, and a changed one is never served a stale plan.

use std::sync::Arc;

use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::support::*;
use super::toys::surface;

struct Lent;

impl toolyard_extension_api::Capability for Lent {}

/// Counts how often it is asked for its spec.
struct Counted(String, Counter);

#[async_trait]
impl ToolExecutor for Counted {
    fn spec(&self) -> ToolSpec {
        self.1.bump();
        ToolSpec::function(self.0.as_str(), "Counted.", Schema::no_parameters())
    }

    async fn handle(&self, _call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        Ok(ToolOutput::text("ran"))
    }
}

fn many(work: &Counter) -> Source {
    let work = work.clone();
    source("many", move |_, tools| {
        (0..100).for_each(|n| _ = tools.add(Counted(format!("n.t{n}"), work.clone())))
    })
    .revised(|_| Revision::FIXED)
}

#[tokio::test]
async fn an_unchanged_step_touches_no_tool_even_beside_a_source_without_a_revision() {
    let (work, asked) = (Counter::default(), Counter::default());
    let (in_policy, in_surface, in_source) = (work.clone(), work.clone(), asked.clone());
    let planner = Planner::builder()
        .extension(many(&work))
        .tool(Counted("fixed".into(), work.clone()))
        .policy(policy_fn(move |_, _| _ = in_policy.bump()))
        .extension(surface("s", Placement::Append, move |_, _, _| _ = in_surface.bump()))
        .extension(source("unrevised", move |_, tools| {
            let number = in_source.bump();
            tools.add(tool_fn("fresh", "Same.", move |_: NoArguments, _call| async move { Ok(number) }));
        }))
        .build();
    let first = plan(&planner).await;
    let first_work = work.get();
    assert!(first_work > 100);
    // The clone stands for another thread.
    for (number, planner) in [(1, &planner), (2, &planner.clone())] {
        let next = plan(planner).await;
        assert_eq!((work.get(), asked.get()), (first_work, number + 1));
        assert!(next.plan().is_same(first.plan()));
        assert!(std::ptr::eq(next.model_visible_specs().json(), first.model_visible_specs().json()));
        assert_eq!(
            call(&next, "fresh").await,
            number.to_string(),
            "a reused plan runs this step's executors"
        );
    }
}

#[tokio::test]
async fn a_new_revision_shows_in_the_next_step_and_costs_only_its_own_source() {
    let (work, version) = (Counter::default(), Counter::default());
    let (in_offer, in_revision) = (version.clone(), version.clone());
    let server = source("server", move |_, tools| _ = tools.add(tool(&format!("v{}", in_offer.get()))));
    let server = server.revised(move |_| Revision::shared(in_revision.get()));
    let planner = Planner::builder().extension(many(&work)).extension(server).build();
    assert_eq!(call(&plan(&planner).await, "v0").await, "ran");
    let first_work = work.get();
    version.bump();
    let router = plan(&planner).await;
    assert_eq!(work.get(), first_work);
    assert_eq!(call(&router, "v1").await, "ran");
    assert_absent(&router, "v0").await;
}

#[tokio::test]
async fn any_change_of_settings_or_capabilities_asks_the_sources_again() {
    let changes: [fn(&mut StepSettings); 6] = [
        |settings| settings.model.supports_search_tool = false,
        |settings| settings.provider.tool_shapes = ToolShapes::Lowered,
        |settings| settings.features.set("new", true),
        |settings| settings.role = Role::default().with_depth(1),
        |settings| settings.collaboration_mode = CollaborationMode::Plan,
        |settings| settings.environments.push(EnvironmentInfo::new("remote")),
    ];
    let work = Counter::default();
    let planner = Planner::builder().extension(many(&work)).build();
    plan(&planner).await;
    let once = work.get();
    for (index, change) in changes.into_iter().enumerate() {
        plan_with(&planner, settings_with(change)).await;
        assert_eq!(work.get(), once * (index + 2), "change {index}");
    }
    plan_in(&planner, &planner.thread().capability::<Lent>(Lent.into()).build(), settings()).await;
    assert_eq!(work.get(), once * 8);
}

#[tokio::test]
async fn a_policy_without_a_revision_runs_at_every_step_and_an_equal_list_is_kept() {
    struct ThirdTime(Counter);
    impl ExposurePolicy for ThirdTime {
        fn apply(&self, _step: &StepContext, catalog: &mut Catalog) {
            let spent = self.0.bump() == 2;
            catalog.remove("the quota is spent", |_| spent);
        }
    }
    let planner = Planner::builder().tool(tool("f")).policy(ThirdTime(Counter::default())).build();
    let (first, second) = (plan(&planner).await, plan(&planner).await);
    assert!(first.model_visible_specs().is_same(second.model_visible_specs()));
    assert_absent(&plan(&planner).await, "f").await;
}

#[tokio::test]
async fn a_threads_own_tools_serve_no_other_thread_and_end_with_it() {
    let held = Arc::new(());
    let weak = Arc::downgrade(&held);
    let own = source("own", move |step, tools| {
        let (id, held) = (step.thread().id().to_owned(), weak.upgrade());
        tools.add(tool_fn("whose", "Same.", move |_: NoArguments, _call| {
            let _held = &held;
            std::future::ready(Ok(id.clone()))
        }));
    });
    let root = Planner::builder().extension(own.revised(|step| Revision::of_thread(step, ()))).build();
    let planner = root.clone();
    for id in ["a", "b", "a"] {
        let router = plan_in(&planner, &planner.thread().id(id).build(), settings()).await;
        assert_eq!(call(&router, "whose").await, id);
    }
    assert!(Arc::strong_count(&held) > 1);
    drop(planner);
    assert_eq!(Arc::strong_count(&held), 1);
}

#[tokio::test]
async fn the_tool_json_is_the_same_bytes_in_every_process() {
    let planner = Planner::builder().tool(tool("n.b")).tool(tool("n.a")).extension(hosted_search()).build();
    let parameters = r#""parameters":{"additionalProperties":false,"properties":{},"type":"object"}"#;
    let function = |name| {
        format!(r#"{{"type":"function","name":"{name}","description":"ran",{parameters},"strict":false}}"#)
    };
    let namespace = r#"{"type":"namespace","name":"n","description":"The n tools.","tools":"#;
    let expected = format!(r#"[{namespace}[{},{}]}},{{"type":"web_search"}}]"#, function("a"), function("b"));
    assert_eq!(plan(&planner).await.model_visible_specs().json().get(), expected);
}
