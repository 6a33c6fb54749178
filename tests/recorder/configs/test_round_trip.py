"""Whatever the layout, wrap starts the same server and unwrap gives back the same text."""

import json
import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st

from recorder.configs import jsonc, plan, toml
from recorder.configs.launch import Launch

LAUNCH = Launch("/opt/my tools/recorder", [("--deterministic", "get_*")])

awkward = [
    "--",
    "--url",
    "--name=x",
    "// no",
    "/* no",
    "# no",
    ",]",
    '"',
    "'",
    "\\",
    "${A:-b}",
    "é😀",
]
words = st.sampled_from(awkward) | st.text(max_size=5)
local_entries = st.fixed_dictionaries(
    {"command": st.sampled_from(["npx", "C:\\node\\npx.cmd", "${workspaceFolder}/é"])},
    optional={
        "type": st.just("stdio"),
        "args": st.lists(words, max_size=3),
        "env": st.dictionaries(st.sampled_from(["A", "command", "PYTHONPATH"]), words),
        "enabled": st.booleans(),
    },
)
remote_entries = st.sampled_from(["url", "httpUrl", "serverUrl"]).flatmap(
    lambda key: st.fixed_dictionaries(
        {key: st.just("http://localhost:8000/mcp#a")},
        optional={
            "type": st.sampled_from(["http", "sse", "streamable-http"]),
            "headers": st.dictionaries(
                st.sampled_from(["Authorization", "x-team"]), words.filter(bool)
            ),
            "timeout": st.integers(0, 9),
        },
    )
)
entries = (
    (local_entries | remote_entries).flatmap(lambda e: st.permutations([*e.items()])).map(dict)
)
servers = st.dictionaries(st.sampled_from(["a", "args", "my server", "é.x", "--"]), entries)
endings = st.sampled_from(["\n", "\r\n"])


def spell_json(value, rng):
    def gap():
        return rng.choice(["", "", " ", "\n  ", "\n\n\t", ' // "x": [,\n ', "/* ] */"])

    if isinstance(value, dict):
        parts = [f"{json.dumps(k)}{gap()}:{gap()}{spell_json(v, rng)}" for k, v in value.items()]
    elif isinstance(value, list):
        parts = [spell_json(item, rng) for item in value]
    else:
        return json.dumps(value, ensure_ascii=rng.random() < 0.5)
    inside = ",".join(gap() + part + gap() for part in parts)
    inside += rng.choice(["", ","] if parts else [""]) + gap()
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


def toml_key(name, rng):
    return rng.choice([f'"{name}"', f"'{name}'", *[name] * (name.isascii() and name.isalpha())])


def spell_toml_value(value, rng):
    if isinstance(value, dict):
        pairs = [f"{toml_key(k, rng)} = {spell_toml_value(v, rng)}" for k, v in value.items()]
        return rng.choice(["{%s}", "{ %s }"]) % ", ".join(pairs)
    if isinstance(value, list):
        gap = rng.choice(["", " ", "\n  ", '\n  # "--",\n  '])
        inside = ",".join(gap + spell_toml_value(item, rng) for item in value)
        return f"[{inside}{rng.choice(['', ','] if value else [''])}{gap}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value and rng.random() < 0.3:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def spell_toml(config, rng):
    def line(prefix, key, value):
        sign, note = rng.choice(["=", " = "]), rng.choice(["", "  # args = []", "\n"])
        return f"{prefix}{toml_key(key, rng)}{sign}{spell_toml_value(value, rng)}{note}"

    top, tables, last = ['model = "o3"'], [], []
    for name, entry in config.items():
        path = f"mcp_servers.{toml_key(name, rng)}"
        style = rng.choice(["table", "table", "dotted", "inline"])
        if style == "inline":
            top.append(line("mcp_servers.", name, entry))
        elif style == "dotted":
            top += [line(f"{path}.", key, value) for key, value in entry.items()]
        else:
            indent = rng.choice(["", "  "])
            tables += ["[[notes]]", f"# [{path}]", f"[{path}]"]
            for key, value in entry.items():
                if isinstance(value, dict) and value and rng.random() < 0.5:
                    last += [f"[{path}.{key}]", *(line(indent, k, v) for k, v in value.items())]
                else:
                    tables.append(line(indent, key, value))
    return "\n".join(top + tables + last) + rng.choice(["", "\n"])


def wrap(text, parse):
    steps = plan.wrap(text, parse, (), LAUNCH)
    assert [step.reason for step in steps if step.reason] == []
    return plan.edited(text, steps)


def unwrap(text, parse):
    return plan.edited(text, plan.unwrap(text, parse, ()))


def assert_same_servers(before, after):
    assert before.keys() == after.keys()
    for name, old in before.items():
        new = after[name]
        args = new["args"]
        assert LAUNCH.recorder in [new["command"], args[1]]
        if "command" in old:
            assert args[args.index("--") + 1 :] == [old["command"], *old.get("args", [])]
            assert new | {"command": 0, "args": 0} == old | {"command": 0, "args": 0}
        else:
            sent = [args[i + 1].split("=") for i, word in enumerate(args) if word == "--header-env"]
            assert {header: new["env"][name] for header, name in sent} == old.get("headers", {})
            assert args[args.index("--url") + 1] in old.values()
            assert new.get("type", "stdio") == "stdio"


@settings(max_examples=120)
@given(servers, st.randoms(use_true_random=True), endings, st.sampled_from(["", "\ufeff"]))
def test_json_with_comments(config, rng, ending, bom):
    text = bom + spell_json({"servers": config}, rng).replace("\n", ending)

    wrapped = wrap(text, jsonc.parse)

    assert_same_servers(config, jsonc.parse(wrapped).value["servers"])
    assert wrap(wrapped, jsonc.parse) == wrapped
    assert unwrap(wrapped, jsonc.parse) == text
    assert ending == "\n" or "\n" not in wrapped.replace("\r\n", "")


@settings(max_examples=120)
@given(servers, st.randoms(use_true_random=True), endings)
def test_toml(config, rng, ending):
    text = spell_toml(config, rng).replace("\n", ending)

    wrapped = wrap(text, toml.parse)

    assert_same_servers(config, tomllib.loads(wrapped).get("mcp_servers", {}))
    assert wrap(wrapped, toml.parse) == wrapped
    assert unwrap(wrapped, toml.parse) == text
    assert ending == "\n" or "\n" not in wrapped.replace("\r\n", "")


@given(servers, st.booleans())
def test_a_client_may_print_its_file_again_in_between(config, sort_keys):
    text = json.dumps({"mcpServers": config}, indent=2)
    reprinted = json.dumps(json.loads(wrap(text, jsonc.parse)), indent=2, sort_keys=sort_keys)

    restored = unwrap(reprinted, jsonc.parse)

    assert json.loads(restored) == json.loads(text)
    assert sort_keys or restored == text
