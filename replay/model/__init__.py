"""`replay model`: a real model in front of the recorded tools, under each of several policies.

`endpoint` talks to the model and `toolbox` to the mock. `passes` runs one conversation between
the two, from a `context`. `experiment` runs and records many in each of the `arms`, and `results`
sums them up. No server is ever started, and the recording is only read.
"""
