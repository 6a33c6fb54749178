"""What the redactor hides, and what it leaves alone."""

import json
from urllib.parse import quote, quote_plus

import pytest

from recorder.log.redaction import PLACEHOLDER, Redactor, is_secret_name, known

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
    ],
)
def test_only_the_secret_in_a_text_is_hidden(template):
    text = template.replace("@@", SECRET, 1)
    hidden = template.replace("@@", Redactor(b"key").placeholder(SECRET), 1)

    assert Redactor(b"key").text(text) == hidden
    assert text_of(Redactor(b"key").message(answer(text))) == hidden
    assert Redactor(b"key").text(hidden) == hidden


@pytest.mark.parametrize("password", ["x", "swordfish", "hunter2", "p@ss(w0rd)!", "Tr0ub4dor&3"])
@pytest.mark.parametrize("prefix", ["password: ", "DB_PASSWORD=", "password="])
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


def test_a_token_that_a_client_uses_as_its_id_is_hidden(redactor):
    assert JWT.encode() not in redactor.message(call({}, _meta={"sessionId": JWT}))


def test_protocol_fields_are_kept_even_when_they_hold_a_secret(redactor):
    redactor.learn({"TOKEN": SECRET})
    schema = {"properties": {"api_key": {"type": "string", "default": SECRET}}}
    meta = {"progressToken": SECRET, "vscode.conversationId": "c-1", "openai/session": "s-1"}
    image = {"type": "image", "mimeType": "image/png", "data": f"AAAA/{SECRET}/AAA"}

    for body in (
        call({"pageToken": JWT}, name=SECRET, _meta=meta, requestState=JWT, taskId=SECRET),
        line(id=SECRET, result={"tools": [{"name": SECRET, "inputSchema": schema}]}),
        line(result={"content": [image], "nextCursor": JWT}),
        line(method=SECRET, params={"requestedSchema": schema, "maxTokens": 100}),
    ):
        assert redactor.message(body) is body


@pytest.mark.parametrize(
    "spell", [str, quote, quote_plus, lambda text: json.dumps(text)[1:-1]], ids=range(4)
)
def test_a_known_secret_is_hidden_however_it_is_spelled(redactor, spell):
    secret = 'pä "ss"/w\\ord&1'
    redactor.learn({"DB_PASSWORD": secret})

    redacted = redactor.message(answer(f"a{spell(secret)}z"))

    assert text_of(redacted) == f"a{redactor.placeholder(secret)}z"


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
