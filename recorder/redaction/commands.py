"""Passwords that a program takes under an option of one letter, in a list or in a line of text."""

from collections.abc import Iterator

from recorder.protocol.keys import PLACEHOLDER_START
from recorder.redaction.lazy import lazy
from recorder.redaction.values import SecretSpan, secret_in

# For each family of programs, what stands before the password in "PREVIOUS_ARGUMENT ARGUMENT".
_OPTIONS = {
    r"mysql[a-z]*|mariadb[a-z-]*|7za?|unrar": r"\S* -p",
    r"sshpass|mongo[a-z]*|login|xfreerdp": r"-p |\S* (?:-p|/p:)",
    r"cqlsh|twine|cypher-shell|[Pp]s[Ee]xec|rabbitmqadmin|[a-z]+-keychain": r"-p ",
    r"schtasks": r"/(?i:r?p) ",
    r"redis-cli|valkey-cli": r"-a ",
    r"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[a-z]+|security import": r"-P ",
    r"ssh-keygen": r"-[NP] ",
    r"snmp(?:[a-z]*walk|get|set)": r"-[AX] ",
    r"ldap[a-z]+": r"-w ",
    r"curl|etcdctl": r"(?:-[a-zA-Z]{0,4}u |--(?:proxy-)?user |\S* (?:-u|--user=))"
    r"(?:(?=[\w-]{16,}+(:)$)|[^\s:]*:(?!\d{1,5}$))|-b \w+=",
    r"smbclient|rpcclient|lftp": r"-[uU] [^\s%,]+[%,]",
    r"sqlplus|expdp|impdp": r"\S* \w+/(?=[^@]*+(@.*))",
    r"openssl": r"-\w+ pass:|-[kK] ",
    r"secret set": r"(?:--body|-b|--value) ",
}
CUE = rb"""(?:%b)(?:\\*["'],|\s)\s*(?:\S+\s+){0,3}(?:\S*["'])?(?:-|/[a-zA-Z]|\w+/\S+@)""" % (
    "|".join(_OPTIONS).encode()
)

_PROGRAMS = [
    (lazy(rf"(?<!\w)(?<!\w-)(?:{names})(?![\w-])".encode()), lazy(f"(?:{before})(?=.)".encode()))
    for names, before in _OPTIONS.items()
]
# The arguments of a shell line, or of a list such as ["curl", "-u", "bob:x"].
_ARGUMENT = lazy(
    rb"""(?x) (?:\\*+["'],\s*+|\\*+["']?(?:\ |\\\r?\n)++) (?P<quote>\\*+["'])?
    (?P<text> (?(quote) [^"'\\\n]*+
              | (?:[^\s"'\\;|&`]++|(?<=[ \\])\\(?=[\\\w])|&(?=\w)|'[^\s']*+'|"[^\s"]++")++ ) )"""
)
_MAX_ARGUMENTS = 30


def password_at(command: bytes, previous: bytes, argument: bytes) -> SecretSpan | None:
    """The password in an argument. `command` is the text that may name the program."""
    for program, before in _PROGRAMS:
        if program().search(command) and (found := before().match(previous + b" " + argument)):
            start = found.end() - len(previous) - 1
            value = argument[start:].removesuffix(found[1] if found.lastindex else b"")
            if len(value) > 2 and value[0] == value[-1] and value[0] in b"\"'":
                start, value = start + 1, value[1:-1]
            return secret_in("password", value, start) if start >= 0 else None
    return None


def in_command(data: bytes, cue: int) -> Iterator[SecretSpan]:
    program = next(filter(None, (name().match(data, cue) for name, _ in _PROGRAMS)), None)
    if program is None:
        return
    at, previous = program.end(), b""
    for _ in range(_MAX_ARGUMENTS):
        argument = _ARGUMENT().match(data, at, at + 2000)
        if not argument or PLACEHOLDER_START in argument["text"] or argument["text"] == program[0]:
            return
        text = argument["text"]
        is_variable = not argument["quote"] and b"," in argument[0][:3]
        is_candidate = previous.startswith((b"-", b"/")) or text[:1] in b"-/" or b"@" in text
        if is_candidate and not is_variable and (span := password_at(program[0], previous, text)):
            offset = argument.start("text")
            yield SecretSpan(offset + span.start, offset + span.end, span.secret)
            return
        at, previous = argument.end(), argument["text"]
