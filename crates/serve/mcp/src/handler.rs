//! MCP's methods.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hyper::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, InitializeRequestParams,
    InitializeResult, InputRequiredResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
    ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, ServerHandler};
use toolyard_extension_api::telemetry::TraceParent;
use toolyard_extension_api::{Json, json, preview};
use tracing::Span;

use crate::exact::{self, CallInput};
use crate::exchange::{self, Context, Ending, is_sessionless};
use crate::listing::Listing;
use crate::rounds::{Round, Rounds, Subject};
use crate::session::{Service, Session};

const ONE_OFF: &str = "This client's requests belong to no session, so a command or a script ends with the call that \
    started it. Give it the time to finish: it cannot be continued by a later call.";

#[derive(Clone)]
pub(crate) struct Handler {
    service: Arc<Service>,
    rounds: Arc<Rounds>,
    /// That of the one client on a pair of streams. An HTTP request brings its own.
    session: Option<Arc<Session>>,
}

impl Handler {
    pub(crate) fn new(service: Arc<Service>, session: Option<Arc<Session>>) -> Self {
        Self { service, rounds: Arc::default(), session }
    }

    fn own_session(&self, context: &Context) -> Result<Option<Arc<Session>>, ErrorData> {
        if context.protocol_version().is_none() {
            let message = "send `initialize` first, or name a protocol version in the request's `_meta`";
            return Err(ErrorData::invalid_request(message, None));
        }
        Ok(self.given_session(context))
    }

    fn given_session(&self, context: &Context) -> Option<Arc<Session>> {
        self.session.clone().or_else(|| beside(context))
    }

    /// A request that belongs to no session gets one to itself.
    fn session(&self, context: &Context) -> Result<Arc<Session>, ErrorData> {
        self.own_session(context)?.map_or_else(|| self.service.open(false), Ok)
    }
}

/// What the transport has put beside a request.
fn beside<T: Clone + Send + Sync + 'static>(context: &Context) -> Option<T> {
    let of_http = || context.extensions.get::<Parts>()?.extensions.get();
    context.extensions.get().or_else(of_http).cloned()
}

/// Does `work`, unless the request is cancelled or its session closes.
async fn unless_stopped<T>(
    context: &Context,
    session: &Session,
    work: impl Future<Output = Result<T, ErrorData>>,
) -> Result<T, ErrorData> {
    let done = context.ct.run_until_cancelled(session.closed.run_until_cancelled(work)).await.flatten();
    done.unwrap_or_else(|| {
        Err(ErrorData::internal_error("the request was cancelled, or its session has ended", None))
    })
}

/// Tells a client that has opened with `initialize` of every change to the list that it has had.
fn watch(context: &Context, session: Arc<Session>, mut known: Arc<Listing>) {
    let peer = context.peer.clone();
    tokio::spawn(session.closed.clone().run_until_cancelled_owned(async move {
        loop {
            known = session.changed(&known).await;
            if peer.notify_tool_list_changed().await.is_err() {
                break;
            }
        }
    }));
}

fn span_of(context: &Context, name: &str) -> Span {
    let make = || {
        tracing::info_span!(
            "mcp_request",
            otel.name = format!("tools/call {}", preview(name)),
            otel.kind = "server",
            mcp.method.name = "tools/call",
            mcp.protocol.version = context.protocol_version().map(|version| version.to_string()),
            jsonrpc.request.id = context.id.to_string(),
            network.transport = if context.extensions.get::<Parts>().is_some() { "tcp" } else { "pipe" },
        )
    };
    let parent = context.meta.get_traceparent().map(TraceParent::remote);
    match (parent, context.meta.get_tracestate()) {
        (Some(parent), Some(state)) => parent.with_state(state).start(make),
        (Some(parent), None) => parent.start(make),
        (None, _) => make(),
    }
}

impl ServerHandler for Handler {
    #[expect(deprecated, reason = "clients still show log messages")]
    fn get_info(&self) -> ServerConfig {
        let setup = &self.service.setup;
        let capabilities =
            ServerCapabilities::builder().enable_logging().enable_tools().enable_tool_list_changed();
        let mut info = ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new(&setup.name, &setup.version));
        info.instructions.clone_from(&setup.instructions);
        info
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let result = self.negotiate_initialize(&request)?;
        if self.given_session(&context).is_some_and(|session| session.is_initialized.swap(true, Relaxed)) {
            return Err(ErrorData::invalid_request("this session has been initialized already", None));
        }
        request.protocol_version = result.protocol_version.clone();
        context.peer.set_peer_info(request);
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Result<rmcp::model::DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        if self.given_session(&context).is_none() {
            info.instructions =
                Some(info.instructions.map_or(ONE_OFF.into(), |own| format!("{own}\n\n{ONE_OFF}")));
        }
        Ok(rmcp::model::DiscoverResult::from_server_info(
            self.supported_protocol_versions().into_owned(),
            info,
        ))
    }

    #[expect(deprecated, reason = "clients still show log messages")]
    async fn set_level(
        &self,
        request: rmcp::model::SetLevelRequestParams,
        context: Context,
    ) -> Result<(), ErrorData> {
        self.session(&context)?.wants_logs.store(exchange::takes_info(request.level), Relaxed);
        Ok(())
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let session = self.session(&context)?;
        let listing = unless_stopped(&context, &session, session.listing()).await?;
        let number = request.and_then(|request| request.cursor).map_or(Some(0), |cursor| cursor.parse().ok());
        let (number, (tools, has_more)) = number
            .and_then(|number| Some((number, listing.page(number)?)))
            .ok_or_else(|| ErrorData::invalid_params("this list has no such `cursor`", None))?;
        let mut result = ListToolsResult::with_all_items(Vec::new());
        result.meta = Some(exact::carrying(&Json::object([("tools", tools)])));
        result.next_cursor = has_more.then(|| (number + 1).to_string());
        if !is_sessionless(&context) && session.lasts && !session.is_watched.swap(true, Relaxed) {
            watch(&context, session, listing);
        }
        Ok(result)
    }

    /// rmcp holds a request's `Mcp-Param-*` headers to this.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let schema = self.service.last_listing()?.schema_with_headers(name)?.to_value();
        serde_json::from_value(json!({"name": name, "inputSchema": schema})).ok()
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let CallInput { arguments, responses } = beside(&context).unwrap_or_default();
        let arguments = arguments.unwrap_or_else(Json::empty_object);
        let span = span_of(&context, &request.name);
        let subject = Subject { name: request.name.into(), arguments, client: context.meta.client_info() };
        let round = match request.request_state {
            Some(state) => self.rounds.take(&state, self.own_session(&context)?.as_ref(), &subject)?,
            None => Round {
                session: self.session(&context)?,
                subject,
                call: None,
                open: Vec::new(),
                answered: Vec::new(),
            },
        };
        let session = Arc::clone(&round.session);
        Ok(
            match unless_stopped(&context, &session, exchange::run(&context, round, &responses, &span))
                .await?
            {
                Ending::Done(result) => {
                    let mut shell = CallToolResult::success(Vec::new());
                    shell.meta = Some(exact::carrying(&result.into_fields()));
                    shell.into()
                }
                Ending::NeedsInput(round) => {
                    let requests = round.open.iter().map(|(key, ask)| {
                        (
                            key,
                            Json::object([
                                ("method", ask.method.as_str().into()),
                                ("params", ask.params.clone()),
                            ]),
                        )
                    });
                    let meta = exact::carrying(&Json::object([("inputRequests", Json::object(requests))]));
                    InputRequiredResult::from_request_state(self.rounds.keep(*round)?).with_meta(meta).into()
                }
            },
        )
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        let mut accepted = SubscriptionFilter::default();
        accepted.tools_list_changed = requested.tools_list_changed;
        Some(accepted)
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let (context, last) = (subscription.request_context(), self.service.last_listing());
        let session = self.session(context)?;
        let watching = async {
            if subscription.accepted().tools_list_changed != Some(true) {
                return std::future::pending().await;
            }
            let mut known = match last {
                Some(listing) => listing,
                None => session.listing().await?,
            };
            loop {
                known = session.changed(&known).await;
                if subscription.sink().notify_tool_list_changed().await.is_err() {
                    return Ok(());
                }
            }
        };
        context
            .ct
            .run_until_cancelled(session.closed.run_until_cancelled(watching))
            .await
            .flatten()
            .unwrap_or(Ok(()))
    }
}
