//! A step is a snapshot, through which contributors reach the state of their session and thread.

use std::sync::Arc;

use tokio::sync::Barrier;
use toolyard_core::Planner;
use toolyard_extension_api::*;

use super::support::*;

struct Word(&'static str);

impl toolyard_extension_api::Capability for Word {}

#[tokio::test]
async fn a_late_call_runs_against_the_step_that_advertised_it() {
    let steps = Counter::default();
    let changing = source("changing", move |_, tools| {
        let number = steps.bump();
        tools.add(tool(&format!("only_in_{number}")));
        tools.add(tool_fn("whoami", "Same.", move |_: NoArguments, call| async move {
            Ok(format!("{number} {}", call.step().model().name))
        }));
    });
    let planner = Planner::builder().extension(changing).build();
    let thread = planner.thread().build();
    let first = plan_in(&planner, &thread, settings()).await;
    let second =
        plan_in(&planner, &thread, settings_with(|settings| settings.model.name = "next".into())).await;
    assert_eq!([visible(&first), visible(&second)], [["only_in_0", "whoami"], ["only_in_1", "whoami"]]);
    assert_eq!([call(&first, "whoami").await, call(&second, "whoami").await], ["0 model", "1 next"]);
    assert_eq!(call(&first, "only_in_0").await, "ran");
    assert_absent(&first, "only_in_1").await;
    assert_absent(&second, "only_in_0").await;
    assert!(
        first.prompt(History::new()).tools.is_same(first.model_visible_specs()),
        "a retry sends the same list"
    );
}

struct Greeting(String);

/// Brings thread-start state, a contributor, a tool and a capability in one line.
struct Greeter;

#[async_trait]
impl Observer for Greeter {
    async fn thread_started(&self, thread: &ThreadContext) -> Result<(), ToolError> {
        let number = thread.session_data().get_or_default::<Counter>().bump();
        thread.data().insert(Greeting(format!("thread {number}")));
        Ok(())
    }
}

impl Extension for Greeter {
    fn install(self, extensions: &mut Extensions) {
        let greet = source("greeter", |step, tools| {
            let greeting = step.thread().data().get::<Greeting>().unwrap();
            let threads = step.thread().session_data().get::<Counter>().unwrap().get();
            let lent = step.capability::<Word>().unwrap().0;
            tools.add(saying("greet", &format!("{lent}, {} of {threads}", greeting.0)));
        });
        extensions
            .observer(self)
            .contributor(greet)
            .capability::<Word>(Word("hello").into())
            .tool(tool("fixed"));
    }
}

#[tokio::test]
async fn a_contributor_reaches_session_data_and_the_state_that_its_thread_started_with() {
    let planner = Planner::builder().extension(Greeter).build();
    let (one, two) =
        (planner.thread().build(), planner.thread().capability::<Word>(Word("hi").into()).build());
    for (thread, expected) in
        [(&one, "hello, thread 0 of 1"), (&two, "hi, thread 1 of 2"), (&one, "hello, thread 0 of 2")]
    {
        let router = plan_in(&planner, thread, settings()).await;
        assert_eq!(call(&router, "greet").await, expected);
        assert_eq!(router.plan().get("fixed").unwrap().source(), "Greeter");
    }
}

/// Has its tool only after it has met the others at the barrier.
struct Slow(&'static str, Arc<Barrier>, Counter);

#[async_trait]
impl ToolContributor for Slow {
    async fn prepare(&self, _step: &StepContext) -> Result<(), ToolError> {
        self.1.wait().await;
        self.2.bump();
        Ok(())
    }

    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        tools.add_if(self.2.get() > 0, tool(self.0), "not ready");
    }

    fn name(&self) -> &str {
        self.0
    }
}

#[tokio::test(start_paused = true)]
async fn contributors_prepare_side_by_side_before_any_is_asked() {
    let barrier = Arc::new(Barrier::new(2));
    let slow = |name| Slow(name, Arc::clone(&barrier), Counter::default());
    let planner = Planner::builder().extension(slow("b")).extension(slow("a")).build();
    let router = tokio::time::timeout(std::time::Duration::from_secs(1), plan(&planner)).await.unwrap();
    assert_eq!(visible(&router), ["a", "b"]);
}
