"""The `recorder` command. Each subcommand is a module with a function `command`.

- Bad usage or input is a `UserError`, shown in one line, with exit status 2.
- While the proxy runs on stdio, stdout holds only MCP messages.
- `--help` imports every subcommand, so each imports its heavy modules only when it runs.
"""

from recorder.cli.program import Program

program = Program(
    "recorder",
    ["record", "demo", "wrap", "unwrap", "doctor", "login", "logout", "approve", "prune", "scrub"],
)
main = program.run
