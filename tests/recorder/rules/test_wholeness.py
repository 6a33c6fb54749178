"""An edit writes a read back only on evidence that it is the whole file, and loses none of it."""

import pytest

from recorder.host import Host
from tests.support.app import YES, App, asked, user_says
from tests.support.playbook import text_result, tool

POLICY = """
[edit]
read = { tool = "read_file" }
write = { tool = "write_file" }
"""
TRUST = "trust_reads = true"
LINES = [f"setting_{n} = {n}\n" for n in range(40)]
TEXT, CUT = "".join(LINES), "".join(LINES[:13])
BOM, CRLF = "\ufeff", TEXT.replace("\n", "\r\n")
MIXED = TEXT.replace("\n", "\r\n", 3)


def edited(text):
    return text.replace("setting_5 = 5", "setting_5 = 6")


def edit(proxy, path):
    return proxy.call("edit_snippet", path=str(path), find="setting_5 = 5", replace="setting_5 = 6")


@pytest.fixture
def written(play, tmp_path):
    """What an edit writes, given a read, the file on this machine and a size tool's answer."""

    def run(read, local=None, stat=None, setting="", sizer="stat", **fields):
        file = tmp_path / "settings"
        if local is not None:
            file.write_bytes(local.encode())
        proxy = play(POLICY + setting, look_up=Host(tmp_path / "log").look_up)
        app = App(proxy)
        if stat is not None:
            app.tools.append(tool(sizer, read_only=True, inputSchema={"required": ["path"]}))
        answers = {"read_file": text_result(read, **fields), sizer: text_result(str(stat))}
        usual = app.run
        app.run = lambda name, given: answers.get(name) or usual(name, given)
        call = edit(proxy, file)
        assert app.files or "may not be all" in call.text
        return app.files.get(str(file))

    return run


def test_with_no_evidence_the_model_and_the_user_are_told_what_to_add(play):
    proxy = play(POLICY)
    app = App(proxy)
    app.run = lambda *_: text_result(CUT)

    call = edit(proxy, "a")

    [notice] = [event.reason for event in proxy.log if event.action == "notice"]
    assert all(TRUST in said and "size = { tool" in said for said in (call.text, notice))
    assert app.ran == ["read_file"]


def test_the_user_may_vouch_for_the_read_tool(written):
    assert written(TEXT, setting=TRUST) == edited(TEXT)


@pytest.mark.parametrize("setting", ["", TRUST])
@pytest.mark.parametrize(
    ("read", "evidence"),
    [
        (CUT, {"local": TEXT}),
        (TEXT.rstrip(), {"local": TEXT}),
        (TEXT, {"local": MIXED}),
        (TEXT, {"local": TEXT.replace("\n", "\r"), "stat": len(TEXT)}),
        (CUT, {"stat": len(TEXT)}),
        (TEXT, {"stat": len(MIXED)}),
        (CUT, {"_meta": {"totalBytes": len(TEXT)}}),
        (CUT, {"local": CUT, "stat": len(TEXT)}),
        (CUT, {"stat": len(CUT), "structuredContent": {"hasMore": True}}),
        (CUT, {"stat": f'{{"size": {len(TEXT)}, "preview": {{"bytes": {len(CUT)}}}}}'}),
    ],
    ids=[
        *("cut", "stripped", "mixed endings", "lone CRs", "size", "three CRs or a BOM", "own size"),
        *("a cut copy", "flag", "several sizes"),
    ],
)
def test_a_sign_of_loss_outweighs_everything(written, read, evidence, setting):
    assert written(read, setting=setting, **evidence) is None


def test_a_file_that_only_opens_alike_takes_the_users_word(written):
    read = TEXT[:300] + TEXT[-100:]

    assert written(read, local=TEXT, stat=len(read)) is None
    assert written(read, local=TEXT, setting=TRUST) == edited(read)


def test_another_file_under_the_same_path_is_no_evidence(written):
    assert written(TEXT, local="another machine's file\n") is None
    assert written(TEXT, stat=len(TEXT)) == edited(TEXT)


@pytest.mark.parametrize(
    "said",
    [
        "%d",
        "size: %d\npermissions: 644",
        '{"mode": 420, "sizeBytes": %d, "blksize": 4096}',
        '{\r\n  "file_size": %d\r\n}',
        "  Size: %d       \tBlocks: 8          IO Block: 4096   regular file",
        "- **Size:** %d bytes (0.6 KB)",
        "os.stat_result(st_mode=33188, st_size=%d, st_atime=1)",
    ],
)
def test_a_size_is_read_as_servers_state_it(written, said):
    assert written(TEXT, stat=said % len(TEXT)) == edited(TEXT)


@pytest.mark.parametrize(
    "said",
    [
        *("blksize: %d", "Block size: %d", '{"max_bytes": %d}', "chunkSize: %d", "length: %d"),
        *("size: %d KB", "size: %dK", "size: %d lines", "size: %d,000", "size: %d.5", "%d lines"),
    ],
)
def test_another_number_does_not_vouch_for_a_read(written, said):
    assert written(CUT, stat=said % len(CUT)) is None


@pytest.mark.parametrize("missing", [1, 3, 13, 16])
def test_a_cut_does_not_pass_for_a_bom_or_crs(written, missing):
    assert written(CUT, stat=len(CUT) + missing) is None


def test_a_notice_as_long_as_what_was_cut_does_not_pass(written):
    assert written(TEXT[:-11] + "[truncated]", stat=len(TEXT)) is None


@pytest.mark.parametrize(
    ("sizer", "setting"), [("get_file_info", ""), ("statFile", ""), ("wc", "size.tool = 'wc'")]
)
def test_the_tool_for_sizes_is_found_or_named(written, sizer, setting):
    assert written(TEXT, stat=len(TEXT), sizer=sizer, setting=setting) == edited(TEXT)


def test_a_read_may_state_the_files_size_itself(written):
    assert written(TEXT, structuredContent={"file_size": len(TEXT)}) == edited(TEXT)


def test_a_bare_size_beside_a_read_may_be_the_pieces_unless_the_user_says(written):
    bare = {"structuredContent": {"size": len(TEXT)}}

    assert written(TEXT, **bare) is None
    assert written(TEXT, setting="size.tool = 'read_file'", **bare) == edited(TEXT)


def test_a_size_in_characters_proves_nothing_and_hinders_nothing(written):
    text = TEXT + "é\n"

    assert written(text, stat=len(text)) is None
    assert written(text, stat=len(text), local=text) == edited(text)


@pytest.mark.parametrize("file", [CRLF, BOM + CRLF], ids=["crlf", "both"])
def test_the_size_shows_what_a_trusted_read_lacks(written, file):
    assert written(TEXT, stat=len(file.encode()), setting=TRUST) == edited(file)


@pytest.mark.parametrize("setting", ["", TRUST])
@pytest.mark.parametrize("writes", [("utf-8", "\n"), ("utf-8-sig", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize("text", [BOM + TEXT, BOM + CRLF], ids=["bom", "both"])
def test_what_a_read_strips_is_put_back_once(play, tmp_path, text, writes, setting):
    (file := tmp_path / "settings").write_bytes(text.encode())
    encoding, newline = writes[0], writes[1] if "\r" in text else "\n"
    host, asks = Host(tmp_path / "log"), {"elicitation": {}}
    toml = "confirm.risky = true" + POLICY + setting
    proxy = play(toml, look_up=host.look_up, capabilities=asks)
    proxy.initialize()

    def run(name, given):
        if name == "write_file":
            file.write_text(given["content"], encoding, newline=newline)
        return text_result(file.read_text("utf-8-sig") if name == "read_file" else "written")

    App(proxy).run = run
    call = edit(proxy, file)
    question = asked(proxy, call)
    user_says(proxy, call, YES)

    assert "-setting_5 = 5\n+setting_5 = 6" in question and "-setting_0" not in question
    assert file.read_bytes() == edited(text).encode()


def test_a_second_edit_waits_until_doubled_marks_are_undone(play):
    proxy = play(POLICY + TRUST)
    app, disk, backlog = App(proxy), [CRLF], []

    def run(name, given):
        if name == "write_file":
            disk.append(given["content"].replace("\n", "\r\n"))
        read = disk[-1].replace("\r\n", "\n").replace("\r", "\n")
        return text_result(read, _meta={"fileSize": len(disk[-1])})

    app.run = run
    proxy.request("tools/list")
    proxy.serves = backlog.append
    edit(proxy, "a"), proxy.call("edit_snippet", path="b", find="= 39", replace="= 0")
    while backlog:
        request = backlog.pop()
        proxy.server_replies(request["id"], app(request))

    assert disk[-1] == edited(CRLF).replace("= 39", "= 0")
