"""The one normaliser: verify, snapshots and diff all see answers through it."""

from replay.normalise.following import Follower
from replay.normalise.tokens import Normaliser

__all__ = ["Follower", "Normaliser"]
