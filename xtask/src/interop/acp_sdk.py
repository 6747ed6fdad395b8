"""Drives `toolyard acp` with the official SDK, and checks every message of the agent against the protocol's schema."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import acp
from acp import schema
from acp.connection import StreamDirection, StreamEvent
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

BINARY, SCHEMA, PEER = sys.argv[1:]
PROJECT = os.getcwd()
heard: list[tuple[str, str, Any]] = []


class Editor:
    def __init__(self) -> None:
        self.updates: list[Any] = []
        self.asked: list[str] = []
        self.has_spoken = asyncio.Event()
        self.methods: dict[int, str] = {}

    async def session_update(self, session_id: str, update: Any, **rest: Any) -> None:
        self.updates.append(update)
        if update.session_update == "agent_message_chunk":
            self.has_spoken.set()

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **rest: Any
    ) -> schema.RequestPermissionResponse:
        self.asked.append(tool_call.title or "")
        wanted = "reject_once" if "denied" in self.asked[-1] else "allow_once"
        chosen = next(option.option_id for option in options if option.kind == wanted)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))

    async def create_elicitation(self, message: str, mode: Any, **rest: Any) -> Any:
        return schema.AcceptElicitationResponse(action="accept", content={"a": "One"} if "agent" in message else {"name": "Someone"})

    def of_kind(self, kind: str) -> list[Any]:
        return [update for update in self.updates if update.session_update == kind]

    def tap(self, event: StreamEvent) -> None:
        message = event.message
        if event.direction == StreamDirection.OUTGOING:
            if "method" in message and "id" in message:
                self.methods[message["id"]] = message["method"]
        elif "method" in message:
            heard.append((message["method"], "Request" if "id" in message else "Notification", message["params"]))
        else:
            heard.append((self.methods[message["id"]], "Response", message["result"]))

    def connect(self) -> Any:
        return acp.spawn_agent_process(self, BINARY, "acp", env=os.environ, observers=[self.tap], use_unstable_protocol=True)


async def first_visit() -> str:
    editor = Editor()
    async with editor.connect() as (agent, _):
        await agent.initialize(1, schema.ClientCapabilities.model_validate({"elicitation": {"form": {}}}))
        peer = schema.McpServerStdio(name="peer", command=shutil.which("node"), args=json.loads(PEER), env=[])
        session = (await agent.new_session(cwd=PROJECT, mcp_servers=[peer])).session_id

        async def say(text: str) -> str:
            return (await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=text)])).stop_reason

        assert [await say("work"), await say("touch denied")] == ["end_turn"] * 2
        calls = editor.of_kind("tool_call")
        assert [call.kind for call in calls] == ["think", "execute", "edit", "execute", "execute"], calls
        assert (calls[2].content[0].new_text, calls[2].locations[0].path) == ("hi\n", f"{PROJECT}/new.txt")
        assert editor.asked == ["touch work", "touch denied"], editor.asked
        assert [Path(name).exists() for name in ("new.txt", "work", "denied")] == [True, True, False]
        assert editor.of_kind("plan") and editor.of_kind("agent_thought_chunk") and editor.of_kind("usage_update")
        print("ACP's SDK runs a turn with a command, a patch and a permission request")

        for prompt in ("echo", "form", "ask"):
            await say(prompt)
        said = "".join(chunk.content.text for chunk in editor.of_kind("agent_message_chunk"))
        assert all(part in said for part in ("through MCP", "Someone", '["One"]')), said
        await agent.set_session_mode(session_id=session, mode_id="ask")
        editor.has_spoken.clear()
        turn = asyncio.create_task(say("hang"))
        await editor.has_spoken.wait()
        await agent.cancel(session_id=session)
        assert await turn == "cancelled"
        await agent.close_session(session_id=session)
        print("ACP's SDK brings an MCP server, fills in forms, sets a mode and cancels")
        return session


async def second_visit(session: str) -> None:
    editor = Editor()
    async with editor.connect() as (agent, _):
        await agent.initialize(1)
        [listed] = (await agent.list_sessions(cwd=PROJECT)).sessions
        assert (listed.session_id, listed.title) == (session, "work"), listed
        loaded = await agent.load_session(cwd=PROJECT, session_id=session, mcp_servers=[])
        assert (await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text="Hello")])).stop_reason == "end_turn"
        assert loaded.modes.current_mode_id == "ask" and editor.of_kind("user_message_chunk")[0].content.text == "work"
        await agent.delete_session(session_id=session)
        print("ACP's SDK lists, loads and deletes")


def check_schema() -> None:
    definitions = json.loads(Path(SCHEMA).read_text())["$defs"]
    for method, kind, value in heard:
        [name] = [name for name, it in definitions.items() if it.get("x-method") == method and name.endswith(kind)]
        fault = best_match(Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions}).iter_errors(value))
        assert fault is None, f"{json.dumps(value)} misses {name}: {fault.message}"
    print(f"{len(heard)} messages pass ACP's schema")


async def main() -> None:
    await second_visit(await first_visit())
    check_schema()


asyncio.run(asyncio.wait_for(main(), 240))
