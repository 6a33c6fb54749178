"""Token estimates. No tokenizer is loaded, since each model has its own."""

from recorder.protocol import wire
from recorder.protocol.wire import Message, as_list, as_object

CHARACTERS_PER_TOKEN = 4
METHOD = f"Tokens are estimates: one for every {CHARACTERS_PER_TOKEN} characters."


def estimate(characters: int) -> int:
    return round(characters / CHARACTERS_PER_TOKEN)


def answer_characters(answer: Message) -> int:
    """How much of an answer a model reads: its text, else its structured part or its error.

    Images and audio are not counted, since their cost has little to do with their size.
    """
    document = answer.read()
    result = as_object(document.get("result"))
    size = 0
    for block in as_list(result.get("content")):
        if type(block) is dict:
            text = as_object(block.get("resource", block)).get("text")
            size += len(text) if type(text) is str else 0
    if size:
        return size
    if "structuredContent" in result:
        return len(wire.dump(result["structuredContent"]))
    return len(str(as_object(document.get("error")).get("message", "")))
