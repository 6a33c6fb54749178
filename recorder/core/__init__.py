"""The event-sourced core: no I/O, no clock, no async.

`proxy.Proxy` runs one step for each input: `decide` turns it into events, the events are stored,
and `state.apply` folds them into the state. Live traffic, replay and the mock all run this code.
"""
