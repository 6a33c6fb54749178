"""The one normaliser: verify, snapshots and diff all see answers through it.

It puts tokens such as `<uuid-1>` in place of what differs from run to run. A `Normaliser` takes the
first run, and a `Follower` the second. Equal values get equal tokens, and no input is changed.
"""

from replay.normalise.following import Follower
from replay.normalise.tokens import Normaliser

__all__ = ["Follower", "Normaliser"]
