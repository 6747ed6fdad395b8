use tokio::sync::watch;
use toolyard_extension_api::{NoArguments, ToolName, TypedTool, tool_fn};

/// A meeting place for calls. Its tools return only when enough calls are running at once. Clones share it.
///
/// A turn that ends has therefore proved that its calls overlapped, without a look at the time.
#[derive(Clone, Debug)]
pub struct Barrier {
    parties: usize,
    state: watch::Sender<State>,
}

#[derive(Debug, Default)]
struct State {
    arrivals: Vec<String>,
    waiting: usize,
    round: u64,
    released: bool,
}

impl Barrier {
    /// A barrier that opens each time `parties` calls are waiting at it.
    pub fn new(parties: usize) -> Self {
        Self { parties, state: watch::Sender::default() }
    }

    /// A serial tool without arguments that waits here, then answers `met`. Add `.parallel()` to let its calls meet.
    pub fn tool(&self, name: impl Into<ToolName>) -> TypedTool<String> {
        let barrier = self.clone();
        tool_fn(name, "Wait for the other calls.", move |_: NoArguments, call| {
            let barrier = barrier.clone();
            async move {
                barrier.wait(call.call_id()).await;
                Ok("met".to_owned())
            }
        })
    }

    /// Waits here under the name `who`, as its tools do under their call ids. Call this in a tool of your own.
    pub async fn wait(&self, who: &str) {
        let mut place = Place { state: &self.state, round: 0 };
        self.state.send_modify(|state| {
            place.round = state.round;
            state.arrivals.push(who.to_owned());
            state.waiting += 1;
            if state.waiting >= self.parties {
                (state.waiting, state.round) = (0, state.round + 1);
            }
        });
        let _ = self.state.subscribe().wait_for(|state| state.released || state.round > place.round).await;
    }

    /// Who has arrived so far, in order.
    pub fn arrivals(&self) -> Vec<String> {
        self.state.borrow().arrivals.clone()
    }

    /// Waits until there have been `count` arrivals in all.
    pub async fn wait_for_arrivals(&self, count: usize) {
        let _ = self.state.subscribe().wait_for(|state| state.arrivals.len() >= count).await;
    }

    /// Opens it for good, however few are waiting.
    pub fn release(&self) {
        self.state.send_modify(|state| state.released = true);
    }
}

/// A call that is cancelled gives its place up, or a later call would meet one that is no longer running.
struct Place<'a> {
    state: &'a watch::Sender<State>,
    round: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.state.send_modify(|state| state.waiting -= usize::from(state.round == self.round));
    }
}
