"""The report, in real Chromium."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from recorder.log import store
from recorder.overlay import Overlay
from tests.support.commands import replay
from tests.support.exchange import imported
from tests.support.playbook import Playbook, policy, tool
from tests.support.transcripts import Use, claude_code

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
MANUAL = "The sql manual. " * 250
HOSTILE = [
    "</script><script>window.ran = true</script>",
    '<img src=x onerror="window.ran = true">',
    "<!--<script>",
    '"><svg onload=window.ran=true><a href="javascript:window.ran=true">x</a>',
    "{{ 7 * 7 }} {% raw %} ${7 * 7} &lt;b&gt; $& \\u003c",
    "__proto__",
]


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not path:
        pytest.fail("Install chromium, or set CHROMIUM to its path.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def open_report(browser, log):
    """Opens the report of some sessions. It may load nothing, and may raise no error."""
    troubles, pages = [], []

    def open_report(*proxies, **options):
        for proxy in proxies:
            proxy.save(log)
        file = log.with_suffix(".html")
        done = replay("report", log, "-o", file)
        assert done.returncode == 0, done.stderr
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("pageerror", troubles.append)
        page.on("console", troubles.append)
        page.on("request", lambda it: it.url == file.as_uri() or troubles.append(it.url))
        page.goto(file.as_uri())
        page.troubles = troubles
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not troubles


def looping(notes=True, name="docs", times=16, **setup):
    proxy = Playbook(
        Overlay(notes=notes, single_client=True, no_advice=True).over(), name=name, **setup
    )
    proxy.lists(tool("doc", deterministic=True), tool("edit"))
    proxy.call("edit", path="a.yaml").server_fails("No match in a.yaml")
    for _ in range(times):
        proxy.call("doc", name="sql").answered(MANUAL)
    proxy.call("edit", path="b.yaml").server_answers("Replaced one snippet")
    return proxy


def options(page, name):
    return page.locator(f"#{name} [role=option]")


def pane(page, title):
    return page.locator(".pane", has=page.get_by_role("heading", name=title, exact=True))


def heading(page):
    return page.locator("#detail h3")


def legend(page):
    page.locator("#chart").press("End")
    return [int(text.replace(",", "")) for text in page.locator("#legend b").all_inner_texts()]


def test_a_loop_is_marked_and_its_note_stands_beside_the_answer(open_report):
    page = open_report(looping())

    expect(options(page, "loops")).to_contain_text(["repeat ×16doccalls 2–17"])  # noqa: RUF001
    page.get_by_role("radio", name="Loops").check()
    expect(page.locator("#shown")).to_have_text("16 of 19")
    expect(page.locator("#timeline [role=option]:not(.looped)")).to_have_count(0)
    expect(pane(page, "The client saw")).to_contain_text("doc was asked this 3 times")
    expect(pane(page, "The server said")).to_contain_text(MANUAL)


def test_the_chart_is_the_same_from_a_recording_with_notes_and_from_one_without(open_report):
    page = open_report(looping(notes=False, run="raw"), looping(run="noted"))
    page.fill("#run-filter", "noted")
    without, with_notes = recorded = legend(page)
    expect(page.locator("#chart .line.without.supposed")).to_have_count(1)

    expect(page.locator("#legend")).to_contain_text("With notes (recorded)")

    page.fill("#run-filter", "raw")

    expect(page.locator("#chart .line.with.supposed")).to_have_count(1)
    expect(page.locator("#caption")).to_contain_text("would have reacted from call 4 on")
    expect(page.locator("#legend")).to_contain_text("Without notes (recorded)")
    assert legend(page) == recorded
    assert 16_000 < without < 16_100 and 2_000 < with_notes < 2_400


def test_a_click_on_the_chart_goes_to_that_call_whatever_the_filter(open_report):
    page = open_report(looping())
    page.get_by_label("Failures").check()
    expect(options(page, "timeline")).to_have_count(1)

    width = page.locator("#chart").bounding_box()["width"]
    page.locator("#chart").click(position={"x": width - 5, "y": 50})

    expect(heading(page)).to_have_text("Call 18 edit")
    expect(page.get_by_label("All", exact=True)).to_be_checked()


def test_what_a_rule_changed_is_shown_on_both_sides(open_report):
    proxy = Playbook(policy("repeats.warn_loops = true"))
    for _ in range(3):
        proxy.call("read", path="f", size=2**70).server_fails("Disk is full")
    page = open_report(proxy)

    page.get_by_label("Rules").check()

    expect(pane(page, "The client saw")).to_contain_text("Warning from the recorder proxy")
    expect(pane(page, "The server said")).to_contain_text("Disk is full")
    expect(pane(page, "The server said")).not_to_contain_text("Warning")
    expect(pane(page, "The client sent, and the server got")).to_contain_text(str(2**70))


def test_it_opens_on_the_worst_loop_and_ranks_the_runs(open_report):
    quiet = Playbook(run="quiet")
    quiet.call("status").server_answers("fine")
    page = open_report(looping(False, run="worst"), looping(False, times=4, run="mild"), quiet)

    expect(options(page, "runs").locator("code")).to_have_text(["worst", "mild", "quiet"])
    expect(page.locator("#id")).to_have_text("worst")
    expect(heading(page)).to_have_text("Call 2 doc")

    page.get_by_label("With loops").check()
    expect(options(page, "runs")).to_have_count(2)
    page.get_by_label("Filter runs").fill("MILD")
    expect(page.locator("#id")).to_have_text("mild")


def test_a_cycle_over_two_servers_is_one_loop_of_one_run(open_report):
    files, git = Playbook(name="files", run="one"), Playbook(name="git", run="one")
    for second in range(0, 12, 2):
        files.now, git.now = (10**15 + (second + late) * 10**6 for late in (0, 1))
        files.call("read").server_answers(MANUAL)
        git.call("status").server_answers("nothing to commit, working tree clean")
    page = open_report(files, git)

    expect(options(page, "runs")).to_have_count(1)
    expect(options(page, "loops")).to_contain_text(["12read → status"])
    page.locator("#timeline").press("End")
    expect(page.locator("#detail")).to_contain_text(re.compile("Call 12 status.*of git.*call 2\\."))


def test_a_call_has_a_link_and_back_returns_to_the_last_one(open_report):
    page = open_report(looping(False, run="a b&c"), looping(False, times=4, run="other"))
    options(page, "timeline").nth(4).click()
    expect(page).to_have_url(re.compile(r"#run=a\+b%26c&call=4$"))
    for _ in range(3):
        page.keyboard.press("ArrowDown")
    expect(page).to_have_url(re.compile("call=7$"))
    options(page, "runs").last.click()

    page.reload()
    expect(page.locator("#id")).to_have_text("other")
    for call in (7, 4, 2):  # the three steps by key are one place
        page.go_back()
        expect(heading(page)).to_have_text(f"Call {call} doc")
    page.go_forward()
    expect(heading(page)).to_have_text("Call 4 doc")

    page.goto(page.url.replace("call=4", "call=400"))
    expect(page.get_by_role("alert")).to_be_visible()


def test_the_keyboard_alone_reaches_every_part(open_report):
    page = open_report(looping(False, run="worst"), looping(False, times=4, run="mild"))

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", "Tab", "Tab", "Tab", "ArrowDown")  # the search, two filters, the runs
    expect(page.locator("#id")).to_have_text("mild")
    press("Tab", "Tab", "Enter", "Tab", "Tab", "End", "ArrowLeft")  # sessions, loops, Copy, chart
    expect(page.locator("#chart")).to_be_focused()
    expect(heading(page)).to_have_text("Call 5 doc")
    expect(page.locator("#legend")).to_contain_text("After call 5")
    expect(page.locator("#chart")).to_have_attribute("aria-valuenow", "5")
    press("Tab", "Tab", "ArrowRight", "ArrowRight", "Tab", "Tab")  # Copy, filters, timeline, entry
    expect(heading(page)).to_have_text("Call 1 edit")
    expect(page.locator("#detail")).to_be_focused()


@pytest.mark.parametrize("width", [390, 1024, 1400])
def test_search_shows_every_match_of_every_run_in_turn(open_report, width):
    proxies = [Playbook(run=f"run-{n}") for n in range(3)]
    for proxy in proxies:
        proxy.call("read", n=1).server_answers("hay")
        proxy.call("read", id="needle (1)").server_answers("hay\n" * 300 + "A Needle (1)")
    page = open_report(*proxies, viewport={"width": width, "height": 700})

    page.keyboard.type("/needle (1")
    seen = []
    for place in (1, 2, 3, 4, 5, 6, 1):
        expect(page.locator("#found")).to_have_text(f"{place} of 6")
        expect(page.locator("mark.current")).to_be_in_viewport(ratio=0.9)
        seen.append((page.inner_text("#id"), page.inner_text("mark.current")))
        page.keyboard.press("Enter")
    assert len(set(seen)) == 6

    page.keyboard.press("Shift+Enter")
    expect(page.locator("#found")).to_have_text("1 of 6")
    page.keyboard.type("!")
    expect(page.locator("#found")).to_have_text("No match")


@pytest.mark.parametrize("words", ['"key": "', '"key":"', "C:\\Users", "Zürich"])
def test_json_is_shown_and_searched_as_text(open_report, words):
    proxy = Playbook()
    proxy.call("read").server_answers('{"key":"C:\\\\Users","city":"Z\\u00fcrich"}')
    page = open_report(proxy)

    page.fill("#search", words)

    expect(page.locator("#found")).to_have_text("1 of 1")
    shown = '{"key": "C:\\Users", "city": "Zürich"}'
    expect(page.locator("#detail pre").last).to_have_text(shown)


@pytest.mark.parametrize("width", [390, 1024])
def test_a_picked_point_opens_in_view_with_room_to_read(open_report, width):
    page = open_report(looping(), viewport={"width": width, "height": 700})

    page.locator("#chart").click(position={"x": 200, "y": 50})

    expect(page.locator("#detail .pane").first).to_be_in_viewport()
    assert pane(page, "The server said").bounding_box()["width"] > 330
    scrolls = "all => all.filter((each) => each.scrollHeight > each.clientHeight + 1).length"
    assert page.locator("#detail .story, #detail .story div").evaluate_all(scrolls) == 0


def test_the_options_for_many_tools_are_whole_and_can_be_copied(open_report):
    proxy, names = Playbook(), [f"a_tool_with_quite_a_long_name_{n:02}" for n in range(12)]
    for name in names * 4:
        proxy.call(name).server_answers(MANUAL + name)
    page = open_report(proxy, permissions=["clipboard-read", "clipboard-write"])
    whole = "".join(f"--deterministic {name} " for name in names) + "--single-client"

    page.locator("#caption button").click()

    expect(page.locator("#caption code")).to_have_text(whole)
    expect(page.locator("#caption button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == whole
    expect(page.locator("#loop")).to_contain_text(" → ".join(names))


def test_a_cancelled_calls_late_answer_is_shown(open_report):
    proxy = Playbook()
    proxy.call("slow").cancel().server_answers("the answer")

    expect(pane(open_report(proxy), "The server said, too late")).to_contain_text("the answer")


def test_prompts_are_shown_and_stay_text(open_report, log, tmp_path):
    steps = [(text, [Use(f"c{n}", "read", {"n": n}, "")]) for n, text in enumerate(HOSTILE)]
    imported(log, claude_code(tmp_path, [step for pair in steps for step in pair]))
    page = open_report()

    expect(options(page, "runs").locator("b")).to_have_text(HOSTILE[0])
    expect(page.locator("#facts")).to_contain_text("the model read 600 tokens")
    for text in HOSTILE:
        page.fill("#search", text)
        expect(heading(page)).to_have_text("User")
        expect(page.locator("#detail pre")).to_have_text(text)
        expect(page.locator("#prompt")).to_have_text(text)
        expect(page.locator("img, a, [onload], [onerror]")).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_hostile_text_stays_text(open_report):
    proxy = Playbook(name=HOSTILE[1], command=tuple(HOSTILE))
    proxy.lists(*(tool(text, description=text) for text in HOSTILE))
    for text in HOSTILE:
        for _ in range(3):
            proxy.call(text, **{text: text}).server_answers(text, structuredContent={text: text})
    page = open_report(proxy)

    expect(page.locator("#name")).to_have_text(HOSTILE[1])
    for text in HOSTILE:
        page.fill("#search", text)
        page.get_by_role("radio", name="Loops").check()
        expect(heading(page)).to_contain_text(text)
        expect(options(page, "timeline").last.locator("b")).to_have_text(text)
        answer = pane(page, "The server said, and the client saw")
        expect(answer.locator("pre").first).to_have_text(text)
        expect(page.locator("img, a, [onload], [onerror]")).to_have_count(0)
    expect(page.locator("script")).to_have_count(2)
    assert page.evaluate("window.ran") is None


def test_invisible_characters_are_spelled_out(open_report):
    proxy = Playbook()
    proxy.call("safe\u202etxt.exe").server_answers("a\x00b\x1b[2J\ud800 \U0001f600\r\n[1] c, d")
    page = open_report(proxy)

    expect(heading(page)).to_have_text("Call 1 safe\\u202etxt.exe")
    shown = page.locator("#detail pre").last.text_content()
    assert shown == "a\\u0000b\\u001b[2J\\ud800 \U0001f600\r\n[1] c, d"


def test_the_pages_policy_lets_no_markup_in(open_report):
    page = open_report(looping())

    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")
    page.troubles.clear()  # the console has told of it too


def test_a_cut_text_says_so(open_report):
    proxy = Playbook()
    proxy.call("dump").server_answers("word " * 100_000)
    page = open_report(proxy)

    expect(page.locator(".cut")).to_contain_text("after 200,000 of 500,000 characters")


def test_ten_thousand_calls_need_only_the_rows_in_sight(open_report, log):
    proxy = Playbook(key=None)
    for n in range(10_000):
        proxy.server_replies(proxy.call("read", n=n).id, {"content": [], "n": f"answer-{n}."})
    page = open_report(proxy)

    page.locator("#timeline").press("End")
    expect(heading(page)).to_have_text("Call 10,000 read")
    expect(page.locator("#timeline [aria-selected=true]")).to_contain_text('{"n": 9999}')
    assert page.locator("*").count() < 1000

    page.fill("#search", "answer-4321.")
    expect(heading(page)).to_have_text("Call 4,322 read")
    assert log.with_suffix(".html").stat().st_size < 2_000_000


@pytest.mark.parametrize(("scheme", "is_light"), [("light", True), ("dark", False)])
def test_it_fits_a_phone_in_either_scheme(open_report, scheme, is_light):
    proxy = looping(name="n" * 500)
    proxy.call("t" * 500, text="x" * 500).server_answers("y" * 5000)
    page = open_report(proxy, viewport={"width": 360, "height": 740}, color_scheme=scheme)
    page.locator("#timeline").press("End")

    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(background[4:].split(",")[0]) > 128) == is_light


def test_a_session_with_no_calls_and_no_end_says_so(open_report, log):
    Playbook().save(log, end=False)
    page = open_report()

    expect(page.locator("summary")).to_contain_text("No end is recorded")
    expect(page.locator("#detail")).to_have_text("No request to show.")


def test_a_log_with_no_sessions_says_so(open_report, log):
    store.connect(log, create=True).close()
    page = open_report()

    expect(page.get_by_text("The log has no sessions.")).to_be_visible()
