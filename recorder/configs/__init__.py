"""Put the proxy in front of the servers in a client's config, and take it out again.

- A config is edited as text, so every byte outside the changed values is kept.
- An entry is wrapped only if unwrapping the result gives back the original text exactly.
- A backup is saved first, and the file is replaced in one step.
- Header values never reach a command line, and a dry run shows no value that it leaves unchanged.
"""
