"""An MCP server that wants OAuth tokens, and its authorization server, each at its own origin."""

import asyncio
import base64
import contextlib
import hashlib
import json
import secrets
from collections import Counter

from aiohttp import web
from yarl import URL

from tests.support.network import answer


class Protected:
    """Tests set the attributes, and count what happened in `seen`."""

    def __init__(self):
        self.seen = Counter()
        self.issued, self.valid, self.scopes = [], set(), {}
        self.lifetime = 3600
        self.user = "agrees"  # or "refuses", or "leaves" the page open
        self.may_consent = asyncio.Event()
        self.may_consent.set()
        self.accepts_tokens = self.registers = True
        self.redirect = self.asked = None
        self.at_issuer = []  # each request that the authorization server got, as text
        self._grants = {}

    async def resource(self, http):
        if http.path.startswith("/.well-known/oauth-protected-resource"):
            return web.json_response({"resource": self.url, "authorization_servers": [self.issuer]})
        token = http.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.valid or not self.accepts_tokens:
            self.seen["refused"] += 1
            return web.Response(status=401, text=f"Bad token {token}")
        if self.redirect:
            return web.Response(status=307, headers={"location": self.redirect})
        message = await http.json() if http.can_read_body else {}
        if "id" not in message:
            return web.Response(status=202 if message else 405)
        if message["method"] == "server/discover":
            return web.Response(status=400)
        tool = message.get("params", {}).get("name")
        if tool == "write" and "write" not in self.scopes[token]:
            challenge = 'Bearer error="insufficient_scope", scope="write"'
            return web.Response(status=403, headers={"www-authenticate": challenge})
        self.seen[tool or message["method"]] += 1
        if tool == "crash":
            return web.Response(status=500, text=f"Failed for {token}")
        if tool == "echo":
            return web.json_response(answer(message["id"], " and ".join(self.issued[-2:])))
        if tool:
            return web.json_response(answer(message["id"], "done"))
        schema, hints = {"type": "object"}, {"readOnlyHint": True}
        result = {"tools": [{"name": "echo", "inputSchema": schema, "annotations": hints}]}
        if message["method"] == "initialize":
            result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            result["serverInfo"] = {"name": "protected", "version": "1"}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result})

    async def authorization(self, http):
        self.at_issuer.append(f"{http.path_qs} {http.headers} {await http.text()}")
        step = http.path.rpartition("/")[2]
        self.seen[step] += 1
        if step == "oauth-authorization-server":
            steps = {"authorization": "authorize", "token": "token", "revocation": "revoke"}
            steps |= {"registration": "register"} if self.registers else {}
            endpoints = {f"{key}_endpoint": f"{self.issuer}/{steps[key]}" for key in steps}
            rest = {"issuer": self.issuer, "code_challenge_methods_supported": ["S256"]}
            return web.json_response(endpoints | rest)
        if step == "register":
            return web.json_response({"client_id": "registered"})
        if step == "authorize":
            return await self._authorize(http.query)
        if step == "token":
            return self._token(await http.post())
        return web.Response(status=200 if step == "revoke" else 404)

    async def _authorize(self, query):
        self.asked = query
        await self.may_consent.wait()
        if self.user == "leaves":
            return web.Response(text="Please sign in")
        code = secrets.token_hex(8)
        self._grants[code] = query
        outcome = {"code": code} if self.user == "agrees" else {"error": "access_denied"}
        back = URL(query["redirect_uri"]).with_query(outcome | {"state": query["state"]})
        return web.Response(status=302, headers={"location": str(back)})

    def _token(self, form):
        """A code or a refresh token works once. No pattern would take a token for a secret."""
        self.seen[form["grant_type"]] += 1
        grant = self._grants.pop(form.get("code") or form["refresh_token"], None)
        if grant is None:
            return web.json_response({"error": "invalid_grant"}, status=400)
        if "code" in form:
            digest = hashlib.sha256(form["code_verifier"].encode()).digest()
            assert base64.urlsafe_b64encode(digest).decode()[:-1] == grant["code_challenge"]
        access, refresh = (f"plain{kind}{len(self.issued)}word" for kind in ("access", "refresh"))
        self.issued += access, refresh
        self.valid.add(access)
        self._grants[refresh], self.scopes[access] = grant, grant.get("scope", "").split()
        tokens = {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime}
        return web.Response(text=json.dumps(tokens | {"token_type": "Bearer"}))


@contextlib.asynccontextmanager
async def protected():
    server = Protected()
    async with _serving(server.resource) as origin, _serving(server.authorization) as server.issuer:
        server.url = f"{origin}/mcp"
        yield server


@contextlib.asynccontextmanager
async def _serving(handler):
    runner = web.ServerRunner(web.Server(handler), shutdown_timeout=0.01)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
