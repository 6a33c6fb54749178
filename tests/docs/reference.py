"""Prints the command reference, from the commands' own help: `make docs`."""

import recorder.cli
import replay.cli


def helps():
    for program in recorder.cli.program, replay.cli.program:
        for name in None, *program.subcommands[1:]:
            title, command = f"{program.name} {name or ''}".strip(), program.command(name)
            context = command.context_class(command, info_name=title, terminal_width=100)
            yield title, command.get_help(context)


def reference():
    sections = "".join(f"\n## {title}\n\n```text\n{text}\n```\n" for title, text in helps())
    return (
        "# Commands\n\nThis is each command's `--help`; `make docs` writes it. `replay` and its "
        "subcommands exit 0, or 1 when\na check finds a difference, or 2 for bad usage or input. "
        f"`recorder` exits with its server's status.\n{sections}"
    )


if __name__ == "__main__":
    print(reference(), end="")
