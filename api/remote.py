"""The HTTP client behind `Memory.connect`."""

import time
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar, cast

import httpx
import msgspec
from pydantic import TypeAdapter

from turnlog.schemas import commands, errors
from turnlog.schemas.turn import MAX_REQUEST_BYTES, Turn

R = TypeVar("R")
TENANT_HEADER = "Turnlog-Tenant"
"""Read only beside the data folder's own token. An API key decides its tenant itself."""
PAGE = 1000
_WAIT_SLICE = 20.0
_ERRORS = {
    error.code: error
    for error in vars(errors).values()
    if isinstance(error, type) and issubclass(error, errors.TurnlogError)
}


class Remote:
    def __init__(self, url: str, api_key: str, tenant: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {api_key.strip()}", "Content-Type": "application/json"}
        try:
            self._client = httpx.Client(
                base_url=f"{url.rstrip('/')}/v1/",
                headers=headers | ({TENANT_HEADER: tenant} if tenant else {}),
                timeout=httpx.Timeout(None, connect=10),
                trust_env=tenant is None,  # a folder's own server is never behind a proxy
            )
        except (httpx.InvalidURL, UnicodeError):
            raise errors.InvalidInputError("the server's URL or the API key is not valid") from None

    def add(self, turns: Sequence[Turn]) -> list[str]:
        ids: list[str] = []
        refused: dict[int, str] = {}
        start = 0
        for part in _requests(turns):
            try:
                ids += self._post("turns", b"[" + b",".join(part) + b"]").json()["ids"]
            except errors.ConflictError as error:
                refused |= {start + index: cause for index, cause in error.turns.items()}
            start += len(part)
        if refused:
            raise errors.ConflictError.of(refused)
        return ids

    def run(self, command: commands.Command[R]) -> R:
        if isinstance(command, commands.Wait):
            return cast(R, self._wait(command.timeout))
        body = command.model_dump_json(exclude_defaults=True).encode()
        if isinstance(command, commands.RunSql):
            import pyarrow as pa

            reply = self._post(command.path, body, format="arrow")
            return cast(R, pa.ipc.open_stream(reply.content).read_all())
        if not command.paged:
            result = self._post(command.path, body).json()
        else:
            result, offset = [], 0
            while offset is not None:
                page = self._post(command.path, body, limit=PAGE, offset=offset).json()
                result, offset = result + page["items"], page["next_offset"]
        return cast(R, _adapter(type(command)).validate_python(result))

    def close(self) -> None:
        self._client.close()

    def _wait(self, timeout: float | None) -> None:
        """In slices, so that no proxy sees a request that never answers."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(0.0, deadline - time.monotonic())
            try:
                self._post("wait", msgspec.json.encode({"timeout": min(left, _WAIT_SLICE)}))
                return
            except errors.WaitTimeoutError:
                if left <= _WAIT_SLICE:
                    raise

    def _post(self, path: str, body: bytes, **params: str | int) -> httpx.Response:
        if self._client.is_closed:
            raise errors.StorageError("this Memory is closed")
        try:
            reply = self._client.post(path, content=body, params=params)
        except httpx.HTTPError as error:
            where = self._client.base_url.copy_with(path="", userinfo=b"")
            raise errors.StorageError(f"cannot reach {where}: {type(error).__name__}") from None
        if reply.is_success:
            return reply
        try:
            error_body = reply.json()["error"]
            kind, message = (
                _ERRORS.get(error_body["code"], errors.TurnlogError),
                error_body["message"],
            )
        except (ValueError, KeyError, TypeError):
            raise errors.StorageError(f"the server answered {reply.status_code}") from None
        if kind is errors.ConflictError:
            turns = {int(index): cause for index, cause in error_body["turns"].items()}
            raise errors.ConflictError(message, turns)
        raise kind(message)


@cache
def _adapter(command: type[commands.Command[Any]]) -> TypeAdapter[Any]:
    return TypeAdapter(command.result_type())


def _requests(turns: Sequence[Turn]) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    size = 0
    for turn in map(msgspec.json.encode, turns):
        if size + len(turn) + 2 > MAX_REQUEST_BYTES:
            yield part
            part, size = [], 0
        part.append(turn)
        size += len(turn) + 1
    yield part
