"""Whether what stands around a word shows that it is a secret, in any syntax or language.

The more the word could be something else, the plainer the hint must be: `_HINTS` has those that
suffice for each look. Agents send ids back, so a word that is called an id is always kept.
"""

from collections.abc import Callable
from functools import cached_property

from recorder.redaction.lazy import Cues, lazy
from recorder.redaction.looks import Look
from recorder.redaction.names import FOREIGN_CUE, is_public_name
from recorder.redaction.views import MARGIN, line_at

_REACH = 240
"""How far from a word a hint counts."""
ESCAPED_REACH = 2 * _REACH
"""The same in JSON, whose escapes are long."""

# Words for a password, for any other secret, for whose it is, and for what needs one.
_PASSWORD = FOREIGN_CUE + (
    rb"|(?i:pass(?:w|phrase|code)|secret|psk|community|\bcred(?:s|ential)|securestring|\{plain"
    rb"|(?:log(?:ging)?|sign) ?[io]n\b|wi-?fi|wpa|\bssid|pw[d_]|\bpw\b|[\w-]pass\b|[_-]p(?:ass|w)"
    rb"|auth\b)|Pass|PASS|Crede|Login|pass(?:[:=]| show)|(?:root|admin|db|my) pass"
)
_KEY = (
    rb"(?i:token|key|auth(?:[^o]|ori[sz])|bearer|cookie|jwt|hmac|fernet|crypt|salt|pepper"
    rb"|licen[cs]e|sessionid|vault|kinit|(?:recovery|backup) code|jeton|ssel\b|chave)"
)
_USER = rb"(?i:user|admin|root|account|connect|bind|data source)"
_OPTION = rb" [-/](?:[apPw]|[ar]p) "
_SERVICE = _OPTION + (
    rb"| -[ckt] |(?i:client|config|access|\bapi\b|sql|ldap|smtp|ftp|ssh|snmp|dns|sign"
    rb"|install|regist|enrol|activat|reset|verif|invit)"
)
_STARTS_CLIENT = rb"(?i:client|init|api|start|setup|configure)"
_OF_PASSWORD, _OF_KEY = Cues(_PASSWORD).occur_in, Cues(_KEY).occur_in
_OF_USER, _OF_SERVICE = Cues(_USER).occur_in, Cues(_SERVICE).occur_in
_CONNECTS = Cues(rb"(?i:connect|bind|ftp|smtp|sql)\w*\(").occur_in

# The same hints in outline, and those that are only syntax, as they stand in JSON too.
_ARGUMENT = rb"""\w\(\s*(?:\\n\s*)?b?\\*["']|["'],\s*(?:\\n\s*)?\\*["']|:@|@/"""
_SETTING_OR_PAIR = (
    rb"""[\w\]] ?=|[a-z]: \\*["']|[A-Z]\\*":|[-_]\w+: |[a-z]:[\w/]|\.\d+ \d|" \\*["]"""
)
_CLIENT_OR_VARIABLE = rb"""%b[(.:]|accounts|[A-Z](?: ?=|\\*":|\w+\(\\*["'])""" % _STARTS_CLIENT
_SYMBOL = rb"\w[!#$%&*@^]"
ANY_HINT = Cues(_PASSWORD, _KEY, _USER, _SERVICE, _ARGUMENT, _SETTING_OR_PAIR, _SYMBOL)
HINT_FOR_HEX = Cues(_PASSWORD, _KEY, _CLIENT_OR_VARIABLE)
_OF_LOGIN = (Cues(_ARGUMENT).occur_in, _OF_USER, _OF_SERVICE, _OF_KEY, _OF_PASSWORD)
_OUTLINES = {
    Look.RANDOM: (Cues(_SETTING_OR_PAIR, _SYMBOL).occur_in, *_OF_LOGIN),
    Look.CHOSEN: _OF_LOGIN,
    Look.HEX: (Cues(_CLIENT_OR_VARIABLE).occur_in, _OF_KEY, _OF_PASSWORD),
    Look.POSSIBLE: (_OF_PASSWORD, _CONNECTS),
}


def may_have_hint(data: bytes, start: int, end: int, look: Look) -> bool:
    """The quick check, which also reads JSON as it came."""
    around = data[max(0, start - ESCAPED_REACH) : end + _REACH]
    return look is Look.PASSWORD or any(occurs_in(around) for occurs_in in _OUTLINES[look])


def is_secret(data: bytes, start: int, end: int, look: Look) -> bool:
    word = _Sighting(data, start, end, look)
    if look is Look.PASSWORD:
        return not _is_public(word)
    if _is_wallet_key(word):
        return True
    if _is_public(word) or _is_looked_up(word):
        return False
    return any(hint(word) for hint in _HINTS[look])


_LABEL = lazy(
    rb"""(?x) (?<![\w.-]) (?<!::) (?P<name>(?:[Pp]age\ )?[\w-][\w.-]*+) [\\"'`*\]]*+
    (?: (?P<sign>\ *+(?:=>?|:=|:(?=[\ "'\\]))\ *+) | [ @\#:]++(?<!:@) ) [<\[]?[b@]?[\\"'`*]*+\Z"""
)
_CALL = lazy(
    rb"""(?x) (?<!\w) (\w++(?:(?:\.|::)new)?+) (?:\ ?\(|(?<=new)\ |:@|\ (?="[^"]++",))
    (?:[^()\[]|\([^()]*+\))*? ["'`]\Z"""
)
_LEADS_IN = lazy(rb"""(?:[:>"'`*/|\t-]|(?<![!=])=|\b(?:is|to)|[^\x00-\x7f]) *+\Z""")
_ENDS = lazy(rb"""\\*+[rn]?["'`]|[ \t|.,;]*+\Z|</""")


class _Sighting:
    """A word, and the text around it."""

    def __init__(self, data: bytes, start: int, end: int, look: Look) -> None:
        self.data, self.start, self.end, self.look = data, start, end, look
        line, reach = line_at(data, start + 1), max(0, start - _REACH)
        self.text = data[start:end]
        self.before = data[max(line.text, reach) : start]
        """On its line, without the margin."""
        self.after = data[end : min(line.end, end + _REACH)]
        self.above = b"\n".join(data[reach : line.start].rsplit(b"\n", 4)[-4:])
        """The three lines before its own."""
        label = _LABEL().search(self.before[-100:])
        self.name = label["name"] if label else b""
        """The word before it, as in `name = X` or `name X`."""
        self._is_assigned = bool(label and label["sign"]) and b"alue" not in self.name
        if b"alue" in self.name:  # what it is the value of may follow
            self.above += b"".join(data[end : end + _REACH].split(b"\n", 3)[:3])

    def speaks_of_secret(self, text: bytes) -> bool:
        """For the faintest look, only a word for a password counts."""
        return _OF_PASSWORD(text) or (self.look is not Look.POSSIBLE and _OF_KEY(text))

    @cached_property
    def has_own_name(self) -> bool:
        """Whether it is assigned to a name that is no secret's, as in `region = X`."""
        return self._is_assigned and not self.speaks_of_secret(self.name)

    @cached_property
    def call(self) -> tuple[bytes, bytes]:
        """If it is a string passed to a function: that function, and the text from there to it."""
        is_quoted = self.before.endswith((b'"', b"'", b"`"))
        call = is_quoted and _CALL().search(self.data, max(0, self.start - 160), self.start)
        return (call[1], call[0][len(call[1]) :]) if call else (b"", b"")

    @cached_property
    def is_led_in(self) -> bool:
        """Whether a sign, a quote or a word such as "is" stands before it."""
        return _LEADS_IN().search(self.before[-20:]) is not None

    @property
    def is_last(self) -> bool:
        """Whether it ends its line, string, cell or element."""
        return _ENDS().match(self.after) is not None


# Reasons to keep a word

_PUBLIC = lazy(
    rb"""(?ix) sha\d++[-:=\ ] | fingerprint | public | ssh- | gpg | base64, | \]\(
    | :\d{12}: | arn:aws
    | /[\w.-]*+/[\w-]*+[:=]?\Z | (?<!\w)(?<!word\ )[(\[]\Z
    | (?:[\w+/]{40}|BEGIN\ [A-Z\ ]++-----)\r?\n%b\Z"""
    % MARGIN
)
_IS_NAME = lazy(rb"""[(\[]| ?=(?!\S)|: |\\*+": ?\\*+["{]""")
_DOMAIN, _BEFORE_LOGIN = lazy(rb"@[a-z-]++\.[a-z]"), lazy(rb"(?<!mailto)[:/]\Z")
_TAKES_NO_SECRET = lazy(
    rb"(?i:get(?!conn|bytes)|find|^open$|fetch|retrieve|delete|doc|id$|_by_|values|equal|^in$"
    rb"|parse(?!r)|decodeb|pack|assert|Error)|^toBe"
)


def _is_public(word: _Sighting) -> bool:
    """`commit X`, `sha256:X`, `/tmp/a/X`, `X@acme.io`, a certificate; or a name, as in `X(1)`."""
    start = max(0, word.start - (30 if word.before else 100))
    if _PUBLIC().search(word.data, start, word.start):
        return True
    if _DOMAIN().match(word.after) and not _BEFORE_LOGIN().search(word.before[-20:]):
        return True
    is_letter = len(word.name) == 2 and word.name.startswith(b"-")  # an option, and no `?v=`
    return (is_public_name(word.name.decode()) and not is_letter) or _IS_NAME().match(
        word.after
    ) is not None


def _is_looked_up(word: _Sighting) -> bool:
    """`users.find("X")` and `parse("X")`, but not `get(url, auth=("bob", "X"))`."""
    function, arguments = word.call
    is_look_up = function and _TAKES_NO_SECRET().search(function)
    return bool(is_look_up) and not (_OF_PASSWORD(arguments) or _OF_KEY(arguments))


# Hints

_REMARK = lazy(rb"""(["'`\]),;]*+ ++(?:#|//) | ++(?:is|as|for|\||>|--?) )|["'`]""")
_OPENS = lazy(rb"""[:=(]\r?(?:\n%b)++\Z""" % MARGIN)
_STRING_ALONE = lazy(rb"""(["'`]?)\1[,;)]*+""")
_SETTING = lazy(
    rb"""(?x) (?:export\ |-\ )? (?: (?:[\w.-]++\ *+=["']?)++ | [^\W_]++[-_][\w-]++: ) \ *+["']?
    | .* (?: = | \w: | [A-Z]": ) \ *+[b@]?["'`]"""
)
_CONSTRUCTOR = lazy(rb"(?!Commit|Hash|Sha|Tree)[A-Z][a-z]\w++")
_CLIENT = lazy(_STARTS_CLIENT)
_AFTER_USER = lazy(
    rb"""(?x) (?: ["'],\s*+\\*+["'] | \w: | \w/ | [\w"'`]\ ?[/|]\ ? | @[\w.]++\ (?:and\ )?
    | (?i:user\w*+|admin|auth)\ [\w.\\-]++\ (?:using\ )? ) ["'`]?\Z"""
)
_THIRD_ITEM = lazy(rb"""["'][\w.-]++(?:["'], ?["'][\w.-]*+){2}\Z""")
_USER_ALONE = lazy(rb"""(?:[A-Z_]++(?:=|: )["']?)?[\w.@:\0-]+:|"\w++" ["]""")
_HOST_AND_USER = lazy(rb"(?:://\S++|\.\d++[: ]\d++) [a-z][\w.@-]*+ \Z")
_AFTER_OPTION = lazy(_OPTION + rb"""["']?\Z""")


def _is_introduced(word: _Sighting) -> bool:
    """`key X`, or `the key for CI is X`."""
    introduction = word.before if word.is_led_in else b" ".join(word.before.split(b" ")[-3:])
    return not word.has_own_name and word.speaks_of_secret(introduction)


def _is_explained(word: _Sighting) -> bool:
    """`X is the key`, or `a = X  # the key`."""
    remark = _REMARK().match(word.after)
    return bool(remark and (remark[1] or not word.has_own_name)) and word.speaks_of_secret(
        word.after[:120]
    )


def _is_announced(word: _Sighting) -> bool:
    """Alone on its line, under `Your new key:`, `KEY =` or `$ cat app.key`, but not from git."""
    if not _STRING_ALONE().fullmatch(word.before + word.after):
        return False
    if _OPENS().search(word.above[-80:]):
        return word.speaks_of_secret(word.above)
    return b"git " not in word.above and word.speaks_of_secret(word.above[-8:])


def _follows_secret(word: _Sighting) -> bool:
    """Anywhere after a word for a secret on its line, or last on one of the next three."""
    is_below = word.is_last and word.speaks_of_secret(word.above)
    return is_below or word.speaks_of_secret(word.before)


def _closely_follows_password(word: _Sighting) -> bool:
    """`set the password of bob X and save`, or `-p X`."""
    return bool(_OF_PASSWORD(word.before[-60:]) or _AFTER_OPTION().search(word.before))


def _is_value_below_password(word: _Sighting) -> bool:
    """`Password`, and within three lines `> X` or `value: X`."""
    is_value = word.is_last and (word.is_led_in or not word.before)
    if not is_value or (word.look is Look.POSSIBLE and word.has_own_name):
        return False
    return _OF_PASSWORD(word.above + word.before)


def _is_setting(word: _Sighting) -> bool:
    """`pinecone = X`, or `maps: "X"`."""
    return word.has_own_name and _SETTING().fullmatch(word.before) is not None


def _is_variable(word: _Sighting) -> bool:
    """`WEATHER=X`. A UUID there is mostly an id."""
    return word.name.isupper() and b"-" not in word.text and _is_setting(word)


def _is_setting_of_user(word: _Sighting) -> bool:
    """`ADMIN_BOB=X`."""
    return _is_setting(word) and (_OF_USER(word.name) or _OF_KEY(word.name))


def _is_argument(word: _Sighting) -> bool:
    """`bot.run("X")`."""
    return bool(word.call[0]) and not word.has_own_name


def _starts_client(word: _Sighting) -> bool:
    """`Geocoder("X")`, or `sdk.init("app", "X")`."""
    function, arguments = word.call
    is_constructor = _CONSTRUCTOR().fullmatch(function) and len(arguments) == 2
    return bool(is_constructor or _CLIENT().search(function + arguments)) and _is_argument(word)


def _is_wallet_key(word: _Sighting) -> bool:
    """`accounts: ["0xX"]`, where X is too long for an address."""
    return word.name == b"accounts" and word.text.startswith(b"0x") and len(word.text) >= 66


def _is_for_service(word: _Sighting) -> bool:
    """`ldap: X`, or `./install.sh X`. An assigned word is judged by its name, unless in a URL."""
    text = word.name if word.has_own_name and b"?" not in word.before else word.before
    return _OF_USER(text) or _OF_SERVICE(text)


def _follows_user(word: _Sighting) -> bool:
    """`bob:X`, `bob / X` or `("bob", "X")`, in a call or where the text is about an account."""
    if not _AFTER_USER().search(word.before[-80:]):
        return False
    if word.look is Look.POSSIBLE:
        return _CONNECTS(word.call[0] + b"(")
    if word.after.startswith(b"@" if word.look is Look.RANDOM else b"@/"):
        return True
    if word.look is Look.RANDOM:
        return _OF_USER(word.above) or _OF_SERVICE(word.above)
    if word.call[0] or _OF_SERVICE(word.before):
        return True
    text = word.above + word.before
    return (_OF_USER(text) or _OF_KEY(text)) and not _THIRD_ITEM().search(word.before)


def _is_in_account_list(word: _Sighting) -> bool:
    """A line or a variable that is only `bob:X`, or ends in `10.0.0.1:22 bob X`."""
    is_listed = _USER_ALONE().fullmatch(word.before) or _HOST_AND_USER().search(word.before)
    return bool(is_listed) and word.after in (b"", b'"', b"'")


_HINTS: dict[Look, tuple[Callable[[_Sighting], bool], ...]] = {
    Look.RANDOM: (
        _follows_secret,
        _is_explained,
        _is_setting,
        _is_argument,
        _is_for_service,
        _follows_user,
        _is_in_account_list,
    ),
    Look.CHOSEN: (
        _is_introduced,
        _is_explained,
        _closely_follows_password,
        _is_value_below_password,
        _is_setting_of_user,
        _follows_user,
    ),
    Look.HEX: (_is_introduced, _is_explained, _is_announced, _is_variable, _starts_client),
    Look.POSSIBLE: (_is_introduced, _is_explained, _is_value_below_password, _follows_user),
}
