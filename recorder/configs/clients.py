"""Where each client keeps its config files."""

import os
import sys
from pathlib import Path

from recorder.errors import UserError


def known_files() -> dict[str, list[Path]]:
    """For each client's name, the user's files and then those of the current folder."""
    home, here = Path.home(), Path.cwd()
    xdg = _folder("XDG_CONFIG_HOME", home / ".config")
    apps, zed, goose, devin = xdg, xdg / "zed", xdg / "goose", home / ".config/devin"
    if sys.platform == "darwin":  # where only terminal programs heed XDG_CONFIG_HOME
        apps, zed = home / "Library/Application Support", home / ".config/zed"
    elif sys.platform == "win32":
        apps = _folder("APPDATA", home / "AppData/Roaming")
        zed, goose, devin = apps / "Zed", apps / "Block/goose/config", apps / "devin"
    if os.environ.get("GOOSE_PATH_ROOT"):
        goose = Path(os.environ["GOOSE_PATH_ROOT"], "config")
    codex = _folder("CODEX_HOME", home / ".codex")
    desktop = "Claude/claude_desktop_config.json"
    # Windows gives a packaged app a private copy of %APPDATA%.
    packages = _folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    packaged = packages.glob(f"Claude_*/LocalCache/Roaming/{desktop}")
    copilot = [_folder("COPILOT_HOME", home / ".copilot") / "mcp-config.json", here / ".mcp.json"]
    cline = "settings/cline_mcp_settings.json"
    return {
        "claude-desktop": [apps / desktop, *packaged],
        "claude-code": [_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json", here / ".mcp.json"],
        "cursor": [home / ".cursor/mcp.json", here / ".cursor/mcp.json"],
        "vscode": [apps / "Code/User/mcp.json", here / ".vscode/mcp.json", *copilot],
        "codex": [codex / "config.toml", here / ".codex/config.toml"],
        "gemini": [home / ".gemini/settings.json", here / ".gemini/settings.json"],
        "windsurf": [home / ".codeium/windsurf/mcp_config.json", devin / "mcp_config.json"],
        "opencode": [
            folder / name
            for folder in (xdg / "opencode", here, here / ".opencode")
            for name in ("opencode.json", "opencode.jsonc")
        ],
        "zed": [zed / "settings.json", here / ".zed/settings.json"],
        "goose": [goose / "config.yaml"],
        "continue": [
            home / ".continue/config.yaml",
            *_configs_in(home / ".continue/mcpServers"),
            *_configs_in(here / ".continue/mcpServers"),
        ],
        "copilot": [*copilot, here / ".github/mcp.json"],
        "cline": [
            _folder("CLINE_DATA_DIR", _folder("CLINE_DIR", home / ".cline") / "data") / cline,
            apps / "Code/User/globalStorage/saoudrizwan.claude-dev" / cline,
        ],
        "lm-studio": [home / ".lmstudio/mcp.json"],
    }


def find_files(config: str) -> list[Path]:
    """The files that CONFIG stands for: itself, or those of the client that it names."""
    path = Path(os.path.expanduser(config))
    if os.path.isfile(path):
        return [path]
    clients = known_files()
    name = config.lower().replace(" ", "-").replace("_", "-")
    name = {"vs-code": "vscode", "lmstudio": "lm-studio"}.get(name, name.removesuffix("-cli"))
    if name not in clients:
        raise UserError(f"{config} is neither a file nor a client ({', '.join(clients)}).")
    found = {file.resolve(): file for file in clients[name] if os.path.isfile(file)}
    if not found:
        raise UserError(f"No config of {name} at {' or '.join(map(str, clients[name]))}.")
    return list(found.values())


def _configs_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if path.suffix in (".json", ".yaml", ".yml"))


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
