"""The official Python client, against the gateway. Arguments: its program or URL, a revision, and a file to write."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

SERVER, REVISION, FILE = sys.argv[1:]
asked: list[str] = []
answers: list[types.ElicitResult] = []


async def elicit(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    asked.append(params.message)
    return answers.pop(0)


def text(result: types.CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))


async def find(client: Client, query: str) -> str:
    hit = json.loads(text(await client.call_tool("tool_search", {"query": query})))["tools"][0]
    assert hit["inputSchema"]["type"] == "object", hit
    return str(hit["name"])


async def check(client: Client) -> None:
    async def call(name: str, arguments: dict[str, Any], **options: Any) -> types.CallToolResult:
        return await client.call_tool("call_tool", {"name": name, "arguments": arguments}, **options)

    assert client.protocol_version == REVISION, client.protocol_version
    names = [tool.name for tool in (await client.list_tools()).tools]
    assert {"tool_search", "call_tool"} <= set(names) and len(names) < 8, names

    assert "42" in text(await call(await find(client, "add two numbers"), {"a": 19, "b": 23}))
    image = await call(await find(client, "get_tiny_image"), {})
    assert any(isinstance(block, types.ImageContent) for block in image.content), image
    weather = await call(await find(client, "get_structured_content"), {"location": "Chicago"})
    assert "humidity" in (weather.structured_content or {}), weather

    steps: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        steps.append(progress)

    slow = await find(client, "trigger_long_running_operation")
    await call(slow, {"duration": 0.6, "steps": 3}, progress_callback=note)
    assert steps[:2] == [1, 2] and not asked, (steps, asked)

    write, arguments = await find(client, "write_file"), {"path": FILE, "content": "naïve"}
    answers.extend([types.ElicitResult(action="decline"), types.ElicitResult(action="accept", content={})])
    refused = await call(write, arguments)
    assert refused.is_error and "not approved" in text(refused) and not Path(FILE).exists(), refused
    written = await call(write, arguments)
    assert not written.is_error and Path(FILE).read_text(encoding="utf-8") == "naïve", written
    assert len(asked) == 2 and all(FILE in message for message in asked), asked


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['TOOLYARD_MCP_TOKEN']}"}
    with anyio.fail_after(120):
        async with httpx2.AsyncClient(headers=headers, timeout=100) as http:
            server = (
                streamable_http_client(SERVER, http_client=http)
                if SERVER.startswith("http://")
                else StdioServerParameters(command=SERVER, args=["mcp", "serve"], env=dict(os.environ))
            )
            mode = "auto" if REVISION == "2026-07-28" else "legacy"
            async with Client(server, mode=mode, elicitation_callback=elicit) as client:
                await check(client)
    print("all is well")


anyio.run(main)
