"""Where each client keeps its config files."""

import os
from pathlib import Path

from platformdirs import user_config_path

from recorder.errors import UserError


def known_files() -> dict[str, list[Path]]:
    """For each client's name, the user's files and then those of the current folder."""
    home, here = Path.home(), Path.cwd()
    apps = user_config_path(roaming=True)
    desktop = "Claude/claude_desktop_config.json"
    # Windows gives a packaged app a private copy of %APPDATA%.
    packaged = user_config_path().glob(f"Packages/Claude_*/LocalCache/Roaming/{desktop}")
    return {
        "claude-desktop": [apps / desktop, *packaged],
        "claude-code": [_folder("CLAUDE_CONFIG_DIR", home) / ".claude.json", here / ".mcp.json"],
        "cursor": [home / ".cursor/mcp.json", here / ".cursor/mcp.json"],
        "vscode": [apps / "Code/User/mcp.json", here / ".vscode/mcp.json"],
        "codex": [
            _folder("CODEX_HOME", home / ".codex") / "config.toml",
            here / ".codex/config.toml",
        ],
        "gemini": [home / ".gemini/settings.json", here / ".gemini/settings.json"],
        "windsurf": [
            home / ".codeium/windsurf/mcp_config.json",
            (apps if os.name == "nt" else home / ".config") / "devin/mcp_config.json",
        ],
    }


def find_files(config: str) -> list[Path]:
    """The files that CONFIG stands for: itself, or those of the client that it names."""
    path = Path(os.path.expanduser(config))
    if os.path.isfile(path):
        return [path]
    clients = known_files()
    name = config.lower().replace(" ", "-").replace("_", "-")
    name = {"vs-code": "vscode", "gemini-cli": "gemini"}.get(name, name)
    if name not in clients:
        raise UserError(f"{config} is neither a file nor a client ({', '.join(clients)}).")
    found = {file.resolve(): file for file in clients[name] if os.path.isfile(file)}
    if not found:
        raise UserError(f"No config of {name} at {' or '.join(map(str, clients[name]))}.")
    return list(found.values())


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
