"""What the proxy may do beyond recording: the policy file, as typed sections."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert, field

Globs = tuple[str, ...]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0, le=1e9)]
Name = Annotated[str, Meta(min_length=1)]


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A mistyped key must not switch a guard off in silence."""


class Repeats(Section, frozen=True):
    notes: bool = True
    full_answers: Positive = 2
    deterministic: Globs = ()
    idle_seconds: Seconds = 120
    answer_seconds: Seconds = 300
    other_calls: Positive = 25
    single_client: bool = False
    learn: bool = False
    warn_loops: bool = False
    advice: bool = True
    stop_after: Positive | None = None

    @property
    def warns(self) -> bool:
        """A model is warned before it is stopped."""
        return self.warn_loops or self.stop_after is not None


class Probe(Section, frozen=True):
    tool: Name
    path: str = ""
    arguments: dict[str, object] = {}


class Group(Section, frozen=True):
    name: Name
    tools: Globs
    when: Probe | None = None
    guidance: str = ""


class Tools(Section, frozen=True):
    mode: Literal["full", "core", "auto"] = "full"
    core: Globs = ()
    hide: Globs = ()
    optional: Globs = ()
    budget: Positive = 5000
    loader: Name | None = None
    groups: tuple[Group, ...] = ()

    def __post_init__(self) -> None:
        names = [group.name for group in self.groups]
        if len(set(names)) < len(names):
            raise ValueError("Two groups have the same name")

    @property
    def may_change(self) -> bool:
        """Whether a group can join or leave the listing."""
        return self.mode != "full" and bool(self.loader or any(each.when for each in self.groups))


class Sql(Section, frozen=True):
    read_only: dict[str, Name] = {}
    writes: Literal["refuse", "confirm", "allow"] = "refuse"
    dialect: Name | None = None

    @property
    def is_on(self) -> bool:
        return bool(self.read_only) and self.writes != "allow"


class ArgumentRule(Section, frozen=True):
    tool: Name
    argument: Name
    unless: Globs = ()
    outside: Name | None = None


class Confirm(Section, frozen=True):
    risky: bool = False
    tools: Globs = ()
    rules: tuple[ArgumentRule, ...] = ()
    timeout_seconds: Seconds = 120
    yes: bool = False


class ReadTool(Section, frozen=True):
    tool: Name
    path: Name = "path"


class WriteTool(ReadTool, frozen=True):
    content: Name = "content"


class Edit(Section, frozen=True):
    read: ReadTool
    write: WriteTool
    name: Name = "edit_snippet"
    size: ReadTool | None = None
    trust_reads: bool = False


class Identifiers(Section, frozen=True):
    propagate: bool = False


class Policy(Section, frozen=True):
    repeats: Repeats = field(default_factory=Repeats)
    tools: Tools = field(default_factory=Tools)
    sql: Sql = field(default_factory=Sql)
    confirm: Confirm = field(default_factory=Confirm)
    edit: Edit | None = None
    identifiers: Identifiers = field(default_factory=Identifiers)
    arguments_as_body: dict[str, Name] = {}

    @property
    def own_tools(self) -> tuple[str | None, str | None]:
        """The tools that the proxy adds."""
        return self.edit.name if self.edit else None, self.tools.loader

    @property
    def filters(self) -> bool:
        """Whether any tool may be left out of the listing."""
        return self.tools.mode != "full" or bool(self.tools.hide)

    @property
    def guards(self) -> bool:
        """Whether any call may be stopped, so that a line that cannot be read must be too."""
        asks = self.confirm.risky or self.confirm.tools or self.confirm.rules
        return bool(asks or self.filters or self.sql.is_on)


def known_settings(logged: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The part of a logged policy that this build can read, and the names of the other keys."""
    known, unknown = {}, []
    for name, section in logged.items():
        if _is_valid({name: section}):
            known[name] = section
        elif isinstance(section, dict) and _is_valid({name: {}}):
            known[name] = {
                k: value for k, value in section.items() if _is_valid({name: {k: value}})
            }
            unknown += [f"{name}.{key}" for key in section if key not in known[name]]
        else:
            unknown.append(name)
    return known, unknown


def _is_valid(settings: dict[str, Any]) -> bool:
    try:
        convert(settings, Policy)
    except ValidationError:
        return False
    return True
