"""The `recorder` command."""

from recorder.cli.program import Program

program = Program("recorder", ["record", "demo", "wrap", "unwrap", "approve", "prune"])
main = program.run
