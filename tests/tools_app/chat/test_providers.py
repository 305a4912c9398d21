"""Each provider's own API, against a loopback server that answers in their documented shapes."""

import json
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.loopback import LoopbackServer
from tools_app.definition.model import PROVIDERS
from tools_app.models import Agent, Call


def anthropic_reply(block, delta):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "some", "content": [], "usage": usage}
    events = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def google_reply(part):
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return f"data: {json.dumps({'candidates': [candidate], 'modelVersion': 'some'})}\n\n"


def openai_reply(*items):
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5.6", "output": []}
    events = [{"type": "response.created", "response": {**response, "status": "in_progress"}}]
    for index, item in enumerate(items):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        for part in item.get("content", ()):
            where = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append({"type": "response.output_text.delta", "delta": part["text"], **where})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    events.append({"type": "response.completed", "response": {**response, "status": "completed", "output": items}})
    return "".join(f"data: {json.dumps({**event, 'sequence_number': n})}\n\n" for n, event in enumerate(events))


@pytest.fixture
def serve(chat, monkeypatch):
    """Makes a provider the agent's, with these replies. Gives a list that fills with the requests."""
    for name in "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY":
        monkeypatch.setenv(name, "the-operators")
    received, replies = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(replies.pop(0).encode())

        def log_message(self, *arguments):
            pass

    def serve(provider, *script):
        replies.extend(script)
        if provider == "openai":  # A base URL would choose its other API.
            monkeypatch.setitem(PROVIDERS, provider, (*PROVIDERS[provider][:2], f"{server.url}/v1"))
            name = f"gpt-5.6-{server.server_port}"  # Under the same name, an earlier test's client would be used again.
            Agent.objects.update(model_provider=provider, model_base_url="", model_name=name)
        else:
            Agent.objects.update(model_provider=provider, model_base_url=server.url)
        return received

    with LoopbackServer(Handler) as server:
        yield serve


@pytest.fixture
def converse(chat, paid, serve):
    """Has a payment approved, and gives the path, headers and body of the request that follows it."""

    def converse(provider, *script):
        received = serve(provider, *script)
        assert chat.say("Pay") == ""
        assert (chat.answer(True), paid) == ("Done.", [5])
        assert "the-operators" not in str(received[-1][1])
        return received[-1]

    return converse


def without_its_end(provider):
    """A reply with a whole tool call, up to the event that would say why the reply has ended."""
    if provider == "anthropic":
        use = {"type": "tool_use", "id": "toolu_1", "name": "pay", "input": {}}
        reply = anthropic_reply(use, {"type": "input_json_delta", "partial_json": '{"amount": 5}'})
        return reply.partition("event: message_delta")[0]
    if provider == "google":
        reply = google_reply({"functionCall": {"name": "pay", "args": {"amount": 5}}})
        return reply.replace(', "finishReason": "STOP"', "")
    use = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "pay", "arguments": '{"amount": 5}'}
    return openai_reply(use).partition('data: {"type": "response.completed"')[0]


@pytest.mark.parametrize("provider", ["anthropic", "google", "openai"])
def test_a_stream_that_ends_with_no_finish_reason_is_cut_off_and_makes_no_call(chat, paid, serve, provider):
    serve(provider, without_its_end(provider))

    assert "cut off" in chat.say("Pay")
    assert not Call.objects.exists()


def test_anthropic_gets_its_own_shapes(converse):
    use = {"type": "tool_use", "id": "toolu_1", "name": "pay", "input": {}}
    path, headers, body = converse(
        "anthropic",
        anthropic_reply(use, {"type": "input_json_delta", "partial_json": '{"amount": 5}'}),
        anthropic_reply({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}),
    )

    assert (path.partition("?")[0], headers["Authorization"]) == ("/v1/messages", "Bearer sk-model-key")
    assert "Be brief." in str(body["system"])
    assert list(body["tools"][0]["input_schema"]["properties"]) == ["amount"]
    _, [asked], [told] = (message["content"] for message in body["messages"])
    assert (asked, told["tool_use_id"]) == ({**use, "input": {"amount": 5}}, "toolu_1")
    assert "Paid 5." in str(told["content"])


def test_google_gets_its_own_shapes_and_its_thought_signature_back(converse):
    use = {"functionCall": {"name": "pay", "args": {"amount": 5}}, "thoughtSignature": "c2lnbmVk"}
    path, headers, body = converse("google", google_reply(use), google_reply({"text": "Done."}))

    assert (path, headers["X-Goog-Api-Key"]) == (
        "/v1beta/models/scripted:streamGenerateContent?alt=sse",
        "sk-model-key",
    )
    assert body["systemInstruction"]["parts"] == [{"text": "Be brief."}]
    assert body["tools"][0]["functionDeclarations"][0]["name"] == "pay"
    _, [asked], [told] = (content["parts"] for content in body["contents"])
    assert (asked["functionCall"]["args"], asked["thoughtSignature"]) == ({"amount": 5}, "c2lnbmVk")
    assert "Paid 5." in str(told["functionResponse"]["response"])


def test_openai_is_asked_through_the_responses_api_and_gets_its_reasoning_back(converse):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    use = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "pay", "arguments": '{"amount": 5}'}
    text = {"type": "output_text", "text": "Done.", "annotations": []}
    answer = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}

    path, headers, body = converse("openai", openai_reply(thought, use), openai_reply(answer))

    assert (path, headers["Authorization"], body["store"]) == ("/v1/responses", "Bearer sk-model-key", False)
    assert (body["instructions"], body["tools"][0]["name"], body["tools"][0]["strict"]) == ("Be brief.", "pay", False)
    _, reasoning, asked, told = body["input"]
    assert (reasoning["encrypted_content"], asked["call_id"], told["call_id"]) == ("sealed", "call_1", "call_1")
    assert "Paid 5." in told["output"]


@pytest.mark.parametrize("provider", ["openai", "openai-compatible"])
def test_with_a_base_url_a_reasoning_model_gets_its_tools_through_chat_completions(chat, model, paid, provider):
    Agent.objects.update(model_provider=provider, model_name="gpt-5.6")

    assert chat.say("Hello") == "Hello"
    assert model.requests[0]["tools"][0]["function"]["name"] == "pay"
