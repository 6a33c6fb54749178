"""How messages are cut from a stream, wrapped and queued, on either side.

Reading takes linear time and bounded memory, however the reads are split. Nothing here knows of
sessions, and a message's bytes change only where the other transport cannot carry them.
"""
