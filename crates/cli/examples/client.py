"""Lends two tools to `toolyard serve`. Usage: python3 client.py PROMPT [OPTION_OF_SERVE ...]"""
import json
import subprocess
import sys
from typing import Any

Json = dict[str, Any]
ORDERS = {"42": "shipped"}
CUSTOMERS = {"42": "Example Ltd"}
BY_ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [
    {"type": "function", "name": "order_status", "description": "Get an order's status.", "inputSchema": BY_ORDER},
    # A deferred tool stays out of the model's requests until it searches for one like it.
    {"type": "namespace", "name": "crm", "description": "Customer records.", "tools": [
        {"type": "function", "name": "find_customer", "description": "Find the customer who placed an order.",
         "inputSchema": BY_ORDER, "deferLoading": True}]},
]


def run_tool(call: Json) -> Json:
    table = CUSTOMERS if call["namespace"] == "crm" else ORDERS
    order = str(call["arguments"].get("order"))
    text = table.get(order, f"There is no order {order}.")
    return {"contentItems": [{"type": "inputText", "text": text}], "success": order in table}


def send(server: "subprocess.Popen[bytes]", message: Json) -> None:
    assert server.stdin
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()


def wait_for(server: "subprocess.Popen[bytes]", awaited: str) -> Json:
    """Answers the server until a reply with this id, or a notification with this method, comes."""
    assert server.stdout
    for line in server.stdout:
        message: Json = json.loads(line)
        method, params = message.get("method"), message.get("params", {})
        if "error" in message:
            sys.exit(message["error"]["message"])
        elif method == "item/tool/call":
            send(server, {"id": message["id"], "result": run_tool(params)})
        elif method and "id" in message:  # An error denies an approval, so that the turn goes on.
            send(server, {"id": message["id"], "error": {"code": -32601, "message": "nobody is here to ask"}})
        elif method == "item/completed" and params["item"]["type"] == "agentMessage":
            print(params["item"]["text"])
        elif (method or message["id"]) == awaited:
            return message
    sys.exit("toolyard serve ended early")


def request(server: "subprocess.Popen[bytes]", method: str, params: Json) -> Any:
    send(server, {"id": method, "method": method, "params": params})  # One at a time, so any id will do.
    return wait_for(server, method)["result"]


def main(prompt: str, options: list[str]) -> None:
    with subprocess.Popen(["toolyard", "serve", *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        request(server, "initialize", {"clientInfo": {"name": "example", "version": "1"}})
        send(server, {"method": "initialized"})
        thread = request(server, "thread/start", {"dynamicTools": TOOLS})["thread"]
        request(server, "turn/start", {"threadId": thread["id"], "input": [{"type": "text", "text": prompt}]})
        turn = wait_for(server, "turn/completed")["params"]["turn"]
    if turn["status"] != "completed":
        sys.exit(f"the turn ended as {turn['status']}: {turn.get('error')}")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
