"""A server for playbooks, with files, a database and a status, that answers at once."""

import json

from tests.support.playbook import text_result, tool

YES = {"action": "accept", "content": {"approve": True}}


class App:
    def __init__(self, proxy, page_size=100):
        self.files, self.status, self.ran = {}, {"datasources": []}, []
        self.page_size = page_size
        self.tools = [
            tool("execute_sql", description="Runs SQL."),
            tool("catalog_doc", deterministic=True),
            tool("get_status", read_only=True),
            tool("get_sql_trace", read_only=True),
            tool("read_file", read_only=True),
            tool("write_file"),
            tool("send_message", annotations={"destructiveHint": False}),
            tool("stop_app"),
        ]
        proxy.serves = self

    def __call__(self, request):
        params = request["params"]
        if request["method"] == "tools/list":
            start = int(params.get("cursor", 0))
            end = start + self.page_size
            more = {"nextCursor": str(end)} if end < len(self.tools) else {}
            return {"tools": self.tools[start:end], **more}
        if request["method"] == "tools/call":
            self.ran.append(params["name"])
            return self.run(params["name"], params.get("arguments", {}))
        return None

    def run(self, name, arguments):
        if name == "get_status":
            return text_result(json.dumps(self.status))
        if name == "read_file":
            if arguments["path"] not in self.files:
                return text_result("no such file", isError=True)
            text = self.files[arguments["path"]]
            return text_result(text, _meta={"fileSize": len(text.encode(errors="replace"))})
        if name == "write_file":
            self.files[arguments["path"]] = arguments["content"]
            return text_result("written; routes reloaded", structuredContent={"ok": True})
        return text_result("done")


def asked(proxy, call):
    """The text of the confirmation that a call waits for, in either era."""
    if proxy.modern:
        return call.result["inputRequests"]["recorder-confirm"]["params"]["message"]
    assert call.event is None
    return proxy.own("client")[-1]["params"]["message"]


def user_says(proxy, call, reply):
    """Answer that confirmation. Returns the request that gets the final answer."""
    if not proxy.modern:
        question = next(e for e in proxy.sent if e.request == call.seq and e.target == "client")
        proxy.client_sends(id=question.message.id, result=reply)
        return call
    return proxy.request("tools/call", retry(call, reply))


def retry(call, reply):
    state = call.result["requestState"]
    return call.params | {"inputResponses": {"recorder-confirm": reply}, "requestState": state}
