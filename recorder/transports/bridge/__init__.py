"""Join a front in an event loop to its server.

    relay     Streamable HTTP on both sides: an exchange with the server for each of the client's
    bridge    Streamable HTTP in front of any other back: all exchanges share one connection
    link      a blocking `Back`, used from the loop

These only deliver. Ids, routes and refusals on a shared connection are `core.multiplex`'s.
"""
