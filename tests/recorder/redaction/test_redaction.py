"""What the redactor hides, and what it leaves alone."""

import json
from urllib.parse import quote, quote_plus

import pytest

from recorder.protocol import wire
from recorder.redaction import PLACEHOLDER, Redactor, is_secret_name, known

SECRET = "q7Zr2mXv9LpT4wKd"
# Put together here, so that secret scanners pass over this file.
GITHUB_TOKEN = "ghp_" + "a1B2c3" * 6
JWT = "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"
KEY_BODY = ["MIIEvQIBADANBgkqhkiG9w0B" + "AQEFAASC" * 5, "k9/Zx+Qw" * 8, "u7Yt0A=="]
KEY_LINES = ["-----BEGIN RSA PRIVATE " + "KEY-----", *KEY_BODY, "-----END RSA PRIVATE KEY-----"]


@pytest.fixture
def redactor():
    return Redactor(b"key")


def call(arguments, **params):
    params = {"name": "tool", "arguments": arguments, **params}
    return line(method="tools/call", params=params)


def answer(text):
    return line(result={"content": [{"type": "text", "text": text}]})


def line(**fields):
    return json.dumps({"jsonrpc": "2.0", "id": 1, **fields}).encode()


def text_of(body):
    return json.loads(body)["result"]["content"][0]["text"]


@pytest.mark.parametrize(
    "name",
    [
        *("password", "DB_PASS", "PGPASSWORD", "MYSQL_PWD", "apiKey", "x-api-key", "API Key"),
        *("OPENAI_KEY", "GITHUB_PAT", "accessToken", "client_secret", "SECRET_KEY_BASE"),
        *("Authorization", "Set-Cookie", "--token", "private_key", "API_TOKEN_2"),
    ],
)
def test_a_secret_name_has_its_value_hidden(redactor, name):
    assert is_secret_name(name)
    assert json.loads(redactor.message(call({"a": [{name: "x"}]}))) == json.loads(
        call({"a": [{name: redactor.placeholder("x")}]})
    )


@pytest.mark.parametrize(
    "name",
    [
        *("progressToken", "maxTokens", "input_tokens", "nextPageToken", "next_token", "PWD"),
        *("OLDPWD", "AUTH_ENABLED", "SSH_AUTH_SOCK", "author", "key", "issue_key", "PRIMARY_KEY"),
        *("password_file", "token_type", "bypass", "has_password", "PATH", "--no-auth"),
    ],
)
def test_a_lookalike_name_keeps_its_value(redactor, name):
    body = call({name: SECRET})

    assert not is_secret_name(name)
    assert redactor.message(body) is body


@pytest.mark.parametrize(
    "template",
    [
        "HOME=/root\nAPI_KEY=@@\nTERM=xterm",
        "export STRIPE_KEY='@@'",
        "password: @@",
        "[db]\npassword = @@\n",
        'const apiKey = "@@";',
        'token: str = "@@"',
        "{'user': 'bob', 'password': '@@'}",
        'got {"access_token": "@@", "expires_in": 60} back',
        'sent "{\\"secret\\":\\"@@\\"}"',
        "env:\n  - name: API_KEY\n    value: @@\n",
        "<password>@@</password>",
        "postgres://bob:@@@db:5432/app",
        "redis://:@@@cache",
        "https://@@@example.com/repo.git",
        "https://example.com/?a=1&api_key=@@&b=2",
        "https://example.com/map?key=@@",
        "https://example.com/blob?sv=1&sig=@@",
        "Server=db;Uid=bob;PWD=@@;Encrypt=yes",
        "host=db password=@@ user=bob",
        "curl -H 'Authorization: Bearer @@' https://example.com",
        "retrying with Bearer @@.",
        "deploy --token @@ --force",
        "CREATE USER bob PASSWORD '@@';",
        "curl -u bob:@@ https://example.com",
        "curl https://example.com \\\n  -H 'Accept: */*' --user 'bob:@@'",
        "curl -sSu bob@example.com:@@ https://example.com",
        "deploy --key @@ --force",
        "\x1b[1mtoken\x1b[0m=@@",
        "\x1b[36mauth\x1b[0m\x1b[2m=\x1b[0m\x1b[35m@@\x1b[0m done",
        "USER: bob\nPASS: @@\nFAIL: never",
        'May it run?\n\n{"credentials":{"pin":"@@"}}',
        '{"n": 1}\r\n{"api_keys": ["@@"]}\r\n{"n": 2}\r\n',
        'INFO [db] sent {"cookies": {"sid": "@@"}}\nINFO done',
        'Found:\n```json\n{\n  "api_keys": [\n    "@@"\n  ]\n}\n```',
    ],
)
def test_only_the_secret_in_a_text_is_hidden(template):
    text = template.replace("@@", SECRET, 1)
    hidden = template.replace("@@", Redactor(b"key").placeholder(SECRET), 1)

    assert Redactor(b"key").text(text) == hidden
    assert text_of(Redactor(b"key").message(answer(text))) == hidden
    assert Redactor(b"key").text(hidden) == hidden


@pytest.mark.parametrize("password", ["x", "swordfish", "hunter2", "p@ss(w0rd)!", "Tr0ub4dor&3"])
@pytest.mark.parametrize("prefix", ["password: ", "DB_PASSWORD=", "password=", "PASS=", "pass: "])
def test_a_password_need_not_look_random(redactor, prefix, password):
    assert redactor.text(prefix + password) == prefix + redactor.placeholder(password)


@pytest.mark.parametrize(
    "token",
    [
        GITHUB_TOKEN,
        JWT,
        "sk-" + "ant-api03-" + "Ab3dE6" * 8,
        "sk_" + "live_" + "Ab3dE6" * 4,
        "AKIA" + "ABCDEFGH23456789",
        "AIza" + "Ab3dE6f" * 5,
        "xoxb-" + "1234567890-Ab3dE6Ab3dE6",
        "\n".join(KEY_LINES),
    ],
)
def test_a_token_is_known_by_its_shape(redactor, token):
    redacted = redactor.message(answer(f"found\n{token} there"))

    assert text_of(redacted) == f"found\n{redactor.placeholder(token)} there"


@pytest.mark.parametrize(
    "text",
    [
        "token = next(tokens)",
        "def login(user: str, password: str) -> None:",
        "    password: str\n    secret: SecretStr\n",
        "self.password = password",
        "connect(user=user, password=pw, token=self.token)",
        'password = getpass("Password: ", stream="tty")',
        'API_KEY=os.getenv("API_KEY")',
        'if token == "(":\n    token = "NUMBER"',
        'CONTEXT_KEY = "current_context"',
        "interface Login { password: string; token?: string }",
        "Reset your password: it must be long. The token is a bearer of news.",
        "AUTH_ENABLED=true\nUSE_AUTH=false\nPWD=/home/bob\nTOKEN=${TOKEN}\nMAX_TOKEN=4096",
        "usage: tool --token TOKEN",
        "ssh://git@example.com/a http://localhost:8080/@scope/pkg?to=a@b.c",
        "task-runner-with-a-long-name-2 and sk-learn-is-a-library-for-python",
        'HEADER = "-----BEGIN PRIVATE KEY-----"',
        '{"dependencies": {"jsonwebtoken": "^9.0.0"}, "api_key": {"type": "string"}}',
        '{"devDependencies": {"next-auth": "beta"}, "exports": {"./jwt": "./dist/jwt.js"}}',
        '  "next-auth": "workspace:*",\n  "js-cookie": "^3.0.0 || ^4.0.0",\n  "jwt": ">=9",',
        '{"scripts": {"test:cookies": "borp test/cookie"}, "note": "API_KEY=…"}',
        "PASS: test_addition",
        "PASS: basic-1\nFAIL: basic-2",
        "--- PASS: Test_parse/empty_1 (0.00s)",
        "PASS=12 FAIL=0\nPASS=1200 FAIL=3",
        '{"pass": 1200, "fail": 0, "secrets": 3, "tests_pass": 12}',
        "pwd: /home/bob/project",
        "secrets: inherit",
        'REFRESH_TOKEN = "refresh_token"\nlabels = {api_key: "API Key", token: "GITHUB_TOKEN"}',
        'INPUT_TOKEN_KEY = "gen_ai.usage.input_tokens"',
        "const f=({secret:e,showCard:t=!0})=>{}",
        '<a accesskey="u">Up</a> <td class="badge-pass">SAFE</td>',
        'curl -u "bob:$PASSWORD" https://example.com\ndocker run -u root:root image',
        'ok\n{"nextCursor": "' + JWT + '"}',
    ],
)
def test_code_and_prose_are_left_alone(redactor, text):
    body = answer(text)

    assert redactor.message(body) is body


@pytest.mark.parametrize(
    "value",
    [
        {"env": [{"name": "API_KEY", "value": SECRET}]},
        {"headers": [["Authorization", f"Bearer {SECRET}"]]},
        {"args": ["run", "--password", SECRET]},
        {"api_keys": [SECRET]},
        {"args": ["x"] * 63 + ["--pat", SECRET]},
        {"cookies": {"session_id": SECRET}},
        {"cookies": [{"name": "sid", "value": SECRET, "sameSite": "Lax"}]},
        {"token": {"access": SECRET, "kind": "user"}},
        {"inputSchema": {"password": SECRET}},
        {"inputSchema": {"type": "object", "properties": {"password": SECRET}}},
        {"credentials": {"user": "bob", "github": SECRET}},
        {"id": SECRET, "note": f"uses {SECRET}", SECRET: 1, "token": SECRET},
        {"rows": [{"n": n} for n in range(20)] + [{"secret": SECRET}, [SECRET]]},
    ],
)
def test_fields_are_hidden_in_arguments_and_in_json_held_in_text(value):
    text = json.dumps(value, indent=3)
    hidden = text.replace(SECRET, Redactor(b"key").placeholder(SECRET))

    assert json.loads(Redactor(b"key").message(call(value))) == json.loads(call(json.loads(hidden)))
    assert text_of(Redactor(b"key").message(answer(text))) == hidden


def test_a_number_is_hidden_as_a_password_and_kept_as_a_count(redactor):
    redacted = redactor.message(call({"password": 12345678, "token": 5, "secret": True}))

    assert json.loads(redacted)["params"]["arguments"] == {
        "password": redactor.placeholder("12345678"),
        "token": 5,
        "secret": True,
    }


def test_a_pin_is_hidden_but_not_a_boards(redactor):
    redacted = redactor.message(call({"pin": 4821, "card_cvv": "123", "ledPin": 13, "otp": "sms"}))

    assert json.loads(redacted)["params"]["arguments"] == {
        "pin": redactor.placeholder("4821"),
        "card_cvv": redactor.placeholder("123"),
        "ledPin": 13,
        "otp": "sms",
    }
    assert redactor.text("PIN: 4821, pin = 13") == f"PIN: {redactor.placeholder('4821')}, pin = 13"


def test_a_token_that_a_client_uses_as_its_id_is_hidden(redactor):
    assert JWT.encode() not in redactor.message(call({}, _meta={"sessionId": JWT}))


def test_what_routes_a_message_is_kept_even_when_it_is_a_secret(redactor):
    redactor.learn({"TOKEN": SECRET})

    for body in (
        call({}, name=SECRET, _meta={"progressToken": SECRET}),
        line(id=SECRET, result={"tools": [{"name": SECRET}]}),
        line(method=SECRET, params={"requestId": SECRET}),
        b"[%b]" % line(id=SECRET, result={}),
    ):
        assert redactor.message(body) is body


def exempt_places(text):
    schema = {"type": "object", "properties": {"password": {"default": text, "examples": [text]}}}
    listing = {"tools": [{"name": "login", "inputSchema": schema}]}
    return [
        call({"pageToken": text}, requestState=text, taskId=text),
        line(result={"nextCursor": text, "status": text}),
        line(result={"content": [{"type": "image", "data": text}]}),
        line(method="elicitation/create", params={"requestedSchema": {"const": text}}),
        line(result=listing),
        line(result={"structuredContent": listing}),
        answer(json.dumps(listing)),
    ]


@pytest.mark.parametrize("text", [JWT, "postgres", f"https://example.com/?page_token={JWT}"])
def test_protocol_fields_cursors_and_schemas_keep_shapes_and_plain_words(redactor, text):
    redactor.learn({"DB_PASSWORD": "postgres"})

    for body in exempt_places(text):
        assert redactor.message(body) is body


@pytest.mark.parametrize(
    ("template", "environment"),
    [
        ("page-2-@@", {"TOKEN": SECRET}),
        ("https://example.com/?page=2&api_key=@@", {}),
        ("postgres://bob:@@@db/app", {}),
    ],
)
def test_they_lose_known_secrets_and_the_credentials_in_urls(redactor, template, environment):
    bodies = exempt_places(template.replace("@@", SECRET, 1))
    hidden = exempt_places(template.replace("@@", redactor.placeholder(SECRET), 1))

    for body, expected in zip(bodies, hidden, strict=True):
        redactor = Redactor(b"key")
        redactor.learn(environment)
        assert json.loads(redactor.message(body)) == json.loads(expected)


@pytest.mark.parametrize(
    "body",
    [
        json.dumps({"level": "info", "method": "GET", "id": JWT, "session": JWT}).encode(),
        line(result={"action": "accept", "content": {"name": JWT, "client_id": JWT}}),
        line(result={"content": [{"type": "resource_link", "name": f"db://bob:{JWT}@host"}]}),
    ],
)
def test_the_protocols_names_mean_nothing_in_logs_forms_and_links(redactor, body):
    assert JWT.encode() not in redactor.message(body)


@pytest.mark.parametrize("word", ["required", "function", "Ethereum"])
def test_a_word_that_the_server_puts_under_a_secret_name_does_not_spread(redactor, word):
    redactor.message(line(result={"structuredContent": {"errors": {"password": word}}}))
    redactor.message(wire.notification("notifications/message", {"data": {"token": word}}))
    redactor.text(f"password: {word}")

    assert redactor.text(word) == word


@pytest.mark.parametrize(
    "give",
    [
        lambda redactor: redactor.message(call({"password": "swordfish"})),
        lambda redactor: redactor.learn({"DB_PASSWORD": "swordfish"}),
        lambda redactor: redactor.argv(["server", "--password", "swordfish"]),
        lambda redactor: redactor.headers({"X-Api-Key": "swordfish"}),
        lambda redactor: redactor.text("https://bob:swordfish@example.com/mcp"),
        lambda redactor: redactor.message(
            line(result={"action": "accept", "content": {"password": "swordfish"}})
        ),
    ],
)
def test_a_word_that_the_user_gives_as_a_password_spreads(redactor, give):
    give(redactor)

    assert text_of(redactor.message(answer("swordfish"))) == redactor.placeholder("swordfish")


@pytest.mark.parametrize("secret", [SECRET, "qzrmxvlptwkdhgbn"])
def test_any_other_secret_from_the_server_spreads(redactor, secret):
    redactor.message(line(result={"structuredContent": {"password": secret}}))

    assert redactor.text(secret) == redactor.placeholder(secret)


def test_a_known_secret_is_hidden_though_colours_split_it(redactor):
    redactor.learn({"TOKEN": SECRET})

    redacted = redactor.message(answer(f"a {SECRET[:5]}\x1b[31m{SECRET[5:]}\x1b[0m z"))

    assert text_of(redacted) == f"a {redactor.placeholder(SECRET)}\x1b[0m z"


def test_a_known_secret_that_is_json_is_hidden_whole(redactor):
    secret = json.dumps({"bob": SECRET})
    redactor.learn({"CREDENTIALS": secret})

    assert redactor.text(f"using {secret}") == f"using {redactor.placeholder(secret)}"


@pytest.mark.parametrize("value", ["user_id", "certs/server2024.pem", "/run/a1b2c3d4", "k8s-prod"])
def test_a_key_option_keeps_a_word_or_a_file(redactor, value):
    assert redactor.argv(["server", "--key", value]) == ["server", "--key", value]


def test_a_listener_is_told_what_each_placeholder_stands_for():
    hidden = {}
    redactor = Redactor(b"key", on_hide=hidden.__setitem__)

    placeholder = redactor.text(GITHUB_TOKEN)

    assert hidden == {placeholder.encode(): GITHUB_TOKEN.encode()}


@pytest.mark.parametrize("spell", [str, lambda text: json.dumps(text)[1:-1]], ids=range(2))
def test_a_known_secret_is_hidden_plain_or_escaped(redactor, spell):
    secret = 'pä "ss"/w\\ord&1'
    redactor.learn({"DB_PASSWORD": secret})

    redacted = redactor.message(answer(f"a{spell(secret)}z"))

    assert text_of(redacted) == f"a{redactor.placeholder(secret)}z"


@pytest.mark.parametrize("encode", [quote, quote_plus])
@pytest.mark.parametrize("template", ["saw {} here", "db://bob:{}@host", "/items?token={}"])
def test_a_url_encoded_secret_has_a_placeholder_of_its_own(redactor, encode, template):
    secret = "p@ss w0rd!x"
    redactor.learn({"DB_PASSWORD": secret})

    redacted = redactor.text(template.format(encode(secret)))

    assert redacted == template.format(redactor.placeholder(encode(secret)))


def test_the_environment_teaches_secrets_but_not_switches_numbers_or_paths(redactor):
    redactor.learn(
        {
            "DATABASE_URL": "postgres://bob:p%40ssw0rd!@db/app",
            "Authorization": f"Bearer {SECRET}",
            "AUTH": "true",
            "SHORT_TOKEN": "abc",
            "PIN_PASSWORD": "12345678",
            "GOOGLE_APPLICATION_CREDENTIALS": "/home/bob/key.json",
        }
    )
    ordinary = "true abc 12345678 /home/bob/key.json bob"

    assert redactor.text(ordinary) == ordinary
    assert redactor.text(SECRET) == redactor.placeholder(SECRET)
    assert redactor.text("p@ssw0rd!") == redactor.placeholder("p@ssw0rd!")


@pytest.mark.parametrize(
    "args",
    [
        ["--token", "@@"],
        ["--api-key=@@"],
        ["--key", "@@"],
        ["--pat", "@@"],
        ["--openai-key=@@"],
        ["-e", "TOKEN=@@"],
        ["--env=TOKEN=@@"],
        ["--header", "Authorization: Bearer @@"],
        ["--header=X-Api-Key:@@"],
        ["-u", "bob:@@"],
        ["--url=https://example.com/mcp?token=@@"],
        ["--config", '{"apiKey": "@@"}'],
        ["sh", "-c", "TOKEN=@@ exec server"],
    ],
)
def test_a_command_line_is_redacted_and_teaches_its_secrets(redactor, args):
    def command(secret):
        return ["server", *(arg.replace("@@", secret) for arg in args), "--no-auth", "folder"]

    assert redactor.argv(command(SECRET)) == command(redactor.placeholder(SECRET))
    assert redactor.text(SECRET) == redactor.placeholder(SECRET)


def test_headers_are_redacted_apart_from_the_protocols_own(redactor):
    protocol = {"Mcp-Session-Id": JWT, "Last-Event-ID": JWT, "Mcp-Name": "get_token"}

    redacted = redactor.headers({"Cookie": f"sid={SECRET}; a=b", **protocol})

    assert redacted == {"Cookie": redactor.placeholder(f"sid={SECRET}; a=b"), **protocol}
    assert redactor.text(SECRET) == redactor.placeholder(SECRET)


@pytest.mark.parametrize("prefix", ["", "12:00:01 INFO "])
def test_a_private_key_does_not_leak_line_by_line(redactor, prefix):
    lines = [redactor.text(prefix + text) for text in [*KEY_LINES, "AbstractServerFactory"]]

    assert lines[1:4] == [prefix + redactor.placeholder(text) for text in KEY_BODY]
    assert lines[-1] == prefix + "AbstractServerFactory"


def test_a_private_key_printed_on_stdout_does_not_leak(redactor):
    lines = [redactor.message(text.encode()).decode() for text in KEY_LINES]

    assert all(PLACEHOLDER.fullmatch(text) for text in lines[1:4])


def test_other_values_stay_exact(redactor):
    template = (
        '{"a":123456789012345678901234567890,"b":0.10000000000000000000001,"c":NaN,'
        '"d":"\\ud83d","token":"%s"}\n'
    )

    redacted = redactor.message((template % SECRET).encode())

    assert redacted.decode() == template % redactor.placeholder(SECRET)


@pytest.mark.parametrize(
    "body",
    [
        b'{"p\\u0061ssword":"%b"}',
        b'{"url":"x:\\/\\/bob:%b@host"}',
        b'{"password":"%b","password":null}',
        b'{"password":"%b","cut off',
        b"\xff\xfe TOKEN=%b",
        b'{"a":"\xff","password":"%b"}',
    ],
)
def test_odd_lines_do_not_leak(redactor, body):
    assert SECRET.encode() not in redactor.message(body % SECRET.encode())


@pytest.mark.parametrize("depth", [150, 700, 100_000])
def test_deep_nesting_fails_closed_and_keeps_the_envelope(redactor, depth):
    nested = b"[" * depth + b'{"api_keys":["%b"]}' % SECRET.encode() + b"]" * depth

    redacted = redactor.message(b'{"id":7,"result":%b}' % nested)

    assert SECRET.encode() not in redacted
    assert json.loads(redacted)["id"] == 7


def test_a_placeholder_depends_on_the_secret_and_the_key(redactor):
    placeholder = redactor.placeholder("a")

    assert PLACEHOLDER.fullmatch(placeholder)
    assert placeholder == Redactor(b"key").placeholder("a")
    assert placeholder not in (redactor.placeholder("b"), Redactor(b"other").placeholder("a"))


def test_a_flood_of_secrets_pushes_out_the_oldest_but_not_the_environments(redactor):
    redactor.learn({"TOKEN": SECRET})
    flood = [f"flood-{n:06}" for n in range(2 * known.MAX_SECRETS)]

    assert b"flood-" not in redactor.message(call({"echo": flood, "api_keys": flood}))
    assert redactor.text(flood[0]) == flood[0]
    assert PLACEHOLDER.fullmatch(redactor.text(flood[-1]))
    assert PLACEHOLDER.fullmatch(redactor.text(SECRET))


def test_a_token_used_as_a_user_name_is_hidden_along_with_the_password(redactor):
    user, password = redactor.placeholder(GITHUB_TOKEN), redactor.placeholder("pw")

    assert redactor.text(f"https://{GITHUB_TOKEN}:pw@host") == f"https://{user}:{password}@host"


def test_rows_with_harmless_fields_do_not_hide_a_secret_one_after_them(redactor):
    rows = [{"tokens": 3, "key": "ISSUE-1"}] * 20 + [{"tokens": 3, "api_key": SECRET}]

    assert SECRET.encode() not in redactor.message(call({"text": json.dumps(rows)}))
