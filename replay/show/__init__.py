"""A session as a timeline with its loops, in text or JSON.

A timeline is built in one pass and keeps a small row for each request, never a body. It knows no
rule by name: what a rule did comes from each event's `action` and `outcome`. The same log always
gives the same output, and recorded text reaches a terminal only through `printable`.
"""
