"""Values that may differ from run to run: finding them, pairing them and naming them.

`shapes` and `times` find them in text, `counterparts` pairs those of two runs, `tokens` puts a
token in their place, and `places` maps folders. A shape only makes a value a candidate: nothing
here decides that a difference is excused. No input is changed.
"""
