"""Notes and warnings, which tell a model that it is stuck. Under every option:

1. Every call reaches the server, unless a rule refuses it in plain words.
2. An answer is withheld only from a conversation that provably has it.
3. A success stays a success.
4. The model sees what the proxy says, also in an app that shows only `structuredContent`.
"""
