"""Language models that propose and judge terms: local, or behind an OpenAI-compatible endpoint."""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from synground.errors import LexiconError

Ask = Callable[[str], str]

# Not OPENAI_API_KEY, which would then reach whatever endpoint is named.
KEY_VARIABLE = "SYNGROUND_API_KEY"
MAX_NEW_TOKENS = 96
TIMEOUT_SECONDS = 300
RETRY_SECONDS = (0.5, 2, 8)
RETRIED_STATUSES = (408, 429, 500, 502, 503, 504)


class LocalModel:
    """A transformers chat model, from a folder or the hub. It is loaded on first use."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        import transformers

        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self._name, trust_remote_code=False
            )
            model = transformers.AutoModelForCausalLM.from_pretrained(
                self._name, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise LexiconError(f"cannot load the language model {self._name}: {cause}") from error
        if not tokenizer.chat_template:
            raise LexiconError(
                f"{self._name} has no chat template: name an instruction-tuned model"
            )
        import torch

        return tokenizer, model.cuda() if torch.cuda.is_available() else model.float()

    def __call__(self, prompt: str) -> str:
        tokenizer, model = self._parts
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        ).to(model.device)
        tokens = model.generate(**inputs, max_new_tokens=MAX_NEW_TOKENS, do_sample=False)[0]
        return tokenizer.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)


class Endpoint:
    """A model served by the chat completions API at a base URL such as `http://localhost/v1`."""

    def __init__(self, name: str, url: str) -> None:
        self._name = name
        self._url = f"{url.rstrip('/')}/chat/completions"

    def __call__(self, prompt: str) -> str:
        import httpx2

        key = os.environ.get(KEY_VARIABLE, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        body = {"model": self._name, "messages": [{"role": "user", "content": prompt}]}
        try:
            for pause in (*RETRY_SECONDS, None):
                reply = httpx2.post(self._url, json=body, headers=headers, timeout=TIMEOUT_SECONDS)
                if reply.status_code not in RETRIED_STATUSES or pause is None:
                    break
                time.sleep(pause)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise LexiconError(f"cannot reach the endpoint: {error}") from error
        if not reply.is_success:
            hint = f" (is {KEY_VARIABLE} set?)" if reply.status_code in (401, 403) else ""
            raise LexiconError(
                f"the endpoint answered {reply.status_code} {reply.reason_phrase}{hint}"
            )
        try:
            return reply.json()["choices"][0]["message"]["content"].strip()
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise LexiconError("the endpoint's answer is not a chat completion") from error


def open_language_model(name: str, endpoint: str | None, journal: Path) -> Ask:
    """A model whose answers are kept in a journal, so that no run asks the same thing twice."""
    model = LocalModel(name) if endpoint is None else Endpoint(name, endpoint)

    def ask(prompt: str) -> str:
        with closing(sqlite3.connect(journal)) as database, database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS answers (model, prompt, answer, UNIQUE (model, prompt))"
            )
            query = "SELECT answer FROM answers WHERE model = ? AND prompt = ?"
            if row := database.execute(query, (name, prompt)).fetchone():
                return row[0]
            answer = model(prompt)
            database.execute("INSERT INTO answers VALUES (?, ?, ?)", (name, prompt, answer))
            return answer

    return ask
