"""Serves a folder on loopback, each answer after a delay: python server.py FOLDER SECONDS

It shares the cores with what is timed, so it does as little as it can. It prints its port.
"""

import asyncio
import re
import sys
from pathlib import Path
from typing import Any

RANGE = re.compile(rb"range: bytes=(\d+)-(\d+)", re.IGNORECASE)


class Connection(asyncio.Protocol):
    def __init__(self, files: dict[bytes, memoryview], delay: float) -> None:
        self.files, self.delay, self.received = files, delay, b""

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.received += data
        if self.received.endswith(b"\r\n\r\n"):
            asyncio.get_running_loop().call_later(self.delay, self.answer, self.received)
            self.received = b""

    def answer(self, request: bytes) -> None:
        body, status, more = self.files.get(request.split()[1][1:]), 200, ""
        if body is None:
            body, status = memoryview(b""), 404
        elif span := RANGE.search(request):
            start, last = map(int, span.groups())
            body, status, more = (
                body[start : last + 1],
                206,
                f"Content-Range: bytes {start}-{last}/{len(body)}\r\n",
            )
        self.transport.write(
            f"HTTP/1.1 {status} -\r\n{more}Content-Length: {len(body)}\r\n\r\n".encode()
        )
        self.transport.write(body)


async def main(folder: str, delay: str) -> None:
    files = {path.name.encode(): memoryview(path.read_bytes()) for path in Path(folder).iterdir()}
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(files, float(delay)), "127.0.0.1", backlog=1024
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
