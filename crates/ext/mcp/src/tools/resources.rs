//! The three tools that speak the resource protocol, for all servers.

use std::sync::Arc;

use futures::future::join_all;
use serde::Deserialize;
use toolyard_extension_api::{
    ContentItem, Json, JsonKind, JsonRef, JsonSchema, ToolError, ToolExecutor, ToolInvocation, ToolOutput,
    preview, schemars, tool_fn,
};

use super::peer::{Peer, ResourceRequest};
use super::results::{Parts, binary};
use crate::json::{off_worker, pick};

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
            return Ok(off_worker(page.text().len(), move || one_page(&server, key, &page)).await);
        }
        if args.cursor.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ToolError::respond("cursor can only be used when a server is specified"));
        }
        let pages = join_all(self.0.iter().map(|(_, peer)| peer.request(&call, request(None)))).await;
        let size = pages.iter().flatten().map(|page| page.text().len()).sum();
        let pages: Vec<_> = self.0.iter().map(|(server, _)| server.clone()).zip(pages).collect();
        Ok(off_worker(size, move || first_pages(key, &pages)).await)
    }

    async fn read(self: Arc<Self>, args: Read, call: ToolInvocation) -> Result<ToolOutput, ToolError> {
        let request = ResourceRequest::Read { uri: args.uri.clone() };
        let result = self.named("resources/read", &args.server)?.request(&call, request).await;
        let result = result.map_err(|cause| failure(&call, "resources/read", &cause))?;
        Ok(off_worker(result.text().len(), move || contents(&args, &result)).await)
    }
}

/// `cause` may quote the server, and an error has no output to carry the mark.
fn failure(call: &ToolInvocation, method: &str, cause: &str) -> ToolError {
    call.thread().mark_outside_content();
    ToolError::respond(format!("{method} failed: {cause}"))
}

fn one_page(server: &str, key: &str, page: &Json) -> ToolOutput {
    let fields = [("server", server.into()), (key, Json::array(entries(server, page.at(key))))];
    ToolOutput::json(Json::object(fields.into_iter().chain(cursor(page).map(|next| ("nextCursor", next)))))
}

fn first_pages(key: &str, pages: &[(String, Result<Json, String>)]) -> ToolOutput {
    let listed = pages.iter().filter_map(|(server, page)| Some((server, page.as_ref().ok()?)));
    let all = Json::array(listed.clone().flat_map(|(server, page)| entries(server, page.at(key))));
    let cursors = Json::object(listed.filter_map(|(server, page)| Some((server, cursor(page)?))));
    let errors =
        Json::object(pages.iter().filter_map(|(server, page)| Some((server, page.as_ref().err()?.as_str()))));
    let notes = [("nextCursors", cursors), ("errors", errors)];
    let notes = notes.into_iter().filter(|(_, by_server)| has_fields(by_server.view()));
    ToolOutput::json(Json::object([(key, all)].into_iter().chain(notes)))
}

fn cursor(page: &Json) -> Option<Json> {
    Some(page.at("nextCursor")).filter(|next| next.kind() == JsonKind::String).map(Json::from)
}

fn entries(server: &str, listed: JsonRef<'_>) -> impl Iterator<Item = Json> {
    let server = Json::from(server);
    listed
        .items()
        .filter(|entry| has_fields(*entry))
        .map(move |entry| Json::from(entry).with("server", &server))
}

fn has_fields(json: JsonRef<'_>) -> bool {
    json.is_object() && json.text() != "{}"
}

fn contents(asked: &Read, result: &Json) -> ToolOutput {
    let with = |contents| {
        Json::object([
            ("server", Json::from(&*asked.server)),
            ("uri", Json::from(&*asked.uri)),
            ("contents", contents),
        ])
    };
    // Base64 tells a model nothing, so it gets each blob as an image or as a note.
    let (contents, mut blobs) = (result.at("contents"), Parts::default());
    let without_blob = |content| match pick(content, ["blob", "mimeType"]) {
        [blob, _] if blob.is_null() => Json::from(content),
        [blob, declared] => {
            blobs.push(binary(blob, declared));
            Json::from(content).without("blob")
        }
    };
    let shown =
        if contents.is_array() { Json::array(contents.items().map(without_blob)) } else { contents.into() };
    let mut parts = blobs.finish();
    parts.insert(0, ContentItem::text(with(shown).text()));
    ToolOutput::content(parts).with_value(with(contents.into()))
}
