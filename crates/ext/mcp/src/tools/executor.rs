use std::sync::Arc;

use tokio::time::Instant;
use toolyard_extension_api::{
    ApprovalPolicy, Assessment, Concurrency, FunctionCallError, HookInput, Json, Schema, SchemaCheck,
    SchemaError, SearchInfo, ToolExecutor, ToolExposure, ToolInvocation, ToolName, ToolOutput, ToolSpec,
    TruncationPolicy, async_trait, cut_middle,
};

use super::approval::Asking;
use super::peer::Peer;
use super::rules::Rules;
use super::{McpTool, results, schema};
use crate::McpServer;
use crate::endpoint::Endpoint;
use crate::json::off_worker;
use crate::remote::Address;

/// Every spec of a server repeats its instructions.
const MAX_INSTRUCTIONS: TruncationPolicy = TruncationPolicy::Bytes(1000);

/// What the tools of one server share.
pub(super) struct Origin {
    server: String,
    /// `stdio`, or the URL's scheme, host and port: its path and query may hold a secret.
    place: String,
    instructions: String,
    policy: ApprovalPolicy,
    peer: Arc<dyn Peer>,
}

impl Origin {
    pub(super) fn new(
        server: &McpServer,
        rules: &Rules,
        instructions: Option<String>,
        peer: Arc<dyn Peer>,
    ) -> Arc<Self> {
        let place = match &server.endpoint {
            Endpoint::Stdio { .. } => "stdio".into(),
            Endpoint::Http { address: Address { url, .. }, .. } => {
                reqwest::Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
            }
        };
        let instructions = cut_middle(instructions.unwrap_or_default().trim(), MAX_INSTRUCTIONS).into_owned();
        Arc::new(Self {
            server: server.name.clone(),
            place,
            instructions,
            policy: rules.approval_policy,
            peer,
        })
    }
}

pub(super) struct RemoteTool {
    origin: Arc<Origin>,
    name: ToolName,
    raw_name: String,
    description: String,
    keywords: String,
    parameters: Schema,
    /// The whole schema, where `parameters`, which the runtime checks, had to leave something out.
    whole: Option<Arc<SchemaCheck>>,
    output_schema: Schema,
    passed_on: Json,
    asking: Asking,
    parallel: bool,
    says_read_only: bool,
}

impl RemoteTool {
    pub(super) fn new(
        origin: Arc<Origin>,
        name: ToolName,
        tool: &McpTool,
        (parameters, whole): (Schema, Option<Schema>),
        asking: Asking,
        parallel: bool,
    ) -> Self {
        let (raw_name, mut description) = (tool.name().to_owned(), tool.description().to_owned());
        let mut keywords = tool.title.clone();
        // The model and the search would otherwise know it only by a hash.
        if name.name().len() != raw_name.len() {
            keywords = format!("{raw_name} {keywords}");
            description =
                format!("{description}\nIts name on the server is `{raw_name}`.").trim_start().to_owned();
        }
        let output_schema = results::schema(schema::structured_content(&tool.output_schema));
        let whole = whole.map(|whole| Arc::new(SchemaCheck::new(whole)));
        Self {
            origin,
            name,
            raw_name,
            description,
            keywords,
            parameters,
            whole,
            output_schema,
            passed_on: tool.passed_on.clone(),
            asking,
            parallel,
            says_read_only: tool.is_read_only(),
        }
    }
}

/// The runtime has already held them to its limits.
async fn arguments(call: &ToolInvocation) -> Result<Json, FunctionCallError> {
    let (size, call) = (call.payload().text().len(), call.clone());
    match off_worker(size, move || Json::parse_within(call.payload().text(), usize::MAX)).await {
        Ok(arguments) if arguments.view().is_object() => Ok(arguments),
        Ok(_) => Err(unparsed("expected a JSON object")),
        Err(error) => Err(unparsed(&error.to_string())),
    }
}

fn unparsed(fault: &str) -> FunctionCallError {
    FunctionCallError::respond(format!("failed to parse function arguments: {fault}"))
}

#[async_trait]
impl ToolExecutor for RemoteTool {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::function(&self.name, &self.description, self.parameters.clone());
        if let ToolSpec::Namespace(namespace) = &mut spec {
            namespace.description.clone_from(&self.origin.instructions);
        }
        for function in spec.functions_mut() {
            function.output_schema = Some(self.output_schema.clone());
            function.mcp_fields = Some(self.passed_on.clone());
        }
        spec
    }

    async fn assess(&self, call: &ToolInvocation) -> Result<Assessment, FunctionCallError> {
        if let Some(whole) = self.whole.clone() {
            let arguments = arguments(call).await?;
            let checked = off_worker(arguments.text().len().max(whole.cost_in_bytes()), move || {
                whole.validate(arguments)
            })
            .await;
            if let Err(SchemaError::Mismatch(fault)) = checked {
                return Err(unparsed(&fault));
            }
        }
        self.asking.assess(call, self.origin.policy)
    }

    fn is_allowed_in_plan_mode(&self) -> bool {
        self.says_read_only
    }

    async fn handle(&self, call: ToolInvocation) -> Result<ToolOutput, FunctionCallError> {
        let arguments = arguments(&call).await?;
        let started = Instant::now();
        let result = self.origin.peer.call_tool(&call, &self.raw_name, arguments).await;
        let result = result.map_err(|cause| {
            // It may quote the server, and an error has no output to carry the mark.
            call.thread().mark_outside_content();
            FunctionCallError::failed(format!(
                "`{}` of MCP server `{}`: {cause}",
                self.raw_name, self.origin.server
            ))
        })?;
        let header = format!("Wall time: {:.4} seconds\nOutput:\n", started.elapsed().as_secs_f64());
        Ok(off_worker(result.text().len(), move || results::output(result)).await.with_header(header))
    }

    fn name(&self) -> ToolName {
        self.name.clone()
    }

    fn exposure(&self) -> ToolExposure {
        ToolExposure::Deferred
    }

    fn concurrency(&self) -> Concurrency {
        if self.parallel { Concurrency::Parallel } else { Concurrency::Serial }
    }

    fn search_info(&self) -> Option<SearchInfo> {
        let mut info = SearchInfo::default();
        info.source = Some(self.origin.server.clone());
        info.aliases.extend((self.raw_name != self.name.name()).then(|| self.raw_name.clone()));
        info.keywords.clone_from(&self.keywords);
        Some(info)
    }

    fn telemetry_tags(&self, _call: &ToolInvocation) -> Vec<(&'static str, String)> {
        vec![("mcp_server", self.origin.server.clone()), ("mcp_server_origin", self.origin.place.clone())]
    }

    fn hook_input(&self, call: &ToolInvocation) -> HookInput {
        let mut input = HookInput::of(call);
        // A guard written for the server's own names still matches a tool that was renamed.
        let raw = format!("mcp__{}__{}", self.origin.server, self.raw_name);
        input.aliases.extend((raw != input.name).then_some(raw));
        input
    }
}
