"""The report, in real Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from recorder.log import store
from recorder.overlay import Overlay
from tests.support.commands import replay
from tests.support.playbook import Playbook, policy, tool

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


def looping(notes=True, name="docs"):
    proxy = Playbook(Overlay(notes=notes).over(), name=name)
    proxy.lists(tool("doc", deterministic=True), tool("edit"))
    proxy.call("edit", path="a.yaml").server_fails("No match in a.yaml")
    for _ in range(16):
        proxy.call("doc", name="sql").answered(MANUAL)
    proxy.call("edit", path="b.yaml").server_answers("Replaced one snippet")
    return proxy


def options(page, name):
    return page.locator(f"#{name} [role=option]")


def pane(page, title):
    return page.locator(".pane", has=page.get_by_role("heading", name=title, exact=True))


def legend(page):
    return [int(text.replace(",", "")) for text in page.locator("#legend b").all_inner_texts()]


def test_a_loop_is_marked_and_its_note_stands_beside_the_answer(open_report):
    page = open_report(looping())

    expect(options(page, "loops")).to_contain_text(["repeat ×16doccalls 2–17"])  # noqa: RUF001
    expect(page.locator("#timeline .looped")).to_have_count(16)
    expect(pane(page, "The client saw")).to_contain_text("doc was asked this 3 times")
    expect(pane(page, "The server had said, at call 3")).to_contain_text(MANUAL)


def test_the_chart_is_the_same_from_a_recording_with_notes_and_from_one_without(open_report):
    page = open_report(looping(notes=False), looping())
    without, with_notes = recorded = legend(page)
    expect(page.locator("#chart .line.without.supposed")).to_have_count(1)

    options(page, "sessions").last.click()

    expect(page.locator("#chart .line.with.supposed")).to_have_count(1)
    expect(page.locator("#caption")).to_contain_text("would have reacted from call 4 on")
    assert legend(page) == recorded
    assert 16_000 < without < 16_100 and 2_000 < with_notes < 2_400


def test_a_click_on_the_chart_goes_to_that_call_whatever_the_filter(open_report):
    page = open_report(looping())
    page.get_by_label("Failures").check()
    expect(options(page, "timeline")).to_have_count(1)

    width = page.locator("#chart").bounding_box()["width"]
    page.locator("#chart").click(position={"x": width - 5, "y": 50})

    expect(page.locator("#detail h3")).to_have_text("Call 18 edit")


def test_what_a_rule_changed_is_shown_on_both_sides(open_report):
    proxy = Playbook(policy("repeats.warn_loops = true"))
    for n in range(3):
        proxy.call("read", path=f"f{n}", size=2**70).server_fails("Disk is full")
    page = open_report(proxy)

    page.get_by_label("Rules").check()

    expect(pane(page, "The client saw")).to_contain_text("Warning from the recorder proxy")
    expect(pane(page, "The server said")).to_contain_text("Disk is full")
    expect(pane(page, "The server said")).not_to_contain_text("Warning")
    expect(pane(page, "The client sent, and the server got")).to_contain_text(str(2**70))


def test_the_keyboard_alone_searches_every_session(open_report):
    other = Playbook(name="files")
    for text in ("hay", "A Needle (1)", "hay", "needle (1) again"):
        other.call("read", text=len(text)).server_answers(text)
    page = open_report(other, looping())

    page.keyboard.type("/needle (1")
    expect(options(page, "sessions")).to_contain_text(["files2 found"])
    expect(page.locator("#detail mark")).to_have_text("Needle (1")

    page.keyboard.press("Enter")
    expect(page.locator("#detail h3")).to_have_text("Call 4 read")

    page.keyboard.type("!")
    expect(page.locator("#found")).to_have_text("0 of 4 requests")

    for key in ("Escape", "Tab", "Home", "Tab", "Enter"):  # the sessions, then their loops
        page.keyboard.press(key)
    expect(page.locator("#detail h3")).to_have_text("Call 2 doc")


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
        page.get_by_label("Loops", exact=True).and_(page.get_by_role("radio")).check()
        expect(page.locator("#detail h3")).to_contain_text(text)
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

    expect(page.locator("#detail h3")).to_have_text("Call 1 safe\\u202etxt.exe")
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
    expect(page.locator("#detail h3")).to_have_text("Call 10,000 read")
    expect(page.locator("#timeline [aria-selected=true]")).to_contain_text('{"n":9999}')
    assert page.locator("*").count() < 1000

    page.fill("#search", "answer-4321.")
    expect(page.locator("#detail h3")).to_have_text("Call 4,322 read")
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

    expect(page.locator("#verdict")).to_contain_text("No end is recorded")
    expect(page.locator("#detail")).to_have_text("No request to show.")


def test_a_log_with_no_sessions_says_so(open_report, log):
    store.connect(log, create=True).close()
    page = open_report()

    expect(page.get_by_text("The log has no sessions.")).to_be_visible()
