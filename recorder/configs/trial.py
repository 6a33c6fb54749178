"""Start a wrapped server as its client would, with the SDK's client, and list its tools."""

import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, stdio_client

from recorder.configs.entries import Entry, LeftAlone
from recorder.configs.launch import command_line, is_wrapped
from recorder.protocol.paging import Paging
from recorder.redaction.redactor import Redactor
from recorder.terminal import counted

_VARIABLE = re.compile(r"(?:\$\{(?:env:)?|\{env:|\{(?=file:))([^}]*?)(?::-([^}]*))?\}")


def try_server(entry: Entry, seconds: float) -> tuple[bool, str]:
    """Whether the server works, and what to say of it. Raises LeftAlone if it is not tried."""
    fields = entry.node.value
    if not is_wrapped(entry):
        raise LeftAlone("it is not wrapped")
    if fields.get("disabled") is True or fields.get("enabled") is False:
        raise LeftAlone("it is disabled")
    if fields.get("envFile") or fields.get("env_keys"):
        raise LeftAlone("its client loads variables for it")
    program, *args = map(_filled, command_line(entry))
    given = fields.get(entry.form.env)
    env = {key: _filled(given[key]) for key in given} if isinstance(given, dict) else {}
    if not shutil.which(program):
        return False, f"{program} is gone. Run `recorder wrap` again to repair the path"
    if "--" not in args:
        args.append("--no-browser")
    server = StdioServerParameters(
        command=program, args=args, env=os.environ | env, cwd=_filled(fields.get("cwd", "."))
    )
    with tempfile.TemporaryFile("w+", errors="replace") as stderr:
        try:
            return True, counted(anyio.run(_count_tools, server, stderr, seconds), "tool")
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            cause = str(error)
            if isinstance(error, TimeoutError):
                cause = f"no answer in {seconds:g} s"
        stderr.seek(0)
        redactor = Redactor(os.urandom(32))
        redactor.learn(os.environ | env)
        redactor.argv(args)
        said = " | ".join(redactor.text(stderr.read()).strip().splitlines()[-3:])[-300:]
    cause = redactor.text(cause).rstrip(".")
    if said and cause not in f"{said} Connection closed":  # the SDK's word for any exit
        return False, f"{cause}, after: {said}"
    return False, said or cause


async def _count_tools(server: StdioServerParameters, stderr: Any, seconds: float) -> int:
    with anyio.fail_after(seconds):
        async with Client(stdio_client(server, stderr)) as client:
            if not client.server_capabilities.tools:
                return 0
            paging = Paging({})
            for params in paging.requests():
                page = await client.list_tools(cursor=params.get("cursor"))
                paging.add(page.model_dump(by_alias=True, exclude_none=True))
            return len(paging.tools)


def _filled(value: object) -> str:
    known = {**os.environ, "workspaceFolder": str(Path.cwd()), "userHome": str(Path.home())}

    def fill(variable: re.Match[str]) -> str:
        found = known.get(variable[1], variable[2])
        if found is None:
            raise LeftAlone(f"{variable[0]} has no value here")
        return found

    return _VARIABLE.sub(fill, str(value))
