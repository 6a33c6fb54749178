"""`--learn`: which tools the log shows to be deterministic.

`evidence` weighs events, `tables` keeps its result in the log so that no event is weighed twice,
and `learner`, with its `worker`, keeps those tables up to date for a live proxy.
"""
