//! A plan as a client sees it: flat names, a list, and the way to the tools that a search finds.

use std::collections::HashMap;

use toolyard_core::{PlannedTools, ToolRouter};
use toolyard_extension_api::{
    FunctionSpec, Json, JsonRef, PayloadKind, PlannedTool, Schema, ToolExposure, ToolSearchSpec, ToolSpec,
    json,
};
use toolyard_lowering::FlatNames;

pub(crate) const CALL_TOOL: &str = "call_tool";
const CALL_TOOL_PURPOSE: &str = "Call a tool that `tool_search` has found. Give its `name` exactly, and `arguments` \
    that fit its `inputSchema`.";
const SEARCH_ADVICE: &str =
    "\n\nEach hit has a `name` and an `inputSchema`. To use one, pass its name to `call_tool`.";
const PAGE_BYTES: usize = 4 * 1024 * 1024;
const HEADER_MARK: &str = "\"x-mcp-header\"";

pub(crate) struct Listing {
    plan: PlannedTools,
    names: FlatNames,
    /// Each is an array of tools.
    pages: Vec<Json>,
    has_call_tool: bool,
    /// The schemas of the listed tools whose arguments HTTP repeats in headers.
    with_headers: HashMap<String, Json>,
}

impl Listing {
    pub(crate) fn new(router: &ToolRouter) -> Self {
        let plan = router.plan().clone();
        let has_search = plan.get(ToolSearchSpec::NAME).is_some_and(PlannedTool::is_visible);
        // Only what has a name can be called, so hidden tools and those left to scripts get none.
        let is_served = |tool: &&PlannedTool| {
            tool.is_visible() || (has_search && tool.exposure() == ToolExposure::Deferred)
        };
        let names = FlatNames::new(plan.tools().filter(is_served).map(PlannedTool::spec));
        let has_call_tool = has_search && names.tool(CALL_TOOL).is_none();
        let mut listing =
            Self { plan, names, pages: Vec::new(), has_call_tool, with_headers: HashMap::new() };

        let mut entries: Vec<_> =
            router.model_visible_specs().iter().flat_map(|spec| listing.entries(router, spec)).collect();
        entries.extend(has_call_tool.then(call_tool));
        let (mut page, mut bytes) = (Vec::new(), 0);
        for entry in entries {
            if entry.text().contains(HEADER_MARK) {
                let name = entry.at("name").as_str().unwrap_or_default().into_owned();
                listing.with_headers.insert(name, entry.at("inputSchema").into());
            }
            if bytes >= PAGE_BYTES {
                listing.pages.push(Json::array(page.drain(..)));
                bytes = 0;
            }
            bytes += entry.text().len();
            page.push(entry);
        }
        listing.pages.push(Json::array(page));
        listing
    }

    pub(crate) fn is_of(&self, router: &ToolRouter) -> bool {
        self.plan.is_same(router.plan())
    }

    pub(crate) fn reads_as(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.pages == other.pages
    }

    /// A page's tools, and whether another follows.
    pub(crate) fn page(&self, number: usize) -> Option<(&Json, bool)> {
        self.pages.get(number).map(|page| (page, number + 1 < self.pages.len()))
    }

    pub(crate) fn has_call_tool(&self) -> bool {
        self.has_call_tool
    }

    pub(crate) fn schema_with_headers(&self, name: &str) -> Option<&Json> {
        self.with_headers.get(name)
    }

    /// The tool that a client may call by this name.
    pub(crate) fn tool(&self, flat: &str) -> Option<(&PlannedTool, PayloadKind)> {
        let (name, kind) = self.names.tool(flat)?;
        Some((self.plan.get(name)?, *kind))
    }

    /// The specs that a search has found, as entries of a list.
    pub(crate) fn hits(&self, router: &ToolRouter, found: &[Json]) -> Json {
        let specs = found.iter().filter_map(|spec| ToolSpec::from_json(spec.view()).ok());
        Json::array(specs.flat_map(|spec| self.entries(router, &spec)).map(|hit| hit.without("outputSchema")))
    }

    fn entries(&self, router: &ToolRouter, spec: &ToolSpec) -> Vec<Json> {
        let entry = |mut function: FunctionSpec| {
            let (tool, kind) = self.tool(&function.name)?;
            if kind == PayloadKind::ToolSearch && self.has_call_tool {
                function.description += SEARCH_ADVICE;
            }
            let mut fields = vec![
                ("name", function.name.into()),
                ("description", function.description.into()),
                ("inputSchema", with_type(function.parameters.json())),
            ];
            fields.extend(output_schema(tool).map(|schema| ("outputSchema", schema.into())));
            let given = tool.spec().functions().first().and_then(|function| function.mcp_fields.as_ref());
            let given = |name| Some((name, given?.view().get(name)?.into()));
            let derived = || {
                router
                    .is_read_only(tool.name())
                    .then(|| ("annotations", json!({"readOnlyHint": true}).into()))
            };
            fields.extend(given("title").into_iter().chain(given("annotations").or_else(derived)));
            Some(Json::object(fields))
        };
        self.names.functions(spec).into_iter().filter_map(entry).collect()
    }
}

/// Before 2026-07-28, only an object can be a structured result.
pub(crate) fn output_schema(tool: &PlannedTool) -> Option<JsonRef<'_>> {
    let function = tool.spec().functions().first()?;
    let schema = match &function.mcp_fields {
        Some(fields) => fields.view().get("outputSchema"),
        // A script gets an image as a `data:` URL. A client has the image, and would show its model the URL as text.
        None => {
            let schema = function.output_schema.as_ref().map(Schema::json).map(Json::view);
            schema.filter(|schema| !schema.at("properties").at("image_url").text().contains("`data:`"))
        }
    };
    schema.filter(|schema| schema.at("type") == "object")
}

/// Clients refuse a whole list for one schema that does not say this.
fn with_type(schema: &Json) -> Json {
    if schema.at("type") == "object" { schema.clone() } else { schema.with("type", "object") }
}

fn call_tool() -> Json {
    let name = json!({"type": "string", "description": "The tool's name, as the search gave it."});
    let arguments =
        json!({"type": "object", "description": "The tool's own arguments.", "additionalProperties": true});
    let schema = Json::object([
        ("type", "object".into()),
        ("properties", Json::object([("name", name), ("arguments", arguments)])),
        ("required", Json::array(["name"])),
        ("additionalProperties", false.into()),
    ]);
    Json::object([("name", CALL_TOOL), ("description", CALL_TOOL_PURPOSE)]).with("inputSchema", schema)
}
