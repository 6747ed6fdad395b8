//! The names of `open-telemetry/semantic-conventions-genai` v0.1.0, none of which is stable.

// What `tracing-opentelemetry` takes for a span's own name, kind and status.
pub(super) const NAME: &str = "otel.name";
pub(super) const KIND: &str = "otel.kind";
pub(super) const STATUS: &str = "otel.status_code";
pub(super) const STATUS_TEXT: &str = "otel.status_description";

pub(super) const OPERATION: &str = "gen_ai.operation.name";
pub(super) const INVOKE_AGENT: &str = "invoke_agent";
pub(super) const CHAT: &str = "chat";
pub(super) const EXECUTE_TOOL: &str = "execute_tool";

pub(super) const ERROR_TYPE: &str = "error.type";
pub(super) const TOOL_ERROR: &str = "tool_error";
pub(super) const OTHER: &str = "_OTHER";

pub(super) const CONVERSATION: &str = "gen_ai.conversation.id";
pub(super) const AGENT: &str = "gen_ai.agent.name";
pub(super) const PROVIDER: &str = "gen_ai.provider.name";
pub(super) const MODEL: &str = "gen_ai.request.model";
pub(super) const STREAM: &str = "gen_ai.request.stream";
pub(super) const MAX_TOKENS: &str = "gen_ai.request.max_tokens";
pub(super) const TEMPERATURE: &str = "gen_ai.request.temperature";
pub(super) const REASONING_LEVEL: &str = "gen_ai.request.reasoning.level";
pub(super) const RESPONSE_MODEL: &str = "gen_ai.response.model";
pub(super) const FINISH_REASONS: &str = "gen_ai.response.finish_reasons";
pub(super) const FIRST_CHUNK: &str = "gen_ai.response.time_to_first_chunk";
pub(super) const INPUT_TOKENS: &str = "gen_ai.usage.input_tokens";
pub(super) const OUTPUT_TOKENS: &str = "gen_ai.usage.output_tokens";
pub(super) const CACHE_READ_TOKENS: &str = "gen_ai.usage.cache_read.input_tokens";
pub(super) const CACHE_WRITE_TOKENS: &str = "gen_ai.usage.cache_write.input_tokens";
pub(super) const REASONING_TOKENS: &str = "gen_ai.usage.reasoning.output_tokens";
pub(super) const MODALITY: &str = "gen_ai.token.modality";
pub(super) const TOOL: &str = "gen_ai.tool.name";
pub(super) const TOOL_TYPE: &str = "gen_ai.tool.type";
pub(super) const CALL_ID: &str = "gen_ai.tool.call.id";

// Content.
pub(super) const INSTRUCTIONS: &str = "gen_ai.system_instructions";
pub(super) const INPUT_MESSAGES: &str = "gen_ai.input.messages";
pub(super) const OUTPUT_MESSAGES: &str = "gen_ai.output.messages";
pub(super) const ARGUMENTS: &str = "gen_ai.tool.call.arguments";
pub(super) const RESULT: &str = "gen_ai.tool.call.result";

pub(super) const ADDRESS: &str = "server.address";
pub(super) const PORT: &str = "server.port";
pub(super) const TRANSPORT: &str = "network.transport";
pub(super) const MCP_METHOD: &str = "mcp.method.name";
pub(super) const MCP_VERSION: &str = "mcp.protocol.version";
pub(super) const REQUEST_ID: &str = "jsonrpc.request.id";
pub(super) const RPC_STATUS: &str = "rpc.response.status_code";

// Our own.
pub(super) const TURN_ID: &str = "toolyard.turn.id";
pub(super) const OUTCOME: &str = "toolyard.outcome";

// Metrics. The prefix tells `tracing-opentelemetry` the instrument, and is no part of the name.
pub(super) const TURN_DURATION: &str = "histogram.gen_ai.invoke_agent.duration";
pub(super) const TURN_REQUESTS: &str = "histogram.gen_ai.invoke_agent.inference_calls";
pub(super) const TURN_CALLS: &str = "histogram.gen_ai.invoke_agent.tool_calls";
pub(super) const CHAT_DURATION: &str = "histogram.gen_ai.client.inference.duration";
pub(super) const CHAT_FIRST_CHUNK: &str = "histogram.gen_ai.client.inference.time_to_first_chunk";
pub(super) const CHAT_INPUT: &str = "histogram.gen_ai.client.inference.operation.input_tokens";
pub(super) const CHAT_OUTPUT: &str = "histogram.gen_ai.client.inference.operation.output_tokens";
pub(super) const USED_INPUT: &str = "monotonic_counter.gen_ai.client.inference.usage.input_tokens";
pub(super) const USED_OUTPUT: &str = "monotonic_counter.gen_ai.client.inference.usage.output_tokens";
pub(super) const USED_CACHE_READ: &str =
    "monotonic_counter.gen_ai.client.inference.usage.cache_read.input_tokens";
pub(super) const USED_CACHE_WRITE: &str =
    "monotonic_counter.gen_ai.client.inference.usage.cache_write.input_tokens";
pub(super) const USED_REASONING: &str =
    "monotonic_counter.gen_ai.client.inference.usage.reasoning.output_tokens";
pub(super) const TOOL_DURATION: &str = "histogram.gen_ai.execute_tool.duration";
pub(super) const MCP_DURATION: &str = "histogram.mcp.client.operation.duration";
pub(super) const MCP_SESSION_DURATION: &str = "histogram.mcp.client.session.duration";
