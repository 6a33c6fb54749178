"""`replay model --from-call`: a run's own context, and the proxy's state after its calls."""

import json

from recorder.core.events import Said
from tests.support.chat import call, calls, says
from tests.support.commands import one_line_error, replay, replayed
from tests.support.playbook import Playbook, tool
from tests.support.transcripts import Use, claude_code, moment

READ = call("read_file", '{"path": "config.ini"}')
MISSING = "Error: no such file"


def stuck_until_warned(request):
    if "recorder proxy" in request["messages"][-1]["content"]:
        return says("There is no such file.")
    return calls(READ)


def read(call_id, text=""):
    asked = {"role": "assistant", "content": text, "tool_calls": [READ | {"id": call_id}]}
    return [asked, {"role": "tool", "tool_call_id": call_id, "content": MISSING}]


def imported(folder, messages):
    (folder / "chat.json").write_text(json.dumps({"messages": messages}))
    assert replay("import", "chat.json", "--db", "chat.db", cwd=folder).returncode == 0
    return folder / "chat.db"


def resume(log, chat, number, *options):
    endpoint = ["--endpoint", chat.url, "--model", "tiny", "--passes=1", "--rounds=6"]
    return replay("model", log, *endpoint, "--from-call", number, "--json", *options)


def endings(done):
    arms = json.loads(done.stdout)["arms"]
    return {a["arm"]: (a["passes"][0]["ending"], a["passes"][0]["calls"]) for a in arms}


def told(request):
    """Each message's role and text, and the tools that it calls."""
    return [
        (m["role"], m["content"], *(c["function"]["name"] for c in m.get("tool_calls", [])))
        for m in request["messages"]
    ]


def test_an_imported_loop_happens_again_and_a_policy_ends_it(tmp_path, chat):
    prompts = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Port?"}]
    loop = [*read("a", "Let me look."), *read("b"), *read("c", "Once more."), *read("d")]
    log = imported(tmp_path, prompts + loop)
    chat.script = stuck_until_warned

    done = resume(log, chat, 3)

    # The first new call is the proxy's third.
    assert endings(done) == {"no-notes": ("out of rounds", 6), "warn-loops": ("finished", 1)}
    assert chat.requests[0] == chat.requests[6]
    assert told(chat.requests[0]) == [
        ("system", "Be brief."),
        ("user", "Port?"),
        ("assistant", "Let me look.", "read_file"),
        ("tool", MISSING),
        ("assistant", "", "read_file"),
        ("tool", MISSING),
    ]
    assert not any(each["diverged"] for each in replayed(tmp_path / "chat.passes.db"))
    assert "has its own prompts" in one_line_error(resume(log, chat, 3, "--prompt=Help."))


def test_a_recorded_run_is_resumed_over_all_its_servers(tmp_path, chat):
    log = tmp_path / "run.db"
    notes, shop = Playbook(name="notes", run="monday"), Playbook(name="shop", run="monday")
    notes.lists(tool("get", read_only=True), tool("put"))
    notes.call("get").server_answers("empty")
    notes.call("put", text="tea").server_answers("saved")
    notes.call("get").server_answers("tea")
    notes.save(log)
    shop.lists(tool("get", read_only=True))
    shop.call("get").server_answers("4 EUR")
    shop.save(log)
    chat.script = [calls(call("get"), call("get_2")), says("done")]

    assert "Give --prompt" in one_line_error(resume(log, chat, 1))
    resume(log, chat, 3, "--prompt=Buy it.", "--arm=plain=")

    assert told(chat.requests[-1])[1:] == [
        ("assistant", "", "get"),
        ("tool", "empty"),
        ("assistant", "", "put"),
        ("tool", "saved"),
        ("assistant", None, "get", "get_2"),
        ("tool", "tea"),  # the mock has had the write
        ("tool", "4 EUR"),
    ]


def test_a_transcript_that_joins_a_recording_offers_each_tool_once(tmp_path, chat):
    proxy = Playbook(name="fs", run="recorded")
    proxy.lists(tool("read"), tool("list"))
    for second in (2, 3):
        proxy.now = round(moment(second + 0.1).timestamp() * 1e6)
        proxy.call("read", path="a").server_answers("the text")
    log = proxy.save(tmp_path / "run.db")
    reads = [[Use(call_id, "mcp__fs__read", {"path": "a"}, "the text")] for call_id in "bc"]
    transcript = claude_code(tmp_path, ["Read it.", [Use("a", "Bash", {}, "ok")], *reads])
    replay("import", transcript, "--db", log)

    resume(log, chat, 3, "--arm=plain=")

    [request] = chat.requests
    assert sorted(each["function"]["name"] for each in request["tools"]) == ["Bash", "list", "read"]
    assert told(request) == [
        ("user", "Read it."),
        ("assistant", "On it.", "Bash"),
        ("tool", "ok"),
        ("assistant", "On it.", "read"),
        ("tool", "the text"),
    ]


def test_a_compacted_chat_starts_from_its_summary(tmp_path, chat):
    proxy = Playbook()
    proxy.lists(tool("read"))
    proxy.tell("said", "client", Said("user", "Read it."))
    proxy.call("read").server_answers("the text")
    proxy.tell("said", "client", Said("summary", "It was read once."))
    proxy.call("read").server_answers("the text")

    resume(proxy.save(tmp_path / "run.db"), chat, 2, "--arm=plain=")

    assert told(chat.requests[0]) == [("user", "It was read once.")]
