"""The log: one SQLite file of events, and the journals that hold them on their way into it.

- An event is in a journal before its message is sent, so it survives `kill -9`.
- Events are only appended, and appending one twice changes nothing. So any process may move any
  journal into the log.
- A log that cannot be written never stops traffic. Events that are lost leave a `gap` event.
- Every released format opens whole. A file that is no log is refused untouched.
"""
