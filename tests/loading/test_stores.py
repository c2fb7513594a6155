"""Shards and Parquet files behind URLs."""

import json
import os
import pickle
import signal
import subprocess
import sys
import time
import traceback

import pytest
import torch

import augfuse as af
from augfuse import cli, sources
from helpers import run_python
from loading import data, stores, tables

COUNT = 41


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with stores.s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Holds the same samples packed, as plain shards, and as Parquet."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    data.image_folder(tmp_path / "photos", COUNT)
    photos, root = sources.ImageFolder(tmp_path / "photos"), tmp_path / "served"
    sources.pack(photos, root / "packed", shard_bytes=30_000)
    (root / "plain").mkdir()
    for number, shard in enumerate(sorted((root / "packed").glob("*.tar"))):
        (root / f"plain/{number}.tar").write_bytes(shard.read_bytes())
    tables.write_like_a_hub(root / "table", photos, files=2, rows_in_a_group=5)
    return root


@pytest.fixture
def web(root):
    with stores.WebServer(root) as server:
        yield server
        server.shutdown()


def opened(url, kind, **options):
    path = {"plain": "plain/{0..2}.tar", "table": "table/{0..1}.parquet"}.get(kind, kind)
    base, mark, query = url.partition("?")
    source = sources.Parquet if kind == "table" else sources.WebDataset
    return source(f"{base}/{path}{mark}{query}", storage_options=options)


def loaded(source, **options):
    return af.Loader(source, 4, af.RandomCrop(8), shuffle=True, framework="numpy", **options)


KINDS = pytest.mark.parametrize("kind", ["packed", "plain", "table"])


@KINDS
def test_a_store_gives_the_batches_of_the_local_files(kind, root, s3, web, tmp_path):
    source = sources.Parquet if kind == "table" else sources.WebDataset
    local, url = source(root / kind), s3.upload(root, tmp_path.name)
    assert len(local) == COUNT
    for far in (
        source(f"{url}/{kind}", storage_options=s3.options),
        opened(url, kind, **s3.options),
        opened(web.url, kind),
    ):
        assert far.classes == local.classes
        data.assert_same_batches(loaded(pickle.loads(pickle.dumps(far))), loaded(local))
    assert all(is_ranged for name, *_, is_ranged in web.log if name.endswith((".tar", ".parquet")))


@KINDS
def test_a_run_resumes_exactly_and_may_be_cached(kind, web, tmp_path):
    first, second = (loaded(opened(web.url, kind)) for _ in range(2))
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    data.assert_same_batches(second, list(batches))
    ids = data.column(loaded(opened(web.url, kind), cache=tmp_path / "pixels"))
    assert sorted(ids) == list(range(COUNT))


def test_a_sample_is_one_request_and_many_are_on_their_way(web):
    source, waiting, most = opened(web.url, "packed"), [], []

    def slowly():
        waiting.append(1)
        time.sleep(0.2)
        most.append(len(waiting))
        waiting.pop()

    web.log.clear()
    web.fault = slowly
    assert len(data.column(loaded(source))) == COUNT
    assert len(web.log) <= COUNT + 1 and max(most) > COUNT / 2


def test_shards_without_an_index_are_read_once_for_all_ranks(web):
    url = f"{web.url}/plain/{{0..2}}.tar"
    code = f"import augfuse as af; assert len(af.sources.WebDataset('{url}')) == {COUNT}"
    ranks = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(3)]
    assert [rank.wait() for rank in ranks] == [0] * 3
    asking_for_sizes = 3 * 3
    assert len(web.log) == asking_for_sizes + 3


@KINDS
def test_a_passing_fault_is_retried_and_an_outage_marks_no_sample(kind, web):
    source, faults = opened(web.url, kind, retry_config=stores.QUICK), iter([503, 0, 500])
    web.fault = lambda: next(faults, 0)
    assert len(data.column(loaded(source))) == COUNT
    loader = loaded(opened(web.url, kind, retry_config=stores.QUICK), on_error="skip")
    for status in (503, 403):
        web.fault = lambda status=status: status
        with pytest.raises(sources.StoreError, match=str(status)):
            list(loader)
    assert not loader.skipped
    web.fault = lambda: 0
    assert len(data.column(loader)) == COUNT


@KINDS
@pytest.mark.parametrize("change", ["same size", "shorter", "gone"])
def test_an_object_that_has_changed_raises(kind, change, root, web):
    source = opened(web.url, kind, retry_config=stores.QUICK)
    path = sorted((root / kind).glob("*.parquet" if kind == "table" else "*.tar"))[1]
    content = path.read_bytes()
    path.write_bytes(content.replace(b"IDAT", b"idat") if change == "same size" else content[:99])
    if change == "gone":
        path.unlink()
    with pytest.raises(ValueError, match="has changed since it was indexed"):
        list(loaded(source, on_error="skip"))


def test_an_object_that_is_replaced_in_s3_raises(root, s3, tmp_path):
    url = s3.upload(root / "plain", tmp_path.name)
    source = sources.WebDataset(url, storage_options=s3.options)
    content = (root / "plain/0.tar").read_bytes().replace(b"IDAT", b"idat")
    s3.client.put_object(Bucket="data", Key=f"{tmp_path.name}/0.tar", Body=content)
    with pytest.raises(sources.SourceChanged):
        source[0]


@KINDS
def test_credentials_reach_the_server_and_nothing_else(kind, web, tmp_path):
    url = web.url.replace("://", "://ann:sesame@") + "?signature=sesame"
    source = opened(url, kind, retry_config=stores.QUICK)
    loader = loaded(source, cache=tmp_path / "pixels")
    list(loader)
    assert {entry[1:3] for entry in web.log} == {("signature=sesame", "Basic YW5uOnNlc2FtZQ==")}
    texts = [json.dumps(loader.state_dict()), source.name(0), repr(vars(source))]
    for status in (403, 404, 503):
        web.fault = lambda status=status: status
        for call in (
            lambda: opened(url, kind, retry_config=stores.QUICK),
            lambda: list(loaded(pickle.loads(pickle.dumps(source)))),
        ):
            with pytest.raises((sources.StoreError, ValueError)) as error:
                call()
            texts.append("".join(traceback.format_exception(error.value)))
    kept = [path for folder in ("cache", "pixels") for path in (tmp_path / folder).rglob("*")]
    texts += [str(path) + str(path.is_file() and path.read_bytes()) for path in kept]
    assert not [text for text in texts if "sesame" in text or "YW5uOnNlc2FtZQ" in text]


def test_what_is_not_there_says_so(root, web, s3, capsys):
    with pytest.raises(ValueError, match="cannot be listed"):
        sources.WebDataset(f"{web.url}/plain")
    with pytest.raises(sources.StoreError, match=r"9\.tar cannot be read"):
        sources.WebDataset(f"{web.url}/plain/9.tar")
    with pytest.raises(ValueError, match="no samples"):
        sources.WebDataset("s3://data/nothing", storage_options=s3.options)
    with pytest.raises(ValueError, match="needs local files"):
        sources.ImageFolder(web.url)
    assert cli.main(["check", f"{web.url}/packed"]) == 0
    (root / "packed/augfuse-unfinished.json").write_text("{}")
    assert cli.main(["check", f"{web.url}/packed"]) == 1
    assert "not fully packed" in capsys.readouterr().err


def test_a_forked_worker_raises_and_does_not_hang(web):
    with pytest.raises(sources.StoreError, match="forked process"):
        next(
            iter(torch.utils.data.DataLoader(opened(web.url, "packed"), num_workers=1, timeout=60))
        )


NODE = """
import json, os, pathlib, sys, time, torch, augfuse as af
folder, (url, options, run) = pathlib.Path(sys.argv[1]), sys.argv[2:]
torch.distributed.init_process_group("gloo")
rank, state = torch.distributed.get_rank(), folder / "state.json"
source = af.sources.WebDataset(url, storage_options=json.loads(options))
loader = af.Loader(source, 3, shuffle=True, device="cpu")
if state.exists():
    loader.load_state_dict(json.loads(state.read_text()))
for step, batch in enumerate(loader):
    with (folder / f"{rank}.ids").open("a") as seen:
        print(*batch["id"][batch["valid"]].tolist(), file=seen)
    torch.distributed.barrier()
    if run == "first" and step == 2:
        if rank == 0:
            state.write_text(json.dumps(loader.state_dict()))
        (folder / f"{rank}.pid").write_text(str(os.getpid()))
        if rank == 1:
            time.sleep(100)
        torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""


def test_two_torchrun_nodes_share_a_store_and_resume_after_one_is_killed(root, s3, tmp_path):
    (tmp_path / "node.py").write_text(NODE)
    arguments = [
        tmp_path / "node.py",
        tmp_path,
        s3.upload(root / "packed", tmp_path.name),
        json.dumps(s3.options),
    ]

    def nodes(run):
        launch = [
            sys.executable,
            "-m",
            "torch.distributed.run",
            "--nnodes=2",
            "--local-addr=127.0.0.1",
        ]
        launch += ["--master-addr=127.0.0.1", f"--master-port={stores.free_port()}"]
        environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
        return [
            subprocess.Popen([*launch, f"--node-rank={rank}", *arguments, run], env=environment)
            for rank in range(2)
        ]

    first, pids = nodes("first"), [tmp_path / f"{rank}.pid" for rank in range(2)]
    while not all(path.exists() and path.read_text() for path in pids):
        assert all(node.poll() is None for node in first)
        time.sleep(0.05)
    os.kill(int(pids[1].read_text()), signal.SIGKILL)
    assert all(node.wait(120) for node in first)
    assert [node.wait(120) for node in nodes("second")] == [0, 0]
    seen = " ".join((tmp_path / f"{rank}.ids").read_text() for rank in range(2)).split()
    assert sorted(map(int, seen)) == list(range(COUNT))


def test_without_obstore_a_url_says_what_to_install():
    code = """
import sys, augfuse as af
sys.modules["obstore"] = None
try:
    af.sources.WebDataset("http://127.0.0.1:9/0.tar")
except ImportError as error:
    print(error)
"""
    assert "augfuse[remote]" in run_python("-c", code)
