"""The event-sourced core, which live traffic, replay, what-if and the mock all run.

`proxy.Proxy` takes one input at a time: `decide` turns it into events, the events are stored, and
`state.apply` folds them into the state. These invariants hold:

- There is no I/O, clock or async here. Time is part of each input.
- Only `state.apply` changes the state, and it sees only stored events. Beside the state there are
  just the calls in flight, and the live values that the log holds in redacted form.
- The core imports no rule. It is given them, as `rule.Rule` describes.
"""
