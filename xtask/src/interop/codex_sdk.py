"""Drives `toolyard` with Codex's own SDK, and checks every message of the server against Codex's schema."""

import json
import signal
import sys
import threading
from pathlib import Path
from typing import Any, Callable

from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match

BINARY, SDK, SCHEMA, PEER = sys.argv[1:]
sys.path.insert(0, SDK)
signal.alarm(240)

from openai_codex import Codex, CodexConfig, Sandbox  # noqa: E402
from openai_codex.client import CodexClient  # noqa: E402

Message = dict[str, Any]
CONFIG = CodexConfig(codex_bin=BINARY)
USER = {"approvalsReviewer": "user"}
RESULTS = {
    "initialize": "v1/InitializeResponse",
    **{
        method: "v2/" + "".join(part.title() for part in method.split("/")) + "Response"
        for method in "thread/start thread/resume thread/fork thread/list thread/read thread/unsubscribe "
        "turn/start turn/steer turn/interrupt".split()
    },
}
heard: list[Message] = []
methods: dict[str, str] = {}
read, write = CodexClient._read_message, CodexClient._write_message


def tapped_read(client: CodexClient) -> Message:
    message = read(client)
    heard.append(message)
    return message


def tapped_write(client: CodexClient, message: Message) -> None:
    if "method" in message and "id" in message:
        methods[message["id"]] = message["method"]
    write(client, message)


CodexClient._read_message, CodexClient._write_message = tapped_read, tapped_write


def kinds(items: list[Any]) -> list[str]:
    return [item.root.type for item in items]


def connect(handler: Callable[[str, Message], Message], config: CodexConfig = CONFIG) -> CodexClient:
    client = CodexClient(config, handler)
    client.start()
    client.initialize()
    return client


def run(client: CodexClient, thread: str, prompt: str) -> str:
    turn = client.turn_start(thread, prompt).turn.id
    return client.wait_for_turn_completed(turn).turn.status.value


def with_defaults() -> None:
    with Codex(CONFIG) as codex:
        thread = codex.thread_start(sandbox=Sandbox.read_only)
        result = thread.run("Hello")
        assert (result.final_response, result.usage.last.total_tokens) == ("You said Hello.", 12), result
        events = list(thread.turn("again").stream())
        deltas = [event.payload.delta for event in events if event.method == "item/agentMessage/delta"]
        assert len(deltas) > 1 and "".join(deltas) == "You said again.", deltas
        failed = thread.run("fail").items[1].root
        assert (failed.status.value, failed.exit_code) == ("failed", 3), failed

        refused = thread.run("touch escaped")
        assert refused.items[1].root.status.value == "declined" and "auto_review" in refused.final_response, refused
        turn = thread.turn("hang")
        for event in turn.stream():
            if event.method == "item/completed" and event.payload.item.root.type == "agentMessage":
                turn.steer("more")
                turn.interrupt()
        assert event.payload.turn.status.value == "interrupted", event
    print("Codex's SDK starts, streams, steers and interrupts")

    with Codex(CONFIG) as codex:
        [listed] = codex.thread_list().data
        assert (listed.id, listed.preview, listed.cwd.root) == (thread.id, "Hello", str(Path.cwd())), listed
        resumed = codex.thread_resume(thread.id)
        turns = resumed.read(include_turns=True).thread.turns
        assert kinds(turns[2].items) == ["userMessage", "commandExecution", "agentMessage"], turns
        copy = codex.thread_fork(thread.id)
        assert copy.id != thread.id and copy.run("copy").final_response == "You said copy."
        assert [len(it.read(include_turns=True).thread.turns) for it in (resumed, copy)] == [len(turns), len(turns) + 1]
        resumed.run("touch escaped")
        copy.run("touch escaped")
    assert not Path("escaped").exists() and not any("requestApproval" in it.get("method", "") for it in heard)
    print("Codex's SDK lists, reads, resumes and forks, and its default reviewer lets nothing out of the sandbox")


def with_a_person() -> None:
    asked: list[str] = []

    def person(method: str, params: Message) -> Message:
        asked.append(method)
        return {
            "item/commandExecution/requestApproval": {"decision": "decline" if "denied" in str(params) else "accept"},
            "item/fileChange/requestApproval": {"decision": "accept"},
            "item/permissions/requestApproval": {"permissions": {}},
            "item/tool/requestUserInput": {"answers": {"a": {"answers": ["One"]}}},
            "item/tool/call": {"success": True, "contentItems": [{"type": "inputText", "text": "Found."}]},
            "mcpServer/elicitation/request": {"action": "accept", "content": {"name": "Someone"}},
        }[method]

    peer = ("mcp_servers.peer.command='node'", f"mcp_servers.peer.args={PEER}", "mcp_servers.peer.required=true")
    with connect(person, CodexConfig(codex_bin=BINARY, config_overrides=peer)) as client:
        tool = {"type": "function", "name": "lookup", "description": "Look up.", "inputSchema": {"type": "object"}}
        thread = client.thread_start({**USER, "approvalPolicy": "untrusted", "dynamicTools": [tool]}).thread.id
        for prompt in ("work", "touch denied", "echo", "form", "ask", "widen", "lookup", "spawn"):
            assert run(client, thread, prompt) == "completed", prompt
        assert run(client, thread, "break") == "failed"
        client.thread_read(thread, include_turns=True)
        client._request_raw("thread/unsubscribe", {"threadId": thread})
    assert [Path(name).exists() for name in ("new.txt", "work", "denied")] == [True, True, False]
    assert len(set(asked)) == 6, asked
    items = [it["params"]["item"] for it in heard if it.get("method") == "item/completed"]
    results = json.dumps([item["result"] for item in items if item["type"] == "mcpToolCall"])
    assert "through MCP" in results and "Someone" in results, results
    print("Codex's SDK approves, denies and answers every kind of request")


def leaving_a_question() -> None:
    is_asked, has_left = threading.Event(), threading.Event()

    def absent(method: str, params: Message) -> Message:
        is_asked.set()
        has_left.wait()
        return {}

    with connect(absent) as client:
        thread = client.thread_start(USER).thread.id
        turn = client.turn_start(thread, "touch later").turn.id
        is_asked.wait()
    has_left.set()
    with connect(lambda method, params: {"decision": "accept"}) as client:
        client.register_turn_notifications(turn)
        client.thread_resume(thread)
        assert client.wait_for_turn_completed(turn).turn.status.value == "completed"
    assert Path("later").exists()
    print("Codex's SDK is asked again on resume what it left open")


def check_schemas() -> None:
    names = [*RESULTS.values(), "ServerRequest", "ServerNotification"]
    validators = {name: Draft7Validator(json.loads(Path(SCHEMA, name + ".json").read_text())) for name in names}
    messages = [message for message in heard if message.get("method") != "toolyard/event"]
    for message in messages:
        if "method" in message:
            name, value = "ServerRequest" if "id" in message else "ServerNotification", message
        else:
            name, value = RESULTS[methods[message["id"]]], message["result"]
        fault = best_match(validators[name].iter_errors(value))
        assert fault is None, f"{json.dumps(message)} misses {name}: {fault.message}"
    print(f"{len(messages)} messages of {len({it.get('method') for it in messages}) - 1} methods pass Codex's schema")


with_defaults()
with_a_person()
leaving_a_question()
check_schemas()
