"""Sessions into a log: from exports, other logs, other recorders' files and transcripts.

A file is known by its content. Every event is checked and redacted, an import is whole or not at
all, and importing a file again adds only what is new. A transcript's reader, in `formats/`, fills a
`Dialogue`; that becomes `Traffic`, which goes through the core as a live session does.
"""
