"""The four model APIs that the apps speak: how to read a request, and how to write a reply.

A reply is a JSON object, or a list of them that is sent as server-sent events.
"""

import json
import uuid
from dataclasses import dataclass, field


@dataclass
class Context:
    """What a request shows the model."""

    prompts: list = field(default_factory=list)
    results: list = field(default_factory=list)
    tools: dict = field(default_factory=dict)
    """By name: the namespace, which only the Responses API has."""
    ends_with_prompt: bool = False

    def add_prompt(self, content):
        self.prompts.append(text_of(content))
        self.ends_with_prompt = True

    def add_result(self, content):
        self.results.append(text_of(content))
        self.ends_with_prompt = False


@dataclass
class Turn:
    """The model's words, or its call."""

    text: str | None = None
    tool: str | None = None
    arguments: dict | None = None
    namespace: str | None = None
    input_tokens: int = 20_000
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:16])


def text_of(content):
    if isinstance(content, list):
        return "\n".join(text_of(part.get("text", part)) for part in content)
    return content if isinstance(content, str) else json.dumps(content)


class ChatCompletions:
    def read(self, request):
        context = Context(
            tools={tool["function"]["name"]: None for tool in request.get("tools", [])}
        )
        for message in request["messages"]:
            if message["role"] == "user":
                context.add_prompt(message["content"])
            elif message["role"] == "tool":
                context.add_result(message["content"])
        return context

    def write(self, turn, is_streamed):
        message = {"role": "assistant", "content": turn.text}
        if turn.tool:
            function = {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            call = {"index": 0, "id": f"call_{turn.id}", "type": "function", "function": function}
            message["tool_calls"] = [call]
        choice = {"index": 0, "finish_reason": "tool_calls" if turn.tool else "stop"}
        usage = {"prompt_tokens": turn.input_tokens, "completion_tokens": 5}
        usage["total_tokens"] = turn.input_tokens + 5
        head = {"id": turn.id, "created": 1, "model": "scripted", "usage": usage}
        if is_streamed:
            choice["delta"] = message
            return [head | {"object": "chat.completion.chunk", "choices": [choice]}]
        return head | {"object": "chat.completion", "choices": [choice | {"message": message}]}


class Responses:
    def read(self, request):
        context = Context()
        for tool in request.get("tools", []):
            if tool["type"] == "namespace":
                context.tools |= {member["name"]: tool["name"] for member in tool["tools"]}
            elif "name" in tool:
                context.tools[tool["name"]] = None
        for item in request["input"]:
            if item.get("role") == "user" or item.get("type") == "agent_message":
                context.add_prompt(item["content"])
            elif item.get("type") == "function_call_output":
                context.add_result(item["output"])
        return context

    def write(self, turn, is_streamed):
        if turn.tool:
            item = {"type": "function_call", "id": f"fc_{turn.id}", "call_id": f"call_{turn.id}"}
            item |= {"name": turn.tool, "arguments": json.dumps(turn.arguments)}
            item |= {"namespace": turn.namespace} if turn.namespace else {}
        else:
            item = {"type": "message", "id": f"msg_{turn.id}", "role": "assistant"}
            item["content"] = [{"type": "output_text", "text": turn.text, "annotations": []}]
        usage = {"input_tokens": turn.input_tokens, "output_tokens": 5}
        usage["total_tokens"] = turn.input_tokens + 5
        response = {"id": f"resp_{turn.id}", "object": "response", "created_at": 1}
        response |= {"model": "scripted", "status": "completed", "output": [item], "usage": usage}
        if not is_streamed:
            return response
        return [
            {"type": "response.created", "response": {"id": response["id"]}},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": response},
        ]


class Messages:
    def read(self, request):
        context = Context(tools={tool["name"]: None for tool in request.get("tools", [])})
        for content in (m["content"] for m in request["messages"] if m["role"] == "user"):
            for block in [{"text": content}] if isinstance(content, str) else content:
                if "tool_use_id" in block:
                    context.add_result(block.get("content", ""))
                elif "text" in block:
                    context.add_prompt(block["text"])
        return context

    def write(self, turn, is_streamed):
        if turn.tool:
            block = {"type": "tool_use", "id": f"toolu_{turn.id}", "name": turn.tool}
            whole, empty = block | {"input": turn.arguments}, block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(turn.arguments)}
        else:
            whole, empty = {"type": "text", "text": turn.text}, {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": turn.text}
        usage = {"input_tokens": turn.input_tokens, "output_tokens": 5}
        message = {"id": f"msg_{turn.id}", "type": "message", "role": "assistant"}
        message |= {"model": "scripted", "content": [], "usage": usage}
        ending = {"stop_reason": "tool_use" if turn.tool else "end_turn"}
        if not is_streamed:
            return message | ending | {"content": [whole]}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": empty},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": usage},
            {"type": "message_stop"},
        ]


class GenerateContent:
    def read(self, request):
        declared = (tool.get("functionDeclarations", []) for tool in request.get("tools", []))
        context = Context(tools={tool["name"]: None for tools in declared for tool in tools})
        for message in request["contents"]:
            for part in message["parts"] if message.get("role") == "user" else []:
                if "functionResponse" in part:
                    context.add_result(part["functionResponse"]["response"])
                elif "text" in part:
                    context.add_prompt(part["text"])
        return context

    def write(self, turn, is_streamed):
        part = {"text": turn.text}
        if turn.tool:
            part = {"functionCall": {"name": turn.tool, "args": turn.arguments}}
        usage = {"promptTokenCount": turn.input_tokens, "candidatesTokenCount": 5}
        usage["totalTokenCount"] = turn.input_tokens + 5
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
        response = {"candidates": [candidate], "usageMetadata": usage}
        return [response] if is_streamed else response


BY_PATH = {
    "/chat/completions": ChatCompletions(),
    "/responses": Responses(),
    "/messages": Messages(),
    "/models/": GenerateContent(),
}
