"""Secrets that are known by their look, or by the fixed words around them."""

from collections.abc import Callable, Iterator

from recorder.redaction.lazy import lazy
from recorder.redaction.names import is_cursor_name
from recorder.redaction.randomness import is_odd
from recorder.redaction.values import SecretSpan, is_stand_in, looks_random
from recorder.redaction.views import MARGIN

Finder = Callable[[bytes, int], Iterator[SecretSpan | None]]
"""Reads the secrets at a cue. It fails within a bounded distance, so that the scan is linear."""

# Vendors mark their tokens, so that scanners can find them.
_PREFIXES = (
    rb"gh[pousr]_|github_pat_|gl(?:pat|rt|dt|cbt|ptt|ft|oas|soat|imt|agent)-|glsa_|glc_|sk-"
    rb"|[sr]k_(?:live|test|prod)_|whsec_|xox[a-z]-|xapp-|AIza|GOCSPX-|npm_|hf_|gsk_|ntn_|sbp_|xai-"
    rb"|sb_secret_|lin_api_|shp(?:at|ca|pa|ss)_|do[opr]_v1_|pypi-AgE|dckr_pat_|pplx-|r8_|tvly-|dapi"
    rb"|hv[sbr]\.|dp\.(?:pt|st|sa|ct)\.|PMAK-|pul-|rubygems_|sntry[su]_|xkeysib-|pscale_[a-z]+_"
    rb"|sq0(?:atp|csp)-|ATATT|AKCp|HRKU-|NRAK-|figd_|tskey-|nvapi-|pcsk_|lsv2_|ops_eyJ|fo1_|sgp_"
    rb"|AGE-SECRET-KEY-|sha256~|LTAI|SG\.|ya29\.|dt0c01\.|[xyz]prv"
)
_WORD_START = rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf])|(?<=\\u....)|(?<=%..)|(?<=\dm))"
_TOKEN = lazy(_WORD_START + b"(?:" + _PREFIXES + rb")([\w-]{16,}+(?:[.+/][\w-]{16,}+)*+=*+)")
_LONG_RUN = lazy(rb"[A-Za-z0-9]{16}")
_JWT = lazy(_WORD_START + rb"eyJ[\w-]{8,4000}+(?:\.[\w-]*+){2}(?:(?:\.[\w-]++){2})?")
_FIELD_BEFORE = lazy(rb'(\w{1,40})\\*": ?\\*"$')
_USERINFO = lazy(
    rb"""(?x) :(?:\\?/){2} (?P<user>[^\s/:@"<>\[?\#]{0,256}+)
    (?: : (?!\d+[/?\#,\\] | \$?\{)
        (?P<password> [^\s/"]{0,2000}(?=@[\w\[${%/]) | [^\s@"]{1,128}+ ) )? @"""
)
_SAMPLE_LOGIN = lazy(rb"(?i)://user(?:name|id)?:pass(?:word|wd)?@")  # as manuals spell it
_URL_PATH = lazy(rb"\w+://[^/\s]++(/[^\s?#]*+)")
_SEGMENT = lazy(rb"[\w.~+=%:-]{20,}+")


def _token(data: bytes, cue: int) -> Iterator[SecretSpan]:
    glance = _TOKEN().match(data, cue, cue + 100)
    if glance and (is_odd(glance[1]) or _LONG_RUN().search(glance[1])):
        token = _TOKEN().match(data, cue) or glance
        yield SecretSpan(*token.span(), token[0])


def _jwt(data: bytes, cue: int) -> Iterator[SecretSpan]:
    if token := _JWT().match(data, cue):
        field = _FIELD_BEFORE().search(data, max(0, cue - 50), cue)
        if not (field and is_cursor_name(field[1].decode())):
            yield SecretSpan(*token.span(), token[0])


def in_userinfo(data: bytes, cue: int) -> Iterator[SecretSpan]:
    if (userinfo := _USERINFO().match(data, cue)) is None:
        return
    # Some services take the token as the user name, with no password or a fixed one.
    part = "user" if userinfo["password"] in (None, b"", b"x-oauth-basic") else "password"
    value = userinfo[part]
    is_login = part == "user" and (len(value) < 8 or not any(d in value for d in b"0123456789"))
    is_path = b"/" in value and b"<" in value and not is_odd(value)  # in markup, past the URL's end
    is_sample = _SAMPLE_LOGIN().match(userinfo[0])
    if not ((is_login and len(value) < 20) or is_path or is_sample or is_stand_in(value)):
        yield SecretSpan(*userinfo.span(part), value)


def in_url_path(url: bytes) -> list[SecretSpan]:
    """The random parts of the path of a server's own URL, where hosts put the user's token."""
    path = _URL_PATH().match(url)
    parts = _SEGMENT().finditer(url, *path.span(1)) if path else ()
    return [SecretSpan(*part.span(), part[0]) for part in parts if looks_random(part[0])]


def _around(pattern: bytes, back: int = 0) -> Finder:
    """A finder of the group that ends last in a pattern, which starts up to `back` bytes early."""
    compiled = lazy(pattern)

    def find(data: bytes, cue: int) -> Iterator[SecretSpan]:
        near = (max(0, cue - back), cue + 100) if back else (cue, cue + 2000)
        found = (compiled().search if back else compiled().match)(data, *near)
        if found and not is_stand_in(secret := found[found.lastindex or 0]):
            yield SecretSpan(*found.span(found.lastindex or 0), secret)

    return find


_STRING = rb"""(?:\\*+'([^'\\\n]++)\\*+'|\\*+"([^"\\\n]++)\\*+")"""
_HAS_DIGIT = rb"(?=[\w-]{0,60}\d|[\w-]{0,60}[a-z][A-Z])"
_PAIR = rb"[\w.-]++=[\w%+/.:=-]*+"
FINDERS: dict[bytes, Finder] = {
    b"(?:" + _PREFIXES + rb")[\w-]{8}": _token,
    rb"eyJ[\w-]{8}": _jwt,
    rb"A[KS]IA[A-Z0-9]{4}": _around(_WORD_START + rb"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    # The secret half of an AWS key, after its id.
    rb"A[KS]IA[A-Z0-9]{5}": _around(rb"\w{20}.{0,120}?[^\w/+]([A-Za-z\d/+]{40})(?![\w/+=])"),
    rb"(?i:bearer) [\w.~+/-]{12}": _around(
        rb"(?i:bearer) (" + _HAS_DIGIT + rb"[\w.~+/-]{15,}[\w~+/-]=*)"
    ),
    # The hashes of crypt(3), bcrypt and Argon2; a Telegram bot; an Azure client secret; webhooks.
    rb"\$(?:2[aby]|[156y]|apr1|argon2id?)\$": _around(
        rb"(?=[\w$./=,+]{16})\$\w++(?:\$[\w./=,+]++){2,}+"
    ),
    rb'"md5[\da-f]{32}|SCRAM-SHA-256\$|\{S?SHA\}': _around(
        rb'"?(md5[\da-f]++|SCRAM[\w$:+/=-]{50,}+|\{S?SHA\}[\w+/=]{28,}+)'
    ),
    rb"\d:AA[\w-]{8}": _around(rb"\d:(AA[\w-]{33,}+)"),
    rb"\dQ~[\w~.-]{8}": _around(rb"[\w~.]{3}\dQ~[\w~.-]{31,34}", back=3),
    rb"hooks\.slack\.com|/api/webhooks/|/IncomingWebhook/|(?:infura\.io|alchemy\.com)/v": _around(
        rb"(?:hooks\.slack\.com(?:\\?/\w+){3}|/api/webhooks/\d+|/IncomingWebhook|[\w.]++/v\d)"
        rb"\\?/([\w-]{16,})"
    ),
    # Go's and Oracle's data source names, and the lines of .pgpass and .netrc.
    rb"@(?:tcp|unix)\(": _around(rb"""\b\w++:(?!//)([^\s"'`]+?)@(?:tcp|unix)\(""", back=150),
    rb"@[\w./-]+:1521": _around(rb"""(?<![\w/])\w++/([^\s@"'/]++)@[\w./-]++:1521""", back=150),
    rb"@[\w-]+\.[\w.-]+:\d\d": _around(  # a URL with no scheme
        rb"""(?<![\w/:.-])(?!sips?:|mailto:)\w++:(?=[^\s@]*\d)([^\s@"'/:]{8,}+)@[\w.-]++:\d\d""",
        back=150,
    ),
    rb":(?:thin|oci8?):\w+/": _around(rb"""(?::\w++){2}/([^\s@"']++)@"""),
    rb":(?:\d{4,5}|\*):[A-Za-z_*][\w-]*:[A-Za-z_*][\w.@-]*:\S": _around(
        rb"(?m):[\d*]++:(?![\da-f]{1,4}:[\da-f]{1,4}:)[\w*-]++:[\w*.@-]++:([^\s:*]\S*+)(?=\r?$)"
    ),
    rb"login\s+\S+(?:\s|\\+[nrt])+(?:\S+(?: |\\+t|\t)+)?password": _around(
        rb"(?m)login\s++\S++\s++(?:\S*+[ \t]++)??password[ \t]++(\S++)(?<!';)(?<!\}')"
        rb"(?=\r?$| (?:machine|account))"
    ),
    rb"""\.login\([^,()]+, ?\\*["']""": _around(rb"\.login\([^,()]++, ?" + _STRING + rb"\)"),
    # Network devices, and a jar of cookies.
    rb"snmp(?:-server)? community |r[ow]community ": _around(
        rb".+?community (?!public)([\w!-/]++)"
    ),
    rb"key-string |-key \d+ md5 |isakmp key |s-server [\w. ]*key ": _around(
        rb"(?<![\w-]-).+?(?:string|md5|key(?! \d++ md5)) (?:\d )?(\S{6,}+)"
    ),
    rb"(?:TRUE|FALSE)(?:\t|\\+t)/": _around(rb"\w++\t\S++\t\w++\t\d++\t\S++\t(\S{12,}+)"),
    # Commands that take a password by its position.
    rb"htpasswd -\w*b|net user? |ctl (?:add_user|change_p)|wpa_passphrase |mc alias set ": _around(
        rb"""(?x) (?: htpasswd\ -\w++(?:\ [^\s|>]++){1,2} | mc\ alias\ set(?:\ \S++){3}
        | net\ use(?:\ (?:[A-Z*]:?(?=\ )|[\\/]\S++|"\\[^"]++"))++
        | (?:net\ user|ctl\ \w++|wpa_passphrase)\ (?:"[^"]++"|\S++)
          (?=\ \S++(?:\ [/|>&]|\s*?$|\r?\n)) )
        \ (?: '([^'\n]++)' | "([^"\n]++)" | ([^\s/|>&'"]\S*+) )"""
    ),
    # A list of arguments that is printed an item a line.
    rb"""-(?:password|token|secret|api-key)\\*["'],(?:[\r\n]|\\+[rn])""": _around(
        rb"""[\w-]++["'],\r?\n%b["'](?=[^"'\n]*\d)([^\s"'$<{-][^\s"']{5,}+)["']""" % MARGIN
    ),
    # A wallet's words, and a Wi-Fi key as netsh shows it.
    rb"(?:(?i:mnemonic|(?:seed|recovery).?phrase)|Key Content)(?:\W|\\n)+(?:[a-z]+ ){3}": _around(
        rb"(?s).+?\W++((?:[a-z]++ ){11,23}[a-z]++|(?:[a-z]{5,}+ ){3,}+[a-z]{5,}+)"
    ),
    # The private parts of a JSON Web Key, also as Python and Node print one, and of GnuPG's key.
    rb"""["' ](?:[dkpq]|d[pq]|qi)\\*["']?: ?\\*["'][\w-]{16}""": _around(
        rb""".\w++\\*+["']?: ?\\*+["']([\w-]{42,}+)\\*+["']"""
    ),
    rb"\([dpu] #[\dA-F]{8}": _around(rb"\(. #([\dA-F]{32,}+)"),
    # Cookies in a pair or a repr, and the names that web frameworks give to a session's cookie.
    rb"""[Cc]ookie(?:\\*["'], ?b?\\*["']| )[\w.-]+=""": _around(
        rb"""\w++\W++(?:b\W++)?(?=[^\n"']{0,200}?=[\w%%+/.:-]{16})(%b(?:; %b)*+)""" % (_PAIR, _PAIR)
    ),
    rb"""(?:SESSID|SESSIONID|sessionid|connect\.sid)(?:=|\\*["']:)""": _around(
        rb"""(?<![?&])[\w.]++(?:=|["']: ?["'])""" + _HAS_DIGIT + rb"([\w%+/.:-]{20,}+)"
    ),
    # SQL, and a password that is piped to a command.
    rb"(?i:identified (?:by|with)) ": _around(
        rb"(?:(?i:identified (?:with \w++ )?by )"
        + _STRING
        + rb"|(?:IDENTIFIED BY(?! RANDOM)|identified by(?= [a-zA-Z]++[^;. ]++;)) ([\w#$!@*]++)"
        rb"(?=;|\s++[A-Z]{2}))"
    ),
    rb"\| *(?:chpasswd|sudo -S|kinit|passwd|cryptsetup|\w+ (?:login|secrets? |--pass))"
    rb"|> ?[\w./~-]*(?:pass|secret|token)": _around(
        rb"""(?:echo|printf) (?:-n |\W?%s\W? )?["']?(?:\w++:)?([^\s"'$][^\s"']*+)["']? *[|>]""",
        back=150,
    ),
}
URL_CUE = rb""":\\?/\\?/[^\s"@]*@"""
