"""Random sessions against a small stateful server, all in one log, and clients of its mock."""

import random
from collections import Counter

import pytest

from recorder.log.reader import Log
from replay.mock import Mock
from tests.support.mocking import Client
from tests.support.playbook import Playbook, tool

READS = [("get_note", {"name": name}) for name in "ab"] + [("list_notes", {})]
WRITES = [
    *(("set_note", {"name": name, "text": text}) for name in "ab" for text in ("one", "two")),
    *(("append_note", {"name": name, "text": "more"}) for name in "ab"),
    *(("delete_note", {"name": name}) for name in "ab"),
]


def answer(notes, called, name=None, text=None):
    if called == "get_note":
        return notes.get(name, "no such note")
    if called == "list_notes":
        return repr(sorted(notes.items()))
    if called == "delete_note":
        notes.pop(name, None)
    else:
        notes[name] = text if called == "set_note" else f"{notes.get(name, '')} {text}"
    return "done"


def record(path, chance, sessions, keeps_state):
    """Each session's calls, their answers, and the notes that it began with."""
    notes, recorded, is_marked = {}, [], chance.random() < 0.5
    tools = {name: tool(name, read_only=is_marked) for name, _ in READS}
    for _ in range(sessions):
        notes = notes if keeps_state else {}
        initial = dict(notes)
        calls = chance.choices(READS * 3 + WRITES, k=chance.randint(1, 10))
        answers = [answer(notes, name, **arguments) for name, arguments in calls]
        proxy = Playbook()
        proxy.initialize()
        proxy.lists(*tools.values(), *map(tool, dict(WRITES)))
        for (name, arguments), text in zip(calls, answers, strict=True):
            proxy.call(name, **arguments).server_answers(text)
        proxy.save(path)
        recorded.append((calls, answers, initial))
    return recorded


def served(mock, calls):
    """The text of each answer, or None for a miss."""
    client = Client(mock)
    results = (client.call(name, **arguments) for name, arguments in calls)
    return [result["content"][0]["text"] if "content" in result else None for result in results]


def verdict(recorded, calls, texts):
    """An answer must be that of a session with the same calls and answers so far. Once there is
    none, it must fit the server of the session that was followed, or follow the same calls."""
    followed = recorded
    for turn, text in enumerate(texts):
        same_calls = [each for each in recorded if each[0][: turn + 1] == calls[: turn + 1]]
        agreeing = [each for each in same_calls if each[1][:turn] == texts[:turn]]
        allowed = {answers[turn] for _, answers, _ in agreeing or same_calls}
        followed = [each for each in agreeing if each[1][turn] == text] or followed
        for *_, initial in () if agreeing else followed:
            notes = dict(initial)
            allowed.add([answer(notes, name, **given) for name, given in calls][turn])
        if text not in allowed:
            return "wrong"
    return "right" if any(each[:2] == (calls, texts) for each in recorded) else "undecidable"


def exact_replays(path, seed, keeps_state, sessions=3):
    recorded = record(path, random.Random(seed), sessions, keeps_state)
    with Log(path) as log:
        mock = Mock(log, log.sessions())
        return Counter(verdict(recorded, calls, served(mock, calls)) for calls, *_ in recorded)


def changed_replays(path, seed, sessions):
    """Counts the answers to clients that make a session's writes, some of them twice or out of
    turn, and read at any time after their first write to the note. The server is the judge."""
    chance, tally = random.Random(seed), Counter()
    recorded = record(path, chance, sessions, keeps_state=False)
    with Log(path) as log:
        mock = Mock(log, log.sessions())
        for own, *_ in recorded:
            writes = [call for call in own if call in WRITES]
            if writes and chance.random() < 0.3:
                writes.append(chance.choice(writes))
            if len(writes) > 1 and chance.random() < 0.3:
                writes[-2:] = writes[:-3:-1]
            calls, notes, written = [], {}, set()
            for write in writes:
                written |= {write[1]["name"], None}
                calls += write, *(r for r in READS if r in own and r[1].get("name") in written)
            for (name, arguments), text in zip(calls, served(mock, calls), strict=True):
                is_right = text == answer(notes, name, **arguments)
                if name in dict(READS):
                    tally["right" if is_right else "missed" if text is None else "wrong"] += 1
    return tally


@pytest.mark.parametrize("keeps_state", [False, True])
@pytest.mark.parametrize("seed", [*range(20), 44, 66, 126])
def test_a_sessions_own_calls_get_an_answer_that_followed_those_calls(tmp_path, seed, keeps_state):
    tally = exact_replays(tmp_path / "a.db", seed, keeps_state)

    assert tally["right"] + keeps_state * tally["undecidable"] == 3


@pytest.mark.parametrize("sessions", [1, 3])
def test_a_read_after_writes_gets_the_servers_answer_or_is_a_miss(tmp_path, sessions):
    tally = sum((changed_replays(tmp_path / f"{n}.db", n, sessions) for n in range(20)), Counter())

    assert tally["right"] and not tally["wrong"]
