"""Keeps secrets out of the log, by putting placeholders in their place.

- Only the log's copy of a message is changed. What the client and the server receive never is.
- A placeholder is a keyed hash: equal secrets get equal placeholders, which reveal nothing.
- Redacting twice gives the same result as redacting once.
- What could not be checked is stored as one placeholder, never as it came.
"""

from recorder.redaction.names import is_secret_name
from recorder.redaction.redactor import Redactor
from recorder.redaction.values import PLACEHOLDER

__all__ = ["PLACEHOLDER", "Redactor", "is_secret_name"]
