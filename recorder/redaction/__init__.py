"""Keeps secrets out of the log. Live traffic never passes through here."""

from recorder.redaction.names import is_secret_name
from recorder.redaction.redactor import Redactor
from recorder.redaction.values import PLACEHOLDER

__all__ = ["PLACEHOLDER", "Redactor", "is_secret_name"]
