"""What one agent did is one run, over all its servers and reconnects, and no other agent's."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.apps.apps import PROGRAMS, ClaudeCode, Codex, LangChain
from tests.apps.desk import in_apps, is_from_proxy
from tests.apps.model import Step

in_three_apps = in_apps(ClaudeCode, Codex, LangChain)


def cycle(desk):
    return [desk.read, desk.status, desk.search] * 4


def assert_the_cycle_is_its_one_loop(run, desk):
    """In an app's own files, a tool's name starts with its server's."""
    [loop] = run["loops"]
    for name, step in zip(loop["tools"], cycle(desk)[:3], strict=True):
        assert name.endswith(step.tool)


@in_three_apps
def test_a_cycle_over_three_servers_is_one_loop_in_one_run(desk, model):
    desk.install("fs", "git", "memory")
    desk.wrap()
    stuck, calm = model.script(*cycle(desk)), model.script(desk.read)

    desk.run(stuck)
    desk.run(calm)

    first, second = desk.replayed()["runs"]
    assert_the_cycle_is_its_one_loop(first, desk)
    assert all(map(is_from_proxy, stuck.seen[-3:]))
    assert second["loops"] == [] and not is_from_proxy(calm.seen[0])


@in_three_apps
def test_two_agents_at_once_never_share_counts(desk, model):
    desk.install("fs")
    desk.wrap()
    both = threading.Barrier(2, timeout=100)

    def in_step(_):
        both.wait()
        return desk.read.arguments

    scripts = [model.script(*[Step(desk.read.tool, in_step)] * 3) for _ in range(2)]

    with ThreadPoolExecutor() as agents:
        list(agents.map(desk.run, scripts))

    assert all(list(map(is_from_proxy, each.seen)) == [False, False, True] for each in scripts)
    assert len(desk.replayed()["runs"]) == 2


@in_apps(*PROGRAMS)
def test_an_apps_own_files_name_the_loop_with_nothing_wrapped(desk, model):
    desk.install("fs", "git", "memory")
    script = model.script(*cycle(desk))
    desk.run(script)

    desk.shell("replay", "import", desk.app.name)

    [run] = desk.replayed()["runs"]
    assert_the_cycle_is_its_one_loop(run, desk)
    assert desk.read.tool in desk.shell("replay", "--loops")
