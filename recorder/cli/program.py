"""What both commands share: a default subcommand, lazy imports, and errors in one line."""

import importlib
import inspect
import io
import os
import re
import sys
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, NamedTuple

import typer

from recorder import __version__
from recorder.errors import UserError
from recorder.terminal import is_broken_pipe, warn

_UsageError: Any = typer.BadParameter.__base__
"""Click's in an older typer, and typer's own in a newer one."""
_BROKEN_PIPE = 141
"""What a shell reports for a program that SIGPIPE has ended."""


class Program(NamedTuple):
    name: str
    subcommands: list[str]
    """Modules under `NAME.cli`, each with a function `command`. The first is the default."""

    def run(self) -> None:
        """Run the command line and exit. Only the subcommand that runs is imported."""
        # On Windows a pipe or a file would get an old code page, which lacks most letters.
        is_chosen = sys.platform != "win32" or "PYTHONIOENCODING" in os.environ
        for stream in sys.stdout, sys.stderr:
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(
                    encoding=None if is_chosen else "utf-8", errors="backslashreplace"
                )
        args = sys.argv[1:]
        if args == ["--version"]:
            return print(self.name, __version__)
        if args in (["help"], ["-h"]):
            args = ["--help"]
        chosen, title = None, self.name
        if args and args[0] in self.subcommands:
            chosen = args.pop(0)
            title += f" {chosen}"
        command = self.command(chosen, list_others=not chosen and "--help" in args)
        try:
            if args and not chosen:
                self._refuse_misspelling(args[0])
            if "--" in args and not any(args[args.index("--") + 1 :][:1]):
                raise UserError("No command follows the --. Is a shell variable not set?")
            if _has_stray_words(command, args):
                raise UserError(f"Put -- before the server's command. See '{title} --help'.")
            sys.exit(command.main(args, prog_name=title, standalone_mode=False))
        except SystemExit as stopped:
            # Typer exits 1 when a reader such as `head` has left, but 1 means a difference here.
            if isinstance(stopped.__context__, BrokenPipeError):
                sys.exit(_BROKEN_PIPE)
            raise
        except OSError as error:
            if is_broken_pipe(error):
                os._exit(_BROKEN_PIPE)  # a flush would fail again
            raise
        except typer.Abort:
            sys.exit(130)
        except _UsageError as error:
            complaint = error.format_message()
            if not complaint.endswith((".", "?")):
                complaint += "."
            warn(f"{complaint} See '{title} --help'.", self.name)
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
        settings = {"help_option_names": ["-h", "--help"]}
        app.command(help=text, epilog=epilog, context_settings=settings)(function)
        return typer.main.get_command(app)

    def _refuse_misspelling(self, word: str) -> None:
        if word.isalpha() and not os.path.isfile(word):
            for meant in get_close_matches(word.lower(), self.subcommands[1:], 1, cutoff=0.7):
                raise UserError(f"There is no command {word}. Did you mean '{self.name} {meant}'?")

    def _function(self, name: str) -> Any:
        module = "import_" if name == "import" else name
        return importlib.import_module(f"{self.name}.cli.{module}").command

    def _summary(self, name: str) -> str:
        return (self._function(name).__doc__ or "").partition("\n")[0]


def _has_stray_words(command: Any, args: list[str]) -> bool:
    """Whether a server's command begins before `--`, where its options would be taken for ours."""
    ours = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
    head = takewhile(lambda word: word.partition("=")[0] in ours or word[:1] != "-", args)
    return bool(command.make_context("", list(head), resilient_parsing=True).params.get("command"))
