"""`replay verify`."""

from typing import Any

from recorder.cli.endpoints import upstream_options
from recorder.cli.options import with_options
from recorder.transports.connect import Upstream
from replay.cli.comparing import Junit, conclude, verify_options
from replay.cli.options import AsJson, LogPath


@with_options(upstream=upstream_options, options=verify_options)
def command(
    log: LogPath,
    *,
    upstream: Upstream | None,
    options: dict[str, Any],
    as_json: AsJson = False,
    junit: Junit = None,
) -> None:
    """Check that a live server still answers as it was recorded.

    Only tools that the server marks read-only or deterministic are run, and those that --allow
    names. A value may differ only where the server is seen to vary; to see that, a second server
    process gets the same calls. The exit status is 1 if anything else differs, or if no call
    could be checked.

    Example:

        replay verify session.db --allow 'create_*' -- python server.py
    """
    from replay.api import verify

    conclude(verify(log, upstream, **options), as_json, junit, log)
