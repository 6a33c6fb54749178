"""The policy options of a command line, and the policy file that one of them names."""

import os
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from recorder.errors import UserError
from recorder.policy import Globs, Policy
from recorder.protocol import paths


class Overlay(Struct, frozen=True):
    """The policy options of a command line. They lie over the default or a recorded policy."""

    file: Path | None = None
    deterministic: Globs = ()
    notes: bool | None = None
    learn: bool = False
    warn_loops: bool = False
    single_client: bool = False
    yes: bool = False
    stop_after: int | None = None
    no_advice: bool = False

    def over(self, base: Policy | None = None) -> Policy:
        policy = base or Policy()
        if self.file:
            policy = _read(self.file.expanduser(), policy)
        repeats, confirm = policy.repeats, policy.confirm
        notes = repeats.notes or self.learn or bool(self.deterministic)
        repeats = replace(
            repeats,
            notes=notes if self.notes is None else self.notes,
            deterministic=tuple(dict.fromkeys(repeats.deterministic + self.deterministic)),
            learn=repeats.learn or self.learn,
            warn_loops=repeats.warn_loops or self.warn_loops,
            stop_after=self.stop_after or repeats.stop_after,
            advice=repeats.advice and not self.no_advice,
            single_client=repeats.single_client or self.single_client,
        )
        confirm = replace(confirm, yes=confirm.yes or self.yes)
        return replace(policy, repeats=repeats, confirm=confirm)


def _read(path: Path, base: Policy) -> Policy:
    """`base`, with each key that the file sets replaced."""
    import tomllib

    try:
        merged = msgspec.to_builtins(base)
        typed = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for name, section in typed.items():
            both = isinstance(section, dict) and isinstance(merged.get(name), dict)
            merged[name] = merged[name] | section if both else section
        policy = _with_absolute_folders(msgspec.convert(merged, Policy), path.parent)
        _refuse_idle_guards(typed, policy)
        for group in policy.tools.groups:
            if group.when and (probed := paths.without_spare_dots(group.when.path)):
                paths.parse(probed)
        if policy.sql.is_on:
            from recorder.versions import require_recent  # other starts need no package's metadata

            require_recent("sqlglot", "The SQL guard")
        if policy.sql.dialect:
            from recorder.rules.sql.statements import check_dialect

            check_dialect(policy.sql.dialect)
    except OSError as error:
        raise UserError(f"Cannot read the policy file {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise UserError(f"Bad policy file {path}: it is not saved as UTF-8.") from error
    except (ValueError, RecursionError, UserError) as error:
        cause = str(error).replace("Object contains unknown field", "unknown key")
        raise UserError(f"Bad policy file {path}: {cause.replace('`$.', '`')}") from error
    return policy


def _refuse_idle_guards(typed: dict[str, Any], policy: Policy) -> None:
    """A file that lacks one key would look like a guard, and let every call through."""
    tools = typed.get("tools", {}).keys()
    if tools & {"core", "groups"} and "mode" not in tools and policy.tools.mode == "full":
        raise ValueError('tools.core and tools.groups do nothing without mode = "core" or "auto"')
    if "sql" in typed and policy.sql.writes != "allow" and not policy.sql.read_only:
        raise ValueError('[sql] does nothing without read_only = { TOOL = "ARGUMENT" }')


def _with_absolute_folders(policy: Policy, beside: Path) -> Policy:
    """A folder in a policy file is relative to that file, wherever the client starts the proxy."""
    rules = tuple(
        replace(rule, outside=os.path.abspath(beside / os.path.expanduser(rule.outside)))
        if rule.outside
        else rule
        for rule in policy.confirm.rules
    )
    return replace(policy, confirm=replace(policy.confirm, rules=rules))
