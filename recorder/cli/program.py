"""What both commands share: a default subcommand, lazy imports, and errors in one line."""

import importlib
import inspect
import io
import re
import sys
from typing import Any, NamedTuple

import typer

from recorder import __version__
from recorder.errors import UserError
from recorder.terminal import warn


class Program(NamedTuple):
    name: str
    subcommands: list[str]
    """Modules under `NAME.cli`, each with a function `command`. The first is the default."""

    def run(self) -> None:
        """Run the command line and exit. Only the subcommand that runs is imported."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for a locale that lacks a letter
        args = sys.argv[1:]
        if args == ["--version"]:
            return print(self.name, __version__)
        chosen = args.pop(0) if args and args[0] in self.subcommands[1:] else None
        title = f"{self.name} {chosen}" if chosen else self.name
        command = self.command(chosen, list_others=not chosen and "--help" in args)
        try:
            sys.exit(command.main(args, prog_name=title, standalone_mode=False))
        except typer.Abort:
            sys.exit(130)
        except typer.TyperException as error:
            warn(f"{error.format_message()} See '{title} --help'.", self.name)
        except UserError as error:
            warn(str(error), self.name)
        sys.exit(2)

    def command(self, name: str | None, list_others: bool = False) -> Any:
        function = self._function(name or self.subcommands[0])
        # `\b` tells the help formatter to keep the lines of an indented paragraph.
        text = re.sub(r"\n\n(?= )", "\n\n\b\n", inspect.getdoc(function) or "")
        epilog = None
        if list_others:
            rows = (f"  {other:<9} {self._summary(other)}" for other in self.subcommands[1:])
            epilog = "\n".join(["\b", f"Other commands ({self.name} COMMAND --help):", *rows])
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(help=text, epilog=epilog)(function)
        return typer.main.get_command(app)

    def _function(self, name: str) -> Any:
        module = "import_" if name == "import" else name
        return importlib.import_module(f"{self.name}.cli.{module}").command

    def _summary(self, name: str) -> str:
        return (self._function(name).__doc__ or "").partition("\n")[0]
