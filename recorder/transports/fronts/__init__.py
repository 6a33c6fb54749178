"""The client's side. A front gives a session what the client sends, and sends what comes back.

    stdio                 one session, on threads
    sse, websocket        a session for each `connection`
    http                  `gateway` finds a request's `channel`, which opens an `exchange` for it

`network` runs the last two kinds in an event loop. Nothing is read from a client that `listening`
does not let in. A client that stops reading holds up no other, and one that waits when the proxy
stops gets an error.
"""
