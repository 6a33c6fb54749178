"""Secrets in the files, outputs and calls that agents really meet."""

import base64
import json
import random
import re
import string
import textwrap

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from recorder.redaction import PLACEHOLDER, Redactor
from tests.support import secret_samples
from tests.support.secret_samples import stored

SECRET = "q7Zr2mXv9LpT4wKd"
ALNUM = string.ascii_letters + string.digits
VIEWS = list(secret_samples.VIEWS)


def line(**fields):
    return json.dumps({"jsonrpc": "2.0", "id": 1, **fields}).encode()


def call(**arguments):
    return line(method="tools/call", params={"name": "tool", "arguments": arguments})


@pytest.mark.parametrize(
    ("file", "step", "most"),
    [
        ("secret_samples.txt", len(VIEWS), 0.03),
        ("held_out_samples.txt", 1, 0.03),
        ("held_out_hard_samples.txt", 1, 0.1),
    ],
)
@pytest.mark.parametrize("view", VIEWS)
def test_few_samples_leak_and_every_margin_stays(view, file, step, most):
    templates, leaked = secret_samples.templates(file)[VIEWS.index(view) % step :: step], []
    for name, template in templates:
        text, secrets = secret_samples.sample(name, template, view, seed=0)
        redacted = stored(text)
        assert view != "grep" or stored(redacted) == redacted
        if any(secret_samples.leaks(secret, redacted) for secret in secrets):
            leaked.append(redacted)
        if view != "plain" and "pem" not in template:
            assert [x[:1] for x in redacted.split("\n")] == [x[:1] for x in text.split("\n")]

    assert len(templates) >= 200
    assert len(leaked) < most * len(templates), leaked


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["plain", "BOM"])
def test_what_the_manual_gives_as_examples_is_hidden(mark):
    for name, template in secret_samples.templates("promised_samples.txt"):
        for view in VIEWS:
            text, secrets = secret_samples.sample(name, mark + template, view, seed=view)

            assert not any(secret_samples.leaks(each, stored(text)) for each in secrets), text


@pytest.mark.parametrize("above", ["plain words here. " * 130, f"commit {'9fceb02d' * 5}\n" * 8])
def test_a_password_is_found_at_the_end_of_a_long_answer(above):
    assert "xkqzvmwpjhtr" not in stored(above + "the password for bob is xkqzvmwpjhtr")


@pytest.mark.parametrize("below", ["note: winterdragon73(old)", "x = [\n  winterdragon73,\n]"])
def test_a_named_password_is_hidden_though_it_also_stands_like_code(below):
    assert "winterdragon73" not in stored(f"DB_PASSWORD=winterdragon73\n{below}")


def test_few_samples_with_no_secret_get_a_placeholder():
    templates = secret_samples.templates("ordinary_samples.txt")
    texts = [secret_samples.sample(*each, "plain", seed=0)[0] for each in templates]

    assert sum(stored(text) != text for text in texts) < 0.05 * len(texts)


@pytest.mark.parametrize(
    "form",
    [
        *("requirepass {}", "    secret = {}", "run --password {}", "Server=db;Password={};"),
        *("password = {}", "password: {}", "  password: {}", "\tpassword = {}", "password={}"),
        *("token: {}", "password {}", '"password": {}'),
        *("DB_PASSWORD={}", "export DB_PASS={}", "  - db_password={}", "api_key: {}"),
        *(
            'ds.setPassword("{}");',
            'password = "{}"',
            "password: '{}'",
            "<password>{}</password>",
            "run --password={}",
        ),
        *("     7\tpassword = {}", "app.ini:7:password = {}", "+password: {}"),
        "host=db password={} user=bob",
    ],
)
def test_no_generated_password_leaks_from_an_assignment(form):
    rng = random.Random(form)
    alphabets = [ALNUM, ALNUM + "!@#$%^&*()-_=+", string.ascii_lowercase, "0123456789abcdef"]
    if form.endswith("{}") and not form.startswith("run"):
        alphabets.append(ALNUM + string.punctuation)
    for _ in range(200):
        password = "".join(rng.choices(rng.choice(alphabets), k=rng.randint(10, 24)))

        redacted = stored(f"[db]\n{form.format(password)}\nport = 1\n")

        assert not secret_samples.leaks(password, redacted), password


@pytest.mark.parametrize("form", ["token: {}", 'FTP("bob", "{}")', "admin:{}"])
def test_lower_case_passwords_are_told_from_words(form):
    rng = random.Random(form)
    passwords = ["".join(rng.choices(string.ascii_lowercase, k=16)) for _ in range(200)]

    assert sum(each in stored(form.format(each) + "\n") for each in passwords) < 10
    assert "responsibility" in stored(form.format("responsibility") + "\n")


@pytest.mark.parametrize("text", ["password = john.doe", "db:\n  password: john.doe"])
def test_a_dotted_password_is_no_attribute_if_nothing_has_that_name(text):
    assert "john" not in stored(text)
    assert stored(f"john = load()\n{text}") == f"john = load()\n{text}"


@pytest.mark.parametrize(
    "value",
    [
        {"command": "mysql", "args": ["-u", "root", f"-p{SECRET}"]},
        {"argv": ["curl", "-u", f"bob:{SECRET}", "https://example.com"]},
        {"kind": "Secret", "data": {"url": SECRET}},
        {"kty": "oct", "k": SECRET},
        {"columns": [{"name": "id"}, {"name": "password"}], "rows": [[1, SECRET]]},
        {"values": [["user", "password"], ["bob", SECRET]]},
        {
            "rows": [{"id": n, "password": None} for n in range(20)]
            + [{"id": 0, "password": SECRET}]
        },
        {"element": "Password field", "target": "e5", "text": SECRET},
        {"selector": "#password", "value": SECRET},
        {"fields": [{"name": "Password", "type": "textbox", "target": "e5", "value": SECRET}]},
        {"env": {"MAPS": SECRET, "BUILD_ID": SECRET[::-1]}},
        {"name": "ingest", "api_key": None, "encoded": SECRET},
        {"Passwort": SECRET, "密码": SECRET},
        {"DB_PASSWORD_READONLY": SECRET, "API_KEY_OPENAI": SECRET, "DBPASS": SECRET},
    ],
)
def test_only_the_secret_in_arguments_is_hidden(value):
    redactor = Redactor(b"key")
    hidden = json.dumps(value).replace(SECRET, redactor.placeholder(SECRET))

    assert json.loads(redactor.message(call(**value))) == json.loads(call(**json.loads(hidden)))


@pytest.mark.parametrize(
    ("snapshot", "other", "field"),
    [
        (
            '- textbox "Email" [ref=e3]\n- textbox "Password" [active] [ref=e5]',
            {"target": "e3", "text": "ann"},
            {"target": "e5", "text": "hunter"},
        ),
        (
            'uid=1_2 textbox "Email "\nuid=1_4 textbox "Password "',
            {"uid": "1_2", "value": "ann"},
            {"elements": [{"uid": "1_4", "value": "hunter"}]},
        ),
    ],
    ids=["playwright", "chrome-devtools"],
)
def test_what_a_browser_types_into_a_password_field_is_hidden(snapshot, other, field):
    redactor = Redactor(b"key")

    assert stored(snapshot, redactor) == snapshot
    assert redactor.message(call(**other)) == call(**other)
    assert b"hunter" not in redactor.message(call(**field))

    stored(snapshot.replace("Password", "City"), redactor)  # the next page uses the id again
    assert redactor.message(call(**field)) == call(**field)


def test_typing_with_no_target_is_hidden_on_a_page_with_a_password_field():
    redactor = Redactor(b"key")
    arguments = {"text": "hunter", "submitKey": "Enter"}
    typing = line(method="tools/call", params={"name": "type_text", "arguments": arguments})

    stored('uid=1_4 textbox "Password "', redactor)
    hidden = typing.replace(b"hunter", redactor.placeholder("hunter").encode())
    assert json.loads(redactor.message(typing)) == json.loads(hidden)

    stored('uid=2_1 textbox "Search "', redactor)
    assert redactor.message(typing) is typing


@pytest.mark.parametrize("key", ["h", "7", "é", '"', "'", "\\", "Shift+H", "KeyH"])
@pytest.mark.parametrize(
    ("tool", "echo"),
    [
        ("browser_press_key", "```js\n// Press {0}\nawait page.keyboard.press('{1}');\n```"),
        ("press_key", "Successfully pressed key: {0}"),
    ],
    ids=["playwright", "chrome-devtools"],
)
def test_a_pressed_character_is_hidden_on_a_page_with_a_password_field(tool, echo, key):
    def press(key):
        """The key and its echo, as they are stored."""
        request = line(method="tools/call", params={"name": tool, "arguments": {"key": key}})
        answer = echo.format(key, key.replace("\\", "\\\\").replace("'", "\\'"))
        logged = json.loads(redactor.message(request))["params"]["arguments"]["key"]
        return logged, PLACEHOLDER.sub("*", stored(answer, redactor))

    redactor, masked = Redactor(b"key"), key[:-1] + "*"
    stored('- textbox "Password" [ref=e5]', redactor)

    assert press(key) == (key[:-1] + redactor.placeholder(key[-1]), echo.format(masked, masked))
    assert press("Enter") == ("Enter", echo.format("Enter", "Enter"))
    assert press("Control+A") == ("Control+A", echo.format("Control+A", "Control+A"))

    stored('- textbox "Search" [ref=e2]', redactor)
    assert press("h") == ("h", echo.format("h", "h"))


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "key",
    [
        rsa.generate_private_key(65537, 2048),
        ec.generate_private_key(ec.SECP256R1()),
        ec.generate_private_key(ec.SECP384R1()),
        ed25519.Ed25519PrivateKey.generate(),
    ],
    ids=["RSA", "P-256", "P-384", "Ed25519"],
)
def test_a_private_key_is_hidden_without_its_begin_line(key, view):
    def shown(pem):
        lines = [*pem.decode().splitlines()[1:-1], "done"]
        return "\n".join(secret_samples.VIEWS[view]("key.txt", lines))

    forms = [PrivateFormat.PKCS8, PrivateFormat.OpenSSH]
    forms += [PrivateFormat.TraditionalOpenSSL] * (not isinstance(key, ed25519.Ed25519PrivateKey))
    for form in forms:
        redacted = stored(shown(key.private_bytes(Encoding.PEM, form, NoEncryption())))

        assert not re.search(r"[A-Za-z\d+/]{13}", redacted)
        assert redacted.endswith("done")


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("width", [64, 70])
def test_a_page_from_the_middle_of_a_key_is_hidden_unless_it_shows_as_a_certificate(view, width):
    def shown(lines):
        return "\n".join(secret_samples.VIEWS[view]("key.txt", lines))

    lines = textwrap.wrap(base64.b64encode(random.Random(0).randbytes(1500)).decode(), width)
    for start in range(len(lines) - 4):
        page = lines[start : start + 4]
        assert not re.search(r"[A-Za-z\d+/]{13}", stored(shown(page)))
        for public in (["-----BEGIN CERTIFICATE-----", *page], [*page, "-----END PUBLIC KEY-----"]):
            assert stored(shown(public)) == shown(public)


@pytest.mark.parametrize("view", VIEWS)
def test_the_private_numbers_that_openssl_prints_are_hidden(view):
    private, public = (random.Random(n).randbytes(15).hex(":") for n in range(2))
    lines = ["priv:", f"    {private}:", f"    {private[:8]}", "pub:", f"    {public}"]
    text = "\n".join(secret_samples.VIEWS[view]("key.txt", lines))

    masked = text.replace(f"{private}:", "*").replace(private[:8], "*")
    assert PLACEHOLDER.sub("*", stored(text)) == masked


@pytest.mark.parametrize(
    "form",
    [
        "app\0--user\0ann\0--password\0{}\0--port\0x",
        "^719c9df (Ann 2027-01-04 04:02:18 +0000 1) passwords:\n"
        "0ae598e9 (Bob 2027-01-05 09:00:00 +0000 2)   - {}",
        '<a data-x="{{&quot;password&quot;: &quot;{}&quot;}}">',
        'a:1:{{s:8:"password";s:9:"{}";}}',
        "│ (index) │ password │\n│ 0       │ '{}' │",
        "count(*)|password\n1|{}",
    ],
)
def test_a_plain_word_is_hidden_where_a_program_prints_it_as_a_password(form):
    assert stored(form.format("marmalade")) == form.format(
        Redactor(b"key").placeholder("marmalade")
    )


def test_a_uuid_is_no_regular_expression_though_it_holds_a_range():
    assert "1758b2a1" not in stored("Cookie: session=1758b2a1-25e1-1f0a-fca0-967096ad93c7")


@pytest.mark.parametrize("rows", [1, 20])
def test_a_settings_table_loses_only_the_values_of_secret_names(rows):
    table = [{"option_name": "site", "option_value": "orchard"}] * rows
    text = json.dumps([*table, {"option_name": "mail_password", "option_value": "marmalade"}])

    assert stored(text) == text.replace("marmalade", Redactor(b"key").placeholder("marmalade"))


def test_a_name_beside_its_password_is_no_heading():
    assert stored(f"password\t{SECRET}\nhost\tdb\n").endswith("]\nhost\tdb\n")


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"separators": ",:"}])
def test_a_long_table_keeps_its_layout(layout):
    rows = [{"id": n % 3, "note": "x" * 99, "password": [None, SECRET][n % 2]} for n in range(1100)]
    text = json.dumps(rows, **layout) + "\n"

    assert stored(text) == text.replace(SECRET, Redactor(b"key").placeholder(SECRET))


def test_a_text_file_in_base64_is_redacted_and_stays_base64():
    def resource(data):
        blob = base64.b64encode(data).decode()
        return line(result={"contents": [{"uri": "file:///.env", "blob": blob}]})

    redactor, picture = Redactor(b"key"), resource(random.Random(0).randbytes(5000))
    hidden = f"A=1\nDB_PASS={redactor.placeholder(SECRET)}\n".encode()

    redacted = redactor.message(resource(f"A=1\nDB_PASS={SECRET}\n".encode()))

    assert json.loads(redacted) == json.loads(resource(hidden))
    assert redactor.message(picture) is picture


def test_a_token_in_the_path_of_the_servers_url_is_hidden():
    redactor, token = Redactor(b"key"), SECRET * 2

    assert redactor.argv([f"https://example.com/api/v2/{token}/mcp"]) == [
        f"https://example.com/api/v2/{redactor.placeholder(token)}/mcp"
    ]


def test_a_variable_s_name_that_stands_in_for_its_value_does_not_spread():
    redactor, source = Redactor(b"key"), "_CLIENT_SECRET = load()"
    stored("password = 'CLIENT_SECRET'", redactor)

    assert stored(source, redactor) == source


def test_a_stock_password_does_not_spread_and_a_chosen_one_only_as_a_whole_word():
    redactor = Redactor(b"key")
    redactor.learn({"POSTGRES_PASSWORD": "postgres", "PASSWORD": "sunflower"})
    ordinary = "postgresql://db is run by postgres, among sunflowers"

    assert stored(ordinary, redactor) == ordinary
    assert stored("a sunflower.", redactor) == f"a {redactor.placeholder('sunflower')}."
    assert PLACEHOLDER.search(stored("POSTGRES_PASSWORD=postgres", redactor))


@pytest.mark.parametrize("between", ["\n", " ", ","])
def test_a_long_list_of_random_ids_stays_nearly_whole(between):
    rng = random.Random(0)
    ids = between.join("".join(rng.choices(ALNUM, k=20)) for _ in range(2000))

    assert len(PLACEHOLDER.findall(stored(ids))) < 10


def test_ids_and_hashes_stay_whole_though_secrets_are_spoken_of():
    for name, template in secret_samples.templates("id_samples.txt"):
        for seed, view in enumerate(secret_samples.VIEWS):
            text, _ = secret_samples.sample(name, template, view, seed)

            assert stored(text) == text


@pytest.mark.parametrize(
    "text",
    [
        '[{"token": "IDENT"}, {"token": "("}, {"token": "string_literal"}, {"token": "42"}]',
        'tokens = {\n    "root": [\n        (r"0x[0-9a-fA-F]+", Number.Hex),\n    ],\n}',
        'IPV4_PAT = r"(?:[0-9]{1,3}\\.){3}"\nuser_pass = f"{username}:{password}"',
        'secret_key_base = System.fetch_env!("SECRET_KEY_BASE")\nemit(TOKEN, "identifier")',
        "def login(given):\n    password = given\n",
        "def change(self, newpassword):\n    self.password = newpassword\n",
        "type Kind = 'number' | 'password' | 'radio';",
        "services:\n  db:\n    secrets:\n      - db_password\npermissions:\n  id-token: write",
        "    Args:\n        password: The password of the user.",
        "id,name,password_changed_at,input_tokens\n1,ann,2026-01-01,12",
        "mysql -u root -p shop\nssh -p 2222 host\nmkdir -p build",
        "auth-7d9f8b6c4-x2kqp   1/1   Running\nweb-5c8d9f7b6-q9z8x    1/1   Running",
        "Fix password reset\n\ncommit 9fceb02d0ae598e95dc970b74767f19372d61af8\nAuthor: Ann",
        "password reset for user 3f2b8c1e-9d4a-4c7b-a1e2-5f6d7c8b9a0e request_id=req_8Kx2mQ9vLp4Z",
        "GIT_SHA=9fceb02d0ae598e95dc970b74767f19372d61af8\nBUILD_ID=q7Zr2mXv9LpT4wKd",
        "The password policy uses PBKDF2WithHmacSHA256 or Argon2id.",
        "INSERT INTO people (email, city) VALUES ('ann@acme.io','Springfield2');",
        "[('ann@acme.io','Springfield2')]",
        "Login refused for 'shop'@'%' (using password: NO)",
        'KEY_HEADER = "X-Api-Key"\nCLEAR_TOKEN = "session/CLEAR_TOKEN"',
        '{"password": "Password", "resetPassword": "Reset your password"}',
        'paging = {"input_token": "next_token"}\nskip = ("authorization", "x-api-key")',
        '<dependentAssembly publicKeyToken="31bf3856ad364e35" />',
        'type Format =\n  | "jwt"\n  | "starts_with"\n  | "ends_with";',
        "def load(data) -> 'PrivateKey':\n    import base64\n",
        '#define NID_Password   782\n#define SN_mgf1       "MGF1"',
        "To stop typing\npasswords:\n    Start an agent once, and it will hold the key",
        "Passwords.......|help-passwd|\nBrowsing........|help-browse|",
        "token = secrets.token_hex(TOKEN_LENGTH // 2)",
        'secret = vault.read_secret("shop-live-2024")\ntoken = sign(body, algorithm="RS256-v2x9")',
        "command = ['docker', 'login', '-u', name, '-p', password]",
        'SEND_STATUS_TOKEN = "send_status_from_server"\ndef _send_status_from_server(state):',
        "class Tests:\n    @skipIfNoIPv6\n    def test_connect_with_password(self):",
        "from auth import (\n    check_password,\n    winterdragon73,\n)",
        "\ufeffBUILD_ID=urjgjy7qZftdCLqZ",
        "send(\n    smtp_password=MAIL_SMTP_PASSWORD,\n)\ntoken = OAuth2PasswordBearer(\n    url)",
        f":100644 100644 {'9fceb02d' * 5} {'0ae598e9' * 5} M\tauth/secrets.py",
        'rep += f"\\tpassword {attrs[2]}\\n"',
        "if self.has_extn('smtputf8'):\n    dtype = pick(a, \"complex128\")",
        "throw new Error('invalid stored block lengths');",
        "INVITE sip:alice2024@example.com:5060 SIP/2.0",
        '@click.option(\n    "--password",\n    "db_login",\n)',
        """show('list[title="Revoked credentials:"]')""",
        "data: /messages?sessionid=9fceb02d0ae598e95dc970b74767f193",
        "secret: arn:aws:secretsmanager:eu-west-1:123456789012:secret:prod/db-Ab3xYz",
    ],
)
def test_ordinary_text_stays_whole(text):
    assert stored(text) == text
