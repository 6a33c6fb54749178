"""How each app is set up and started: on the scripted model, with a dummy key and no updates."""

import json
import os
from pathlib import Path

import tomlkit

from tests.apps.model import Step

INSTALLED = Path(os.environ.get("AGENT_APPS", ""))
NODE_PROGRAMS = INSTALLED / "js/node_modules/.bin"


class AgentApp:
    name: str
    config: str
    """The file that lists its servers, under its home."""

    def __init__(self, home, url):
        self.home, self.url = home, url

    @property
    def wrapped_as(self):
        """What `recorder wrap` is given."""
        return self.name

    def configure(self, servers):
        path = self.home / self.config
        path.parent.mkdir(parents=True, exist_ok=True)
        dump = tomlkit.dumps if path.suffix == ".toml" else json.dumps
        path.write_text(dump(self.settings(servers)))

    def settings(self, servers):
        return {"mcpServers": servers}

    def environment(self):
        return {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": f"{self.url}/v1"}


class ClaudeCode(AgentApp):
    name, config = "claude-code", ".claude.json"

    def settings(self, servers):
        return {
            "mcpServers": servers,
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(self.home / "project"): {"hasTrustDialogAccepted": True}},
        }

    def environment(self):
        return {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": self.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
            "CLAUDE_CODE_TMPDIR": str(self.home),
            "ENABLE_TOOL_SEARCH": "false",
            "MCP_CONNECTION_NONBLOCKING": "0",
            "MCP_CONNECT_TIMEOUT_MS": "60000",
        }

    def interactive_command(self):
        allowed = "--allowedTools=mcp__fs,mcp__git,mcp__memory,Agent"
        return [NODE_PROGRAMS / "claude", "--permission-mode=default", allowed]

    def command(self, prompt):
        return [*self.interactive_command(), "-p", prompt]

    def delegate(self, prompt):
        task = {"description": "read", "prompt": prompt, "subagent_type": "general-purpose"}
        return [Step("Agent", task | {"run_in_background": False})]


class Codex(AgentApp):
    name, config = "codex", ".codex/config.toml"

    def settings(self, servers):
        provider = {"name": "local", "base_url": f"{self.url}/v1", "env_key": "OPENAI_API_KEY"}
        trusted = {"required": True, "default_tools_approval_mode": "approve"}
        trusted["startup_timeout_sec"] = 60
        return {
            "model": "scripted",
            "model_provider": "local",
            "check_for_update_on_startup": False,
            "model_providers": {"local": provider | {"wire_api": "responses"}},
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "features": {"plugins": False, "apps": False},
            "projects": {str(self.home / "project"): {"trust_level": "trusted"}},
            "mcp_servers": {name: entry | trusted for name, entry in servers.items()},
        }

    def command(self, prompt):
        return [NODE_PROGRAMS / "codex", "exec", prompt]

    def delegate(self, prompt):
        wait = Step("wait_agent", lambda seen: {"targets": [json.loads(seen[-1])["agent_id"]]})
        return [Step("spawn_agent", {"message": prompt}), wait]


class Gemini(AgentApp):
    name, config = "gemini", ".gemini/settings.json"

    def settings(self, servers):
        auth = {"selectedType": "gemini-api-key"}
        return {
            "mcpServers": servers,
            "security": {"auth": auth, "folderTrust": {"enabled": False}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }

    def environment(self):
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": self.url}

    def interactive_command(self):
        return [NODE_PROGRAMS / "gemini", "-m", "gemini-2.5-flash", "--yolo"]

    def command(self, prompt):
        return [*self.interactive_command(), "-p", prompt]

    def delegate(self, prompt):
        return [Step("invoke_agent", {"agent_name": "generalist", "prompt": prompt})]


class Opencode(AgentApp):
    name, config = "opencode", ".config/opencode/opencode.json"

    def settings(self, servers):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.url}/v1", "apiKey": "dummy"},
            "models": {"scripted": {"limit": {"context": 200_000, "output": 4000}}},
        }
        listed = {
            name: {
                "type": "local",
                "command": [entry["command"], *entry["args"]],
                "environment": entry.get("env", {}),
                "timeout": 60_000,
            }
            for name, entry in servers.items()
        }
        return {
            "autoupdate": False,
            "share": "disabled",
            "model": "local/scripted",
            "enabled_providers": ["local"],
            "provider": {"local": provider},
            "mcp": listed,
        }

    def environment(self):
        unwanted = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        return {f"OPENCODE_DISABLE_{part}": "1" for part in unwanted} | {
            "npm_config_offline": "true"
        }

    def command(self, prompt):
        return [NODE_PROGRAMS / "opencode", "run", *prompt.split()]

    def delegate(self, prompt):
        return [Step("task", {"description": "read", "prompt": prompt, "subagent_type": "general"})]


class Framework(AgentApp):
    config = "mcp.json"
    folder: str

    @property
    def wrapped_as(self):
        return self.home / self.config

    def environment(self):
        return super().environment() | {"OPENAI_AGENTS_DISABLE_TRACING": "1"}

    def command(self, *prompts):
        agent = Path(__file__).parent / "agents" / f"with_{self.name.replace('-', '_')}.py"
        return [INSTALLED / self.folder / "bin/python", "-I", agent, self.wrapped_as, *prompts]


class OpenAIAgents(Framework):
    name, folder = "openai-agents", "oai"


class PydanticAI(Framework):
    name, folder = "pydantic-ai", "pyd"


class LangChain(Framework):
    name, folder = "langchain", "lc"


PROGRAMS = [ClaudeCode, Codex, Gemini, Opencode]
FRAMEWORKS = [OpenAIAgents, PydanticAI, LangChain]
