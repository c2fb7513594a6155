"""Files in object stores and on web servers, read by ranges through obstore.

A URL may hold credentials, and so may obstore's messages. Neither ever leaves this module.
"""

import asyncio
import base64
import functools
import io
import os
import re
import threading
from collections.abc import Awaitable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from augfuse import _install
from augfuse.sources.indexed import SourceChanged
from augfuse.sources.walking import is_hidden, numeric_order

Result = TypeVar("Result")
Options = Mapping[str, Any] | None

MOST_AT_ONCE = 256  # requests of one process
ROWS_AHEAD, BYTES_AHEAD = 256, 1 << 27  # that a loader reads, so as to hide the wait
# All that is passed on of obstore's messages.
CAUSES = re.compile(
    r"\b[45]\d\d [A-Z][a-z]+(?: [A-Z][a-z]+)*|after \d+ retries|Connection (?:refused|reset)"
    r"|timed out|dns error|certificate|Range request not supported|credential"
)


class StoreError(RuntimeError):
    """A store cannot be reached, or refuses. No sample is at fault."""


class Missing(StoreError):
    pass


def rows_ahead(row_bytes: float, least: int = 0) -> int:
    return max(min(max(ROWS_AHEAD, least), int(BYTES_AHEAD / max(row_bytes, 1))), 1)


class _Client:
    """One event loop, on a thread of its own, makes all of a process's requests."""

    def __init__(self) -> None:
        self.obstore = _install.require("obstore", "A URL", '"augfuse[remote]"')
        self._loop, self._owner = asyncio.new_event_loop(), os.getpid()
        self.turn = asyncio.Semaphore(MOST_AT_ONCE)
        threading.Thread(target=self._loop.run_forever, name="augfuse-remote", daemon=True).start()

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        if self._owner != os.getpid():
            work.close()
            raise StoreError(
                "obstore cannot go on in a forked process. Give the source to augfuse.Loader, "
                'which needs no workers, or start them with multiprocessing_context="spawn"'
            )
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


_client = functools.cache(_Client)


def together(requests: Iterable[Awaitable[Result]]) -> list[Result]:
    """Makes them all at once, and raises the first failure without waiting for the others."""

    async def gathered() -> list[Result]:
        tasks = list(map(asyncio.ensure_future, requests))
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    return _client().wait_for(gathered())


@dataclass(frozen=True)
class Folder:
    """Where files lie, and how to get at them."""

    name: str  # without credentials
    _url: str = field(repr=False)
    _options: Options = field(repr=False, hash=False)

    @classmethod
    def at(cls, url: str, options: Options) -> "Folder":
        return cls.holding(url, options, is_a_file=False)[0]

    @classmethod
    def holding(cls, url: str, options: Options, is_a_file: bool = True) -> tuple["Folder", str]:
        """With the name of the file in it."""
        is_web = url.lower().startswith("http")
        place, mark, query = url.partition("?") if is_web else (url, "", "")
        folder, _, file = place.rpartition("/") if is_a_file else (place.rstrip("/"), "", "")
        name = folder if url.lower().startswith("abfs") else re.sub(r"://[^/]*@", "://", folder)
        return cls(name, folder + mark + query, options), unquote(file) if is_web else file

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "store"}

    @property
    def is_on_the_web(self) -> bool:
        return self.name.lower().startswith("http")

    @functools.cached_property
    def store(self) -> Any:
        stores, options = _client().obstore.store, dict(self._options or {})
        client = options["client_options"] = dict(options.get("client_options") or {})
        client.setdefault("pool_max_idle_per_host", str(MOST_AT_ONCE))
        addresses = [self.name, *options.values(), *(options.get("config") or {}).values()]
        if any(isinstance(each, str) and each.startswith("http://") for each in addresses):
            client.setdefault("allow_http", True)
        if not self.is_on_the_web:
            return stores.from_url(self._url, **options)
        parts = urlsplit(self._url)
        if parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}").encode()
            header = {"Authorization": f"Basic {base64.b64encode(login).decode()}"}
            client["default_headers"] = {**client.get("default_headers", {}), **header}
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        return stores.HTTPStore.from_url(bare, **options)

    async def request(self, file: str, method: str, **arguments: Any) -> Any:
        """Calls one of the store's methods, with the retries that obstore makes."""
        try:
            async with _client().turn:
                return await _STEPS[method](self.store, file, **arguments)
        except Exception as error:
            kind = Missing if "NotFound" in type(error).__name__ else StoreError
            words = ", ".join(dict.fromkeys(CAUSES.findall(str(error)))) or type(error).__name__
        # Out here, the error is not kept as the context.
        raise kind(f"{self.name}/{file} cannot be read: {words}")

    def read(self, file: str) -> memoryview | None:
        """None if it is not there. A store that may not be listed says that with a refusal."""
        try:
            return memoryview(together([self.request(file, "get")])[0][0])
        except StoreError as error:
            if isinstance(error, Missing) or "403" in str(error).rpartition(":")[2]:
                return None
            raise

    def files(self, suffix: str) -> list["File"]:
        """At any depth."""
        if self.is_on_the_web:
            raise ValueError(f"{self.name} cannot be listed; give the URLs of its {suffix} files")
        (listed,) = together([self.request("", "list")])
        return [File.of(self, x["path"], x) for x in listed if x["path"].lower().endswith(suffix)]


async def _get(store: Any, file: str, **options: Any) -> tuple[Any, Any]:
    result = await store.get_async(file, options=options)
    facts = result.meta
    return await result.buffer_async(), facts


async def _get_range(store: Any, file: str, start: int, length: int) -> Any:
    return await store.get_range_async(file, start=start, length=length)


async def _list(store: Any, _: str) -> Any:
    return await store.list().collect_async()


_STEPS: dict[str, Any] = {"get": _get, "range": _get_range, "list": _list}


def _version_of(facts: Mapping[str, Any]) -> str:
    """A listing may leave out a tag's quotes, and gives finer times than a header does."""
    tag = (facts["e_tag"] or "").strip('"')
    return tag or str(int(facts["last_modified"].timestamp()))


@dataclass(frozen=True)
class File:
    folder: Folder
    name: str
    size: int
    version: str | None  # or else the reader checks what it reads

    @classmethod
    def of(cls, folder: Folder, name: str, facts: Mapping[str, Any]) -> "File":
        return cls(folder, name, facts["size"], _version_of(facts))

    @classmethod
    async def found(cls, folder: Folder, name: str) -> "File":
        # A signed URL allows GET alone.
        return cls.of(folder, name, (await folder.request(name, "get", range=(0, 1)))[1])

    @property
    def path(self) -> str:
        return f"{self.folder.name}/{self.name}"

    def changed(self) -> SourceChanged:
        return SourceChanged(f"{self.path} has changed since it was indexed")

    async def read(self, start: int, length: int) -> memoryview:
        if length == 0:
            return memoryview(b"")
        try:
            if self.version is None:
                data = await self.folder.request(self.name, "range", start=start, length=length)
            else:
                data, facts = await self.folder.request(
                    self.name, "get", range=(start, start + length)
                )
                if File.of(self.folder, self.name, facts) != self:
                    raise self.changed()
        except StoreError as error:
            if isinstance(error, Missing) or "416" in str(error).rpartition(":")[2]:
                raise self.changed() from None
            raise
        if len(data) != length:
            raise self.changed()
        return memoryview(data)

    def open(self) -> "io.RawIOBase":
        return _Opened(self)


class _Opened(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file, self._place = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._place = offset + (0, self._place, self._file.size)[whence]
        return self._place

    def read(self, size: int | None = -1, /) -> bytes:
        return bytes(self._next(self._file.size if size is None or size < 0 else size))

    def readinto(self, buffer: Any, /) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, most: int) -> memoryview:
        length = max(min(most, self._file.size - self._place), 0)
        (data,) = together([self._file.read(self._place, length)])
        self._place += length
        return data


def files_at(urls: Sequence[str], suffix: str, options: Options) -> list[File]:
    """A URL that does not end in `suffix` is a folder's."""
    folders: dict[Folder, Folder] = {}  # each has one store
    found: list[Any] = []
    for url in urls:
        folder, name = Folder.holding(url, options)
        if name.lower().endswith(suffix):
            found.append((folders.setdefault(folder, folder), name))
        else:
            found.append(Folder.at(url, options))
    single = iter(together(File.found(*each) for each in found if isinstance(each, tuple)))
    return [
        file
        for each in found
        for file in ([next(single)] if isinstance(each, tuple) else in_order(each.files(suffix)))
    ]


def in_order(files: list[File]) -> list[File]:
    shown = (file for file in files if not any(map(is_hidden, file.name.split("/"))))
    return sorted(shown, key=lambda file: numeric_order(file.name))
