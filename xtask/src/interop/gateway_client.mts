// The official TypeScript client, against the gateway. Arguments: its program or URL, a revision, and a file to write.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { CallToolResult, ElicitResult, RequestOptions } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [server, revision, file]: string[] = process.argv.slice(2);
const asked: string[] = [];
const answers: ElicitResult[] = [{ action: "decline" }, { action: "accept", content: {} }];

const client = new Client(
  { name: "interop", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: revision === "2026-07-28" ? "auto" : "legacy" } },
);
client.setRequestHandler("elicitation/create", async (request): Promise<ElicitResult> => {
  asked.push(request.params.message);
  return answers.shift() ?? { action: "cancel" };
});

function text(result: CallToolResult): string {
  return result.content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

async function find(query: string): Promise<string> {
  const [hit] = JSON.parse(text(await client.callTool({ name: "tool_search", arguments: { query } }))).tools;
  assert.equal(hit.inputSchema.type, "object");
  return hit.name;
}

function call(name: string, input: object, options?: RequestOptions): Promise<CallToolResult> {
  return client.callTool({ name: "call_tool", arguments: { name, arguments: input } }, options);
}

const headers = { Authorization: `Bearer ${process.env.TOOLYARD_MCP_TOKEN}` };
await client.connect(
  server.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(server), { requestInit: { headers } })
    : new StdioClientTransport({ command: server, args: ["mcp", "serve"], env: process.env as Record<string, string> }),
);
try {
  assert.equal(client.getNegotiatedProtocolVersion(), revision);
  const names: string[] = (await client.listTools()).tools.map((tool) => tool.name);
  assert(names.includes("tool_search") && names.includes("call_tool") && names.length < 8, names.join());

  assert.match(text(await call(await find("add two numbers"), { a: 19, b: 23 })), /42/);
  assert((await call(await find("get_tiny_image"), {})).content.some((block) => block.type === "image"));
  const weather = await call(await find("get_structured_content"), { location: "Chicago" });
  assert("humidity" in (weather.structuredContent as object));

  const steps: number[] = [];
  const slow: string = await find("trigger_long_running_operation");
  await call(slow, { duration: 0.6, steps: 3 }, { onprogress: ({ progress }) => steps.push(progress) });
  assert.deepEqual([steps.slice(0, 2), asked], [[1, 2], []]);

  const write: string = await find("write_file");
  const refused = await call(write, { path: file, content: "naïve" });
  assert(refused.isError && text(refused).includes("not approved") && !existsSync(file), text(refused));
  const written = await call(write, { path: file, content: "naïve" });
  assert(!written.isError && readFileSync(file, "utf8") === "naïve", text(written));
  assert(asked.length === 2 && asked.every((message) => message.includes(file)), asked.join("\n"));
  console.log("all is well");
} finally {
  await client.close();
}
