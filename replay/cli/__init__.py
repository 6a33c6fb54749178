"""The `replay` command."""

import gc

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


def main() -> None:
    gc.set_threshold(200_000)  # a log is read into many small objects, and few are garbage
    program.run()
