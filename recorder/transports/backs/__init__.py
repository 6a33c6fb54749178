"""The server's side: a `process`, or a `remote` server by `http` or `websocket`.

`client` makes one HTTP request, and `posting` follows one message to its answer.

A back sends each message once, and makes up none. It reports a request that will get no answer,
and the session then decides what to do. Credentials go to the origin of the user's URL only.
"""
