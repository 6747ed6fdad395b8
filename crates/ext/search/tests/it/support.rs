use std::sync::{Arc, Mutex};

use toolyard_extension_api::serde_json::{self, Value};
use toolyard_extension_api::*;
use toolyard_testkit::Probe;

/// Deferred tools, by name and description, that a test can change between steps. Each answers with its name.
#[derive(Clone)]
pub(crate) struct Shelf(pub(crate) Arc<Mutex<Vec<(String, String)>>>);

impl Shelf {
    pub(crate) fn of<N: Into<String>>(names: impl IntoIterator<Item = N>, description: &str) -> Self {
        Self(Arc::new(Mutex::new(names.into_iter().map(|name| (name.into(), description.into())).collect())))
    }

    pub(crate) fn remove(&self, name: &str) {
        self.0.lock().unwrap().retain(|(other, _)| other != name);
    }
}

impl ToolContributor for Shelf {
    fn contribute(&self, _step: &StepContext, tools: &mut Contribution) {
        for (name, description) in self.0.lock().unwrap().iter() {
            let run =
                |_: NoArguments, call: ToolInvocation| async move { Ok(format!("ran {}", call.tool())) };
            let tool = tool_fn(name.as_str(), description.as_str(), run);
            tools.add(tool.with_namespace_description("Things\nof one kind.").deferred());
        }
    }
}

pub(crate) async fn found(probe: &Probe, arguments: Value) -> Vec<String> {
    let specs: Vec<ToolSpec> =
        serde_json::from_str(&probe.call("tool_search", arguments).await.text()).unwrap();
    specs.iter().flat_map(ToolSpec::tool_names).map(|name| name.to_string()).collect()
}
