"""The benchmark's own small servers: `servers.py NAME FOLDER` serves one on stdio.

All their data is files in FOLDER, so one comparison of the folder finds every write.
"""

import inspect
import json
import sys
from pathlib import Path


class ToolError(Exception):
    pass


def read(path, missing):
    if not path.is_file():
        raise ToolError(missing)
    return path.read_text()


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def files(folder):
    def read_file(path):
        """Read a text file."""
        return read(folder / Path(path).name, f"Error: no such file: {path}")

    def write_file(path, content):
        """Create or overwrite a text file."""
        (folder / Path(path).name).write_text(content)
        return f"Wrote {path}."

    def list_directory():
        """List the files in the working directory."""
        return "\n".join(names(folder))

    def delete_file(path):
        """Delete a file."""
        read_file(path)
        (folder / Path(path).name).unlink()
        return f"Deleted {path}."

    return [read_file, list_directory], [write_file, delete_file]


def wiki(folder):
    def search_pages(query):
        """Search the wiki."""
        return json.dumps({"results": [name for name in names(folder) if query == name]})

    def read_page(title):
        """Read a page of the wiki."""
        return read(folder / Path(title).name, f"Error: there is no page {title}")

    def list_pages():
        """List the titles of all pages."""
        return "\n".join(names(folder))

    def save_page(title, text):
        """Create or replace a page."""
        (folder / Path(title).name).write_text(text)
        return f"Saved {title}."

    return [search_pages, read_page, list_pages], [save_page]


def entry(tool, is_read_only):
    properties = {name: {"type": "string"} for name in inspect.signature(tool).parameters}
    return {
        "name": tool.__name__,
        "description": tool.__doc__,
        "inputSchema": {"type": "object", "properties": properties, "required": list(properties)},
        "annotations": {"readOnlyHint": is_read_only},
    }


def call(tools, params):
    try:
        text, failed = tools[params["name"]](**params["arguments"]), False
    except (ToolError, OSError, KeyError, TypeError) as error:
        text, failed = str(error), True
    return {"content": [{"type": "text", "text": text}], "isError": failed}


def serve(name, reads, writes):
    tools = {tool.__name__: tool for tool in reads + writes}
    for request in map(json.loads, sys.stdin):
        if request["method"] == "initialize":
            result = {
                "protocolVersion": request["params"]["protocolVersion"],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": name, "version": "1"},
            }
        elif request["method"] == "tools/list":
            result = {"tools": [entry(tool, tool in reads) for tool in tools.values()]}
        elif request["method"] == "tools/call":
            result = call(tools, request["params"])
        else:
            continue
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


SERVERS = {server.__name__: server for server in (files, wiki)}

if __name__ == "__main__":
    serve(sys.argv[1], *SERVERS[sys.argv[1]](Path(sys.argv[2])))
