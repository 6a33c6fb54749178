"""Keeps secrets out of the log. Live traffic never passes through here."""

from recorder.log.redaction.names import is_secret_name
from recorder.log.redaction.redactor import Redactor
from recorder.log.redaction.values import PLACEHOLDER

__all__ = ["PLACEHOLDER", "Redactor", "is_secret_name"]
