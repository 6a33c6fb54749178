"""`replay model`: a real model in front of the recorded tools, with notes and without.

`endpoint` talks to the model and `toolbox` to the mock. `passes` runs one conversation between
the two, `experiment` runs and records many, and `results` sums them up.
"""
