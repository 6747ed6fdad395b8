//! The three tools that speak the resource protocol, for all servers.

use std::sync::Arc;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use toolyard_extension_api::{
    ContentItem, JsonSchema, ToolError, ToolExecutor, ToolInvocation, ToolOutput, preview, schemars, tool_fn,
};

use super::{Peer, ResourceRequest, results};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// One server's name. Leave it out for the first page of each.
    server: Option<String>,
    /// That server's `nextCursor` from the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// The server, as a listing names it.
    server: String,
    /// A listed URI, or a template that you have filled in.
    uri: String,
}

/// One of the two listings: its method, the key of its entries, and its request.
type Kind = (&'static str, &'static str, fn(Option<String>) -> ResourceRequest);

const RESOURCES: Kind = ("resources/list", "resources", |cursor| ResourceRequest::List { cursor });
const TEMPLATES: Kind =
    ("resources/templates/list", "resourceTemplates", |cursor| ResourceRequest::Templates { cursor });

struct Servers(Vec<(String, Arc<dyn Peer>)>);

pub(crate) fn resource_tools(peers: Vec<(String, Arc<dyn Peer>)>) -> [Arc<dyn ToolExecutor>; 3] {
    let servers = Arc::new(Servers(peers));
    let lister = |name: &str, description: &str, kind: Kind| {
        let servers = Arc::clone(&servers);
        tool_fn(name, description, move |args, call| Arc::clone(&servers).list(kind, args, call))
    };
    let resources = "List the documents and data that MCP servers share. This does not list their tools.";
    let templates = "List the URI patterns of MCP resources that take parameters.";
    let resources = lister("list_mcp_resources", resources, RESOURCES);
    let templates = lister("list_mcp_resource_templates", templates, TEMPLATES);
    let read = tool_fn("read_mcp_resource", "Read one resource of an MCP server.", move |args, call| {
        Arc::clone(&servers).read(args, call)
    });
    // The protocol says that these only read, unlike a hint on a tool.
    [resources, templates, read]
        .map(|tool| Arc::new(tool.parallel().read_only().with_external_context()) as _)
}

impl Servers {
    fn named(&self, method: &str, name: &str) -> Result<&dyn Peer, ToolError> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, peer)| &**peer).ok_or_else(|| {
            let known =
                preview(&self.0.iter().map(|(known, _)| known.as_str()).collect::<Vec<_>>().join(", "));
            ToolError::respond(format!(
                "{method} failed: unknown MCP server '{}'. The servers are: {known}",
                preview(name)
            ))
        })
    }

    async fn list(
        self: Arc<Self>,
        kind: Kind,
        args: List,
        call: ToolInvocation,
    ) -> Result<ToolOutput, ToolError> {
        let (method, key, request) = kind;
        if let Some(server) = args.server.filter(|server| !server.is_empty()) {
            let page = self.named(method, &server)?.request(&call, request(args.cursor)).await;
            let page = page.map_err(|cause| failure(&call, method, &cause))?;
            let mut listing = json!({"server": server, key: entries(&server, &page[key])});
            if page["nextCursor"].is_string() {
                listing["nextCursor"] = page["nextCursor"].clone();
            }
            return Ok(ToolOutput::json(listing));
        }
        if args.cursor.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ToolError::respond("cursor can only be used when a server is specified"));
        }
        let pages = join_all(self.0.iter().map(|(_, peer)| peer.request(&call, request(None)))).await;
        let (mut listing, mut all) = (json!({}), Vec::new());
        for ((server, _), page) in self.0.iter().zip(pages) {
            match page {
                Ok(page) => {
                    all.extend(entries(server, &page[key]));
                    if page["nextCursor"].is_string() {
                        listing["nextCursors"][server] = page["nextCursor"].clone();
                    }
                }
                Err(cause) => listing["errors"][server] = cause.into(),
            }
        }
        listing[key] = all.into();
        Ok(ToolOutput::json(listing))
    }

    async fn read(self: Arc<Self>, args: Read, call: ToolInvocation) -> Result<ToolOutput, ToolError> {
        let request = ResourceRequest::Read { uri: args.uri.clone() };
        let result = self.named("resources/read", &args.server)?.request(&call, request).await;
        let result = result.map_err(|cause| failure(&call, "resources/read", &cause))?;
        let whole = json!({"server": args.server, "uri": args.uri, "contents": result["contents"]});
        // Base64 tells a model nothing, so it gets each blob as an image or as a note.
        let (mut shown, mut blobs) = (whole.clone(), Vec::new());
        for content in shown["contents"].as_array_mut().into_iter().flatten() {
            if let Some(blob) = content.as_object_mut().and_then(|content| content.remove("blob")) {
                blobs.push(results::binary(&blob, &content["mimeType"]));
            }
        }
        blobs.insert(0, ContentItem::text(shown.to_string()));
        Ok(ToolOutput::content(blobs).with_value(whole))
    }
}

/// `cause` may quote the server, and an error has no output to carry the mark.
fn failure(call: &ToolInvocation, method: &str, cause: &str) -> ToolError {
    call.thread().mark_outside_content();
    ToolError::respond(format!("{method} failed: {cause}"))
}

fn entries(server: &str, listed: &Value) -> Vec<Value> {
    let objects = listed.as_array().into_iter().flatten().filter(|entry| entry.is_object());
    let with_server = |entry: &Value| {
        let mut entry = entry.clone();
        entry["server"] = server.into();
        entry
    };
    objects.map(with_server).collect()
}
