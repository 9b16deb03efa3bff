"""Any OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import islice
from typing import Any

import httpx
import tenacity

from dissensus.entropy.generation.base import Generator, Request, Sample, by_prompt, first_line
from dissensus.foundation.errors import UserError, choose, require

PATHS = {"chat": "chat/completions", "completions": "completions"}
PASSING_FAULTS = {408, 409, 429, 500, 502, 503, 504}
LONGEST_WAIT_SECONDS = 600


class _PassingFault(Exception):
    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def _pause(state: tenacity.RetryCallState) -> float:
    """Honour ``Retry-After``, in seconds or as a date. Without it, back off exponentially."""
    header = getattr(state.outcome and state.outcome.exception(), "retry_after", "")
    seconds = tenacity.wait_random_exponential(0.5, max=30)(state)
    with suppress(ValueError):
        seconds = parsedate_to_datetime(header).timestamp() - time.time()
    with suppress(ValueError):
        seconds = float(header)
    return max(0.0, min(seconds, LONGEST_WAIT_SECONDS))


class OpenAIGenerator(Generator):
    """Samples from a server. A reply that the token limit cut is kept, and an empty one is an empty sample.

    Args:
        base_url: up to and including ``/v1``.
        api_key_env: the environment variable that holds the key, if the server needs one.
        endpoint: ``chat``, or ``completions`` to have the model continue the prompt.
        samples_per_request: sent as ``n``. If the server ignores or refuses it, samples are fetched one by one.
        timeout: seconds to wait for each reply.
        extra_body: more fields for each request, for a server's own settings.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        api_key_env: str = "OPENAI_API_KEY",
        endpoint: str = "chat",
        max_new_tokens: int = 40,
        temperature: float = 1.0,
        top_p: float = 0.9,
        seed: int = 0,
        samples_per_request: int = 16,
        concurrency: int = 8,
        timeout: float = 120,
        retries: int = 6,
        extra_body: dict[str, Any] | None = None,
    ) -> None:
        check_base_url(base_url)
        require(min(concurrency, samples_per_request) > 0, "concurrency and samples_per_request must be at least 1.")
        self.url = f"{base_url.rstrip('/')}/{choose(PATHS, endpoint, 'generator.endpoint')}"
        self.settings = {"model": name, "max_tokens": max_new_tokens, "temperature": temperature, "top_p": top_p}
        self.settings.update(extra_body or {})
        self.api_key_env, self.chat, self.seed = api_key_env, endpoint == "chat", seed
        self.samples_per_request, self.concurrency = samples_per_request, concurrency
        self.timeout, self.retries = timeout, retries

    @property
    def identity(self) -> Any:
        # Not the address: a cluster gives each job's server another one.
        return {**self.settings, "chat": self.chat, "seed": self.seed}

    def generate(self, requests: Sequence[Request]) -> Iterator[dict[int, Sample]]:
        key = os.environ.get(self.api_key_env, "").strip()
        require(key.isascii() and key.isprintable(), f"{self.api_key_env} holds characters that no key has.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        groups = iter(by_prompt(requests, self.samples_per_request))
        stopped = threading.Event()
        running: set[Future[dict[int, Sample]]] = set()
        with (
            httpx.Client(headers=headers, timeout=self.timeout) as client,
            ThreadPoolExecutor(self.concurrency) as pool,
        ):
            try:
                while True:
                    for group in islice(groups, self.concurrency - len(running)):
                        running.add(pool.submit(self._fill, client, {at: requests[at] for at in group}, stopped))
                    if not running:
                        return
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in sorted(done, key=lambda future: future.exception() is not None):
                        yield future.result()
            except (_PassingFault, UserError) as error:
                cause = str(error).replace(key, "[key]") if key else str(error)
                raise UserError(f"{self.url} failed: {cause[:400]}\nThe samples stored so far are kept.") from None
            finally:
                stopped.set()

    def _fill(self, client: httpx.Client, wanted: dict[int, Request], stopped: threading.Event) -> dict[int, Sample]:
        def sleep(seconds: float) -> None:
            require(not stopped.wait(seconds), "stopped")

        post = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingFault),
            stop=tenacity.stop_after_attempt(self.retries + 1),
            wait=_pause,
            sleep=sleep,
            reraise=True,
        )
        samples: dict[int, Sample] = {}
        while (left := [position for position in wanted if position not in samples]) and not stopped.is_set():
            samples.update(zip(left, post(self._post, client, wanted[left[0]], len(left)), strict=False))
        return samples

    def _post(self, client: httpx.Client, request: Request, count: int) -> list[Sample]:
        body: dict[str, Any] = {**self.settings, "seed": int(request.random(self.seed).integers(2**31))}
        if self.chat:
            body["messages"] = [{"role": "user", "content": request.prompt}]
        else:
            body["prompt"] = request.prompt
        extras = {"logprobs": True if self.chat else 1, "stop": ["\n"]}
        # Servers differ in what they refuse, so ask for less until one form is accepted.
        for optional in ([{**extras, "n": count}] if count > 1 else []) + [extras, {"stop": ["\n"]}, {}]:
            try:
                response = client.post(self.url, json={**body, **optional})
            except httpx.TransportError as error:
                raise _PassingFault(f"{type(error).__name__}: {error}. Is the server running?") from error
            # Some builds of llama.cpp refuse `n` with a 500.
            if response.status_code not in ((400, 422, 500) if "n" in optional else (400, 422)):
                break
        if response.status_code in PASSING_FAULTS:
            raise _PassingFault(f"HTTP {response.status_code} {response.text}", response.headers.get("Retry-After", ""))
        hint = f" Put the key in {self.api_key_env}." if response.status_code in (401, 403) else ""
        require(response.is_success, f"HTTP {response.status_code}.{hint} {response.text}")
        try:
            samples = [_sample(choice) for choice in response.json()["choices"]]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise _PassingFault(f"the reply is not a completion: {response.text}") from error
        if not samples:
            raise _PassingFault("the reply has no choices")
        return samples


def check_base_url(base_url: str) -> None:
    url = httpx.URL(base_url)
    require(url.scheme in ("http", "https") and url.host, "generator.base_url must be like http://localhost:8000/v1.")
    require(not url.userinfo and not url.query, "generator.base_url must hold no key. Put it in the environment.")


def _sample(choice: dict[str, Any]) -> Sample:
    text = (choice["message"].get("content") if "message" in choice else choice["text"]) or ""
    logprobs = choice.get("logprobs") or {}
    scored = [(token["token"], token["logprob"]) for token in logprobs.get("content") or []] or list(
        zip(logprobs.get("tokens") or [], logprobs.get("token_logprobs") or [], strict=False)
    )
    values = []
    for token, logprob in scored:
        values.append(logprob)
        if "\n" in token:
            break
    if not values or None in values:
        return Sample(first_line(text.lstrip()))
    return Sample(first_line(text.lstrip()), round(sum(values), 4), len(values))
