"""Mem0, timing what it is asked on standard input. It runs where turnlog is not installed.

python peer_process.py MODEL TOKENIZER
"""

import json
import os
import sys
import time
from typing import Any

import numpy as np
import onnxruntime
from tokenizers import Tokenizer


class _Embedder:
    """The model file, token limit and pooling that turnlog uses."""

    def __init__(self, model: str, tokenizer: str, threads: int) -> None:
        self._tokenizer = Tokenizer.from_file(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        vector = self._session.run(None, feed)[0][0].mean(axis=0)
        return list((vector / np.linalg.norm(vector)).tolist())


def _trial(embedder: _Embedder) -> float:
    started = time.perf_counter()
    for _ in range(40):
        embedder.embed("A sentence of about the length that people say in a conversation. " * 2)
    return time.perf_counter() - started


def _refuse_network(event: str, _: object) -> None:
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise PermissionError("the benchmark's peer stays off the network")


def _open(model: str, tokenizer: str) -> Any:
    """Mem0 insists on providers, so two are configured and at once taken away."""
    from mem0 import Memory

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    qdrant = {"path": "qdrant", "on_disk": True, "embedding_model_dims": 384}
    store = {"provider": "qdrant", "config": qdrant}
    memory = Memory.from_config({"llm": unused, "embedder": unused, "vector_store": store})
    choices = (_Embedder(model, tokenizer, threads) for threads in (1, os.cpu_count() or 1))
    memory.llm, memory.embedding_model = None, min(choices, key=_trial)
    memory.add("I live in Lisbon.", user_id="warm-up", infer=False)
    return memory


def _time(memory: Any, verb: str, user: str, given: Any) -> float:
    started = time.perf_counter()
    if verb == "add":
        done = len(memory.add(given, user_id=user, infer=False)["results"]) == len(given)
    else:
        done = bool(memory.search(given, filters={"user_id": user}, top_k=10)["results"])
    elapsed = 1000 * (time.perf_counter() - started)
    if not done:
        sys.exit(f"Mem0's {verb} returned too little")
    return elapsed


def main() -> None:
    sys.addaudithook(_refuse_network)
    onnxruntime.disable_telemetry_events()
    memory = _open(*sys.argv[1:])
    for line in sys.stdin:
        verb, user, inputs = json.loads(line)
        print(json.dumps([_time(memory, verb, user, given) for given in inputs]), flush=True)
    memory.vector_store.client.close()


if __name__ == "__main__":
    main()
