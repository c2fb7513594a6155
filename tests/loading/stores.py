"""Real servers on loopback: S3 with dummy keys, and a web server whose faults a test can set."""

import contextlib
import http.server
import json
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.parse
from datetime import timedelta

import boto3
import botocore.config
import botocore.exceptions

KEY, SECRET = "dummy-key-id", "dummy-secret-key"
QUICK = {"max_retries": 2, "backoff": {"init_backoff": timedelta(milliseconds=1)}}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def _seaweedfs(port, folder):
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}]}
    identity["actions"] = ["Admin", "Read", "Write", "List"]
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = [
        f"-{part}.port{kind}={free_port()}"
        for part in ("master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    return [
        *("weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}", *ports),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=999"),
        *("-s3", f"-s3.port={port}", f"-s3.port.grpc={free_port()}", "-s3.port.iceberg=0"),
        f"-s3.config={folder}/s3.json",
    ]


class S3:
    def __init__(self, port):
        endpoint = f"http://127.0.0.1:{port}"
        self.options = {"endpoint": endpoint, "access_key_id": KEY, "secret_access_key": SECRET}
        self.options["region"] = "us-east-1"
        self.client = boto3.Session(KEY, SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=endpoint, config=botocore.config.Config(retries={"max_attempts": 0})
        )

    def upload(self, folder, prefix):
        for path in filter(lambda path: path.is_file(), folder.rglob("*")):
            key = f"{prefix}/{path.relative_to(folder)}"
            self.client.put_object(Bucket="data", Key=key, Body=path.read_bytes())
        return f"s3://data/{prefix}"


@contextlib.contextmanager
def s3_server(folder):
    port = free_port()
    moto = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    command = _seaweedfs(port, folder) if shutil.which("weed") else moto
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            store, deadline = S3(port), time.monotonic() + 120
            while True:
                try:
                    store.client.create_bucket(Bucket="data")
                    break
                except (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError):
                    assert server.poll() is None and time.monotonic() < deadline
                    time.sleep(0.2)
            yield store
        finally:
            server.kill()


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *_):
        pass

    def do_GET(self):
        server, url = self.server, urllib.parse.urlsplit(self.path)
        path = server.root / urllib.parse.unquote(url.path).lstrip("/")
        span = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        server.log.append((path.name, url.query, self.headers.get("Authorization"), bool(span)))
        if status := server.fault() or (0 if path.is_file() else 404):
            return self._send(status, f"refused {self.path}".encode())
        data = path.read_bytes()
        headers = {"ETag": f'"{hash(data)}"'}
        if not span:
            return self._send(200, data, headers)
        start, end = int(span[1]), min(int(span[2]) + 1, len(data))
        if start >= len(data):
            return self._send(416, b"")
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{len(data)}"
        return self._send(206, data[start:end], headers)

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class WebServer(http.server.ThreadingHTTPServer):
    """It cannot be listed. `fault` gives the status with which to refuse a request, if any."""

    request_queue_size = 512

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.log, self.fault = root, [], lambda: 0
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """A client hangs up on the requests that it has given up."""
