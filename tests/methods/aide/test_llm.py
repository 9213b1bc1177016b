import json

import pytest

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.methods.aide.clustering import REGION_EXPERTS
from ldctkit.methods.aide.llm import LanguageModelAgent
from ldctkit.methods.aide.options import AideOptions
from tests.methods.aide.llama_server import llama_server
from tests.methods.aide.stand_ins import completion

ANATOMY = {"lungs": 0.7123, "heart": 0.2876, "brain": 0.0001}


def agent(url, **options):
    return LanguageModelAgent(AideOptions(agent="llm", llm_url=url, **options), REGION_EXPERTS)


def test_it_sends_probabilities_and_descriptions_and_takes_the_answer(chat_server):
    assert agent(chat_server.url)(ANATOMY) == "pelvis"
    ((_, body),) = chat_server.requests
    request = json.loads(body)
    assert request["model"] == "gpt-4o"
    question = json.loads(request["messages"][1]["content"])
    assert question == {"experts": REGION_EXPERTS, "slices": {"lungs": 0.71, "heart": 0.29}}
    schema = request["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["expert"]["enum"] == ["chest", "abdomen", "pelvis", "head", "general"]


def test_the_key_and_the_server_may_come_from_the_environment(chat_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", chat_server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up\r\n")
    agent(None)(ANATOMY)
    assert chat_server.requests[0][0]["Authorization"] == "Bearer made-up"


@pytest.mark.parametrize(("key", "message"), [("", "needs a key in OPENAI_API_KEY"), ("“made-up”", "no key has")])
def test_a_missing_or_mangled_key_is_refused_before_any_request(monkeypatch, key, message):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    with pytest.raises(UsageError, match=message):
        agent(None)


def test_a_mistyped_address_is_refused():
    with pytest.raises(UsageError, match="address is not valid"):
        agent("http://127.0.0.1:8o8o/v1")


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (200, completion(None, refusal="I cannot help."), "refused: 'I cannot help.'"),
        (200, completion('{"expert": "brain"}'), "not JSON naming one of chest, abdomen, pelvis, head, general"),
        (200, completion('{"expert": ["chest"]}'), "not JSON naming"),
        (200, completion('{"model": "chest"}'), "not JSON naming"),
        (200, completion('{"expert": "ch'), "not JSON naming"),
        (200, completion('"chest"'), "not JSON naming"),
        (200, completion("Sure!\n\x1b[31mchest" + "!" * 9000), r"answered 'Sure!\\n"),
        (200, completion(None), "answered ''"),
        (200, {"choices": []}, "not a chat completion"),
        (200, {"choices": [{"message": None}]}, "not a chat completion"),
        (200, [], "not a chat completion"),
        (200, "<html>Sign in</html>", "not a chat completion"),
        (401, {"error": {"message": "Incorrect key: made-up"}}, r"denied access \(HTTP 401\); check OPENAI_API_KEY"),
        (404, {"error": {"message": "no such model"}}, "HTTP 404: 'no such model'"),
        (429, {"error": {"message": "over quota"}}, "HTTP 429: 'over quota'"),
        (502, "<html>\nBad gateway</html>", "HTTP 502.*Bad gateway"),
    ],
)
def test_a_fault_is_one_clear_line_and_never_a_default(chat_server, monkeypatch, status, reply, message):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    chat_server.status, chat_server.reply = status, reply
    with pytest.raises(LdctkitError, match=message) as caught:
        agent(chat_server.url)(ANATOMY)
    text = str(caught.value)
    assert text.isprintable() and len(text) < 450 and "made-up" not in text
    assert len(chat_server.requests) <= 2


def test_a_silent_server_times_out(chat_server):
    chat_server.reply = None
    with pytest.raises(LdctkitError, match=r"did not answer within 0\.2 s"):
        agent(chat_server.url, llm_timeout=0.2)(ANATOMY)


def test_an_unreachable_server_is_named(closed_url):
    with pytest.raises(LdctkitError, match=r"at 127\.0\.0\.1:\d+ cannot be reached"):
        agent(closed_url)(ANATOMY)


def test_a_real_server_follows_the_schema(tmp_path):
    with llama_server(tmp_path) as url:
        assert agent(url, llm_model="smollm2", llm_timeout=300)(ANATOMY) in {*REGION_EXPERTS, "general"}
