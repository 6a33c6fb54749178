"""`recorder approve`, as the rule sees it: the way to say yes that needs nothing of the client."""

from recorder.core.events import Decision
from recorder.core.flows import Call, Decide, Flow, LookUp, Work, refuse
from recorder.protocol.keys import digest
from recorder.protocol.wire import Json, as_object
from recorder.rules.confirm.prompts import Prompt


class AwaitsApproval(Decision, frozen=True, tag="asked"):
    """What `recorder approve` shows."""

    ticket: str
    prompt: str


def look_up(call: Call, prompt: Prompt) -> Work[Json]:
    """Whether the call is `approved`, which uses the approval up; its `ticket` and `command`."""
    start, asked = call.state.start, call.event.message
    server = [start.name, list(start.command), start.url]
    about = digest([server, asked.tool, asked.arguments, prompt.file])
    return as_object((yield LookUp("approval", about)))


def offer(call: Call, cause: str, prompt: Prompt, approval: Json) -> Flow:
    """Refuse the call, and tell the model how the user can allow it."""
    text = f"The call was not run: {cause}. Stop and tell the user."
    if approval:
        waiting = AwaitsApproval(approval["ticket"], prompt.text)
        yield Decide("confirm", waiting, "waits for `recorder approve`")
        text += f" The user can allow it once by running `{approval['command']}` in a terminal;"
        text += " only then make the same call again."
    return refuse(call, text, "confirm", cause)
