"""The `replay` command."""

from recorder.cli.program import Program

program = Program(
    "replay",
    [
        "show",
        "serve",
        "config",
        "verify",
        "snapshot",
        "diff",
        "stats",
        "report",
        "model",
        "import",
        "export",
    ],
)
main = program.run
