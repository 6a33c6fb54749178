"""Send a recording's requests to a live server, and compare its answers with the recorded ones.

`run` plays each session of a `Baseline` in a `LiveSession`. These always hold:

- A request that may write is sent only if the user allowed it (`safety`).
- A placeholder is never sent, nor a recorded id whose live counterpart is in doubt (`ids`).
- A step that was not run is reported with its reason, and a run that checked no call fails.
"""

TIMEOUT_SECONDS = 30.0
