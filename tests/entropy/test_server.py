import json
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import httpx
import pytest
from helpers import environment, stub_server, wait_until

from dissensus.entropy import OpenAIGenerator, Request, Sample
from dissensus.foundation.errors import UserError


def reply(*texts, **more):
    return 200, {}, json.dumps({"choices": [{"message": {"content": text}, **more} for text in texts]}).encode()


def sample(url, count=3, name="model", **options):
    generator = OpenAIGenerator(name, f"{url}/v1", **options)
    found = {
        at: one
        for batch in generator.generate([Request("Say it", n) for n in range(count)])
        for at, one in batch.items()
    }
    return [found[at] for at in range(count)]


def test_a_server_that_ignores_n_is_asked_again_with_new_seeds():
    with stub_server(lambda _, body: reply(str(body["seed"]))) as url:
        samples = sample(url)
    assert len({one.text for one in samples}) == 3
    assert {one.logprob for one in samples} == {None}


def test_a_server_that_refuses_options_is_asked_without_them():
    with stub_server(lambda _, body: (400, {}, b"no") if {"n", "logprobs"} & set(body) else reply("fine")) as url:
        assert sample(url) == [Sample("fine")] * 3


def test_a_server_that_fails_on_n_is_asked_one_by_one():
    with stub_server(lambda _, body: (500, {}, b"one choice only") if "n" in body else reply("fine")) as url:
        assert sample(url, retries=0) == [Sample("fine")] * 3


def test_log_probabilities_stop_at_the_end_of_the_line():
    tokens = [{"token": token, "logprob": -1.0} for token in ("a", "\n", "b")]
    with stub_server(lambda *_: reply("a\nb", logprobs={"content": tokens})) as url:
        assert sample(url, 1) == [Sample("a", -2.0, 2)]
    choice = {"text": " a", "logprobs": {"tokens": [" a"], "token_logprobs": [-0.5]}}
    with stub_server(lambda *_: (200, {}, json.dumps({"choices": [choice]}).encode())) as url:
        assert sample(url, 1, endpoint="completions") == [Sample("a", -0.5, 1)]


def test_passing_faults_are_retried_and_retry_after_is_honoured():
    replies = [
        (429, {"Retry-After": "1"}, b""),
        (200, {}, b'{"choi'),
        reply(),
        reply(None, "", "cut", finish_reason="length"),
    ]
    times = []
    with stub_server(lambda *_: times.append(time.monotonic()) or replies.pop(0)) as url:
        assert [one.text for one in sample(url)] == ["", "", "cut"]
    assert times[1] - times[0] >= 1


def test_a_silent_server_times_out():
    with stub_server(lambda *_: time.sleep(1) or reply("late")) as url, pytest.raises(UserError, match="ReadTimeout"):
        sample(url, timeout=0.05, retries=1)


def test_concurrency_is_bounded():
    together, inside, most = threading.Barrier(3), [], []

    def respond(*_):
        inside.append(1)
        most.append(len(inside))
        together.wait(30)
        inside.pop()
        return reply("x")

    with stub_server(respond) as url:
        sample(url, 9, samples_per_request=1, concurrency=3)
    assert max(most) == 3


def test_the_key_is_sent_but_never_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    with stub_server(lambda request, _: (401, {}, request.headers["Authorization"].encode())) as url:
        with pytest.raises(UserError, match=r"Bearer \[key\]") as error:
            sample(url)
        assert "made-up-key" not in str(error.value) + str(OpenAIGenerator("m", url).identity)
    with pytest.raises(UserError, match="must hold no key"):
        OpenAIGenerator("m", "http://me:made-up-key@127.0.0.1/v1")


def test_a_real_server(tiny, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = str(tmp_path / "chat")
    tokenizer = AutoTokenizer.from_pretrained(tiny / "llama")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    tokenizer.save_pretrained(model)
    AutoModelForCausalLM.from_pretrained(tiny / "llama").save_pretrained(model)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def healthy():
        try:
            return httpx.get(f"{url}/health").is_success
        except httpx.TransportError:
            return False

    serve = [Path(sys.executable).with_name("transformers"), "serve", model, "--host", "127.0.0.1", "--port", str(port)]
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(serve, stdout=log, stderr=log, env=environment(HF_HUB_OFFLINE=1)) as server,
    ):
        try:
            wait_until(healthy, server)
            samples = sample(url, 4, model, max_new_tokens=8, extra_body={"generation_config": '{"do_sample": true}'})
        finally:
            server.kill()
    assert len({one.text for one in samples}) > 1
