"""`replay verify`."""

from typing import Any

from recorder.cli.endpoints import upstream_options
from recorder.cli.options import with_options
from recorder.transports.connect import Upstream
from replay.cli.comparing import conclude, verify_options
from replay.cli.options import AsJson, LogPath


@with_options(upstream=upstream_options, options=verify_options)
def command(
    log: LogPath,
    *,
    upstream: Upstream | None,
    options: dict[str, Any],
    as_json: AsJson = False,
) -> None:
    """Check that a live server still answers as it was recorded.

    Only tools that the server marks read-only or deterministic are run, and those that --allow
    names. Timestamps, UUIDs, temp paths and minted ids may differ. The exit status is 1 if
    anything else does, or if no call could be checked.

    Example:

        replay verify session.db --allow 'create_*' -- python server.py
    """
    from replay.api import verify

    conclude(verify(log, upstream, **options), as_json)
