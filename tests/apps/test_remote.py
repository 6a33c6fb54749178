"""An app accepts what `wrap` makes of its URL entry."""

import json

from tests.apps.apps import INSTALLED, Opencode
from tests.apps.desk import has_manual, in_apps
from tests.support.network import HTTP, listening


@in_apps(Opencode)
def test_a_url_entry_with_a_token_works_wrapped(desk, model, tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDER_TOKEN", "dummy-token-0123456789")
    desk.environment["GIT_TOKEN"] = "dummy-token-0123456789"
    server = INSTALLED / "git/bin/mcp-server-git"
    with listening(tmp_path / "far.db", HTTP, "--", server, quiet=False) as (_, url):
        desk.install()
        config = desk.app.home / desk.app.config
        headers = {"Authorization": "Bearer {env:GIT_TOKEN}"}
        entry = {
            "type": "remote",
            "url": url,
            "oauth": False,
            "headers": headers,
            "timeout": 90_000,
        }
        config.write_text(json.dumps(json.loads(config.read_text()) | {"mcp": {"git": entry}}))
        desk.wrap()
        script = model.script(desk.show)

        desk.run(script)

    assert has_manual(script.seen[0])
    assert [session["name"] for session in desk.replayed()["sessions"]] == ["git"]
