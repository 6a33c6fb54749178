"""Drives the Python SDK's client, 1.x or 2.x, for `peers.drive`.

Reads the set-up and then one step a line from stdin, and writes one JSON line for each. The last
line, after the client has closed, holds what the server sent unasked.
"""

import contextlib
import json
import logging
import os
import sys
from datetime import timedelta
from importlib.metadata import version

import anyio
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

IS_V1 = version("mcp").startswith("1.")
heard = {"notifications": [], "elicitations": [], "samplings": [], "faults": []}


def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def described(error):
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(getattr(error, "error", None), types.ErrorData):
        return plain(error.error)
    return {"message": f"{type(error).__name__}: {error}"}


def scripted(kind, answers, result_type):
    """A callback that gives the answers in turn, and the last one from then on."""

    async def answer(_context, params):
        heard[kind].append(plain(params))
        return result_type.model_validate(answers[min(len(heard[kind]), len(answers)) - 1])

    return answer if answers else None


async def on_message(message):
    if isinstance(message, Exception):
        heard["faults"].append(described(message))
    elif hasattr(message, "model_dump"):  # 1.x passes requests here too, as responders
        notification = plain(message)
        if notification["method"] != "notifications/progress":
            notification.pop("jsonrpc", None)
            heard["notifications"].append(notification)


@contextlib.asynccontextmanager
async def transport(setup):
    server, headers = setup["server"], setup["headers"]
    async with contextlib.AsyncExitStack() as stack:
        match setup["transport"]:
            case "stdio":
                opened = mcp.stdio_client(
                    mcp.StdioServerParameters(
                        command=server[0], args=server[1:], env=dict(os.environ)
                    )
                )
            case "http":
                from mcp.shared._httpx_utils import create_mcp_http_client

                http = await stack.enter_async_context(create_mcp_http_client(headers))
                opened = streamable_http_client(server, http_client=http)
            case "sse":
                opened = sse_client(server, headers)
            case "websocket":
                from mcp.client.websocket import websocket_client

                opened = websocket_client(server)
        yield (await stack.enter_async_context(opened))[:2]


@contextlib.asynccontextmanager
async def connected(setup):
    """The client, and the protocol version that it settled on."""
    callbacks = {
        "message_handler": on_message,
        "elicitation_callback": scripted("elicitations", setup["elicit"], types.ElicitResult),
        "sampling_callback": scripted("samplings", setup["sample"], types.CreateMessageResult),
    }
    if IS_V1:
        timeout = timedelta(seconds=setup["timeout"])
        async with (
            transport(setup) as streams,
            mcp.ClientSession(*streams, timeout, **callbacks) as client,
        ):
            yield client, (await client.initialize()).protocolVersion
    else:
        async with mcp.Client(
            transport(setup),
            mode=setup["mode"],
            read_timeout_seconds=setup["timeout"],
            log_level="debug",
            cache=None,
            **callbacks,
        ) as client:
            yield client, client.protocol_version


async def send(client, method, params, on_progress):
    match method:
        case "tools/call":
            return await client.call_tool(
                params["name"],
                params.get("arguments"),
                progress_callback=on_progress,
                meta=params.get("_meta"),
            )
        case "tools/list":
            return await client.list_tools(**params)
        case "resources/list":
            return await client.list_resources(**params)
        case "resources/templates/list":
            return await client.list_resource_templates(**params)
        case "resources/read":
            return await client.read_resource(**params)
        case "resources/subscribe":
            return await client.subscribe_resource(**params)
        case "prompts/list":
            return await client.list_prompts(**params)
        case "prompts/get":
            return await client.get_prompt(**params)
        case "logging/setLevel":
            return await client.set_logging_level(**params)
        case "ping":
            return await client.send_ping()
    sys.exit(f"This driver does not know the method {method}.")


async def take(client, step, outcome):
    async def on_progress(progress, total, message):
        update = {"progress": progress, "total": total, "message": message}
        outcome["progress"].append({key: v for key, v in update.items() if v is not None})

    try:
        wanted = on_progress if step["progress"] else None
        outcome["result"] = plain(await send(client, step["method"], step["params"], wanted))
    except Exception as error:
        outcome["error"] = described(error)


def say(value):
    print(json.dumps(value), flush=True)


async def main():
    async with connected(json.loads(sys.stdin.readline())) as (client, protocol):
        say({"protocol": protocol})
        while line := await anyio.to_thread.run_sync(sys.stdin.readline, abandon_on_cancel=True):
            steps = json.loads(line)
            outcomes = [{"progress": []} for _ in steps]
            async with anyio.create_task_group() as group:
                for step, outcome in zip(steps, outcomes, strict=True):
                    group.start_soon(take, client, step, outcome)
            say({"outcomes": outcomes})
    say(heard)


logging.basicConfig(level=logging.WARNING)
try:
    anyio.run(main)
except Exception as error:
    say({"failed": described(error)})
