//! All that a script can reach outside its engine.

use std::future::ready;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use toolyard_extension_api::{ContentItem, EventKind, NestedCall, Text, ToolInvocation, ToolSearch};

use crate::cells::Mailbox;
use crate::engine::{End, Host};
use crate::store::Store;
use crate::toolbox::Toolbox;

/// A stopped script may run on for a moment on its own thread. Nothing that it does then has an effect.
const ENDED: &str = "the script has ended";

pub(crate) struct Bridge {
    /// The `exec` call, even after it has answered: nested calls run against the step that advertised it.
    call: ToolInvocation,
    cell_id: Arc<str>,
    toolbox: Arc<Toolbox>,
    mailbox: Arc<Mailbox>,
    store: Arc<Store>,
}

impl Bridge {
    pub(crate) fn new(call: &ToolInvocation, toolbox: Arc<Toolbox>, mailbox: Arc<Mailbox>) -> Self {
        let (cell_id, store) = (mailbox.id.to_string().into(), call.thread().data().get_or_default());
        Self { call: call.clone(), cell_id, toolbox, mailbox, store }
    }
}

impl Host for Bridge {
    fn owner(&self) -> &str {
        self.call.thread().id()
    }

    fn has_tool(&self, name: &str) -> bool {
        self.toolbox.get(name).is_some()
    }

    fn tools(&self) -> Vec<(String, String)> {
        let entries = self.toolbox.entries().iter();
        entries.map(|entry| (entry.name.clone(), entry.tool.spec().description().to_owned())).collect()
    }

    fn call(&self, name: &str, input: Value) -> BoxFuture<'static, Result<Value, String>> {
        if self.mailbox.is_over() {
            return Box::pin(ready(Err(ENDED.into())));
        }
        let Some(entry) = self.toolbox.get(name) else {
            return Box::pin(ready(Err(format!(
                "scripts have no tool `{name}`. Find one with `searchTools`."
            ))));
        };
        let nested = NestedCall::new(entry.tool.name(), input).with_cell_id(Arc::clone(&self.cell_id));
        let result = self.call.call_tool(nested);
        Box::pin(async {
            result.await.map(|output| output.value.to_value()).map_err(|error| error.to_string())
        })
    }

    fn search(&self, query: String, limit: Option<usize>) -> BoxFuture<'static, Result<Value, String>> {
        let (toolbox, ranker) = (Arc::clone(&self.toolbox), self.call.capability::<dyn ToolSearch>());
        Box::pin(async move { toolbox.search(ranker, &query, limit).await })
    }

    fn declaration(&self, name: &str) -> Option<String> {
        self.toolbox.get(name).map(|entry| entry.declaration())
    }

    fn store(&self, key: String, value: Option<Value>) -> Result<(), String> {
        if self.mailbox.is_over() { Err(ENDED.into()) } else { self.store.set(key, value) }
    }

    fn load(&self, key: &str) -> Option<Value> {
        self.store.get(key)
    }

    fn output(&self, part: ContentItem) {
        self.mailbox.push(part);
    }

    fn notify(&self, text: String) {
        if !self.mailbox.is_over() {
            self.mailbox.push(ContentItem::text(text.as_str()));
            self.call.emit(EventKind::Notification(Text::new(text)));
        }
    }

    fn yield_control(&self) {
        self.mailbox.hand_over();
    }

    fn finished(&self, end: End) {
        self.mailbox.finish(end);
    }
}
