import numpy as np
import pytest
from PIL import Image

from augfuse.cli import main, runners, selftest
from augfuse.cli.runners import Job, Runner
from fronts import HAS_DALI, HostCudaFront, needs_dali_builtins
from helpers import ROOT

PHOTO = ROOT / "python/augfuse/photos/cat.jpg"


@needs_dali_builtins
def test_demo(tmp_path, capsys):
    (tmp_path / "photos").mkdir()
    Image.open(PHOTO).resize((90, 60)).save(tmp_path / "photos" / "a cat.JPG")
    assert main(["demo", str(tmp_path / "photos"), "--output", str(tmp_path / "sheet.png")]) == 0
    printed = capsys.readouterr().out
    assert printed.count("images/s") == 2
    assert float(printed.split("difference ")[1].split()[0]) < 1
    assert Image.open(tmp_path / "sheet.png").size == (6 * 230 + 6, 230 + 26)


def test_preview_of_a_users_recipe(tmp_path, capsys):
    (tmp_path / "mine.py").write_text(
        "import augfuse as af\nflip = af.Compose([af.RandomHorizontalFlip(1), af.Normalize(0, 1)])"
    )
    arguments = [
        "--recipe",
        f"{tmp_path}/mine.py:flip",
        "--count",
        "1",
        "--output",
        str(tmp_path / "a.png"),
    ]
    assert main(["preview", str(PHOTO), *arguments]) == 0
    assert "pass 1: RandomHorizontalFlip\n" in capsys.readouterr().out
    cells = np.asarray(Image.open(tmp_path / "a.png"))[26:250]
    np.testing.assert_array_equal(cells[:, 6:230], cells[:, 236:460][:, ::-1])


@pytest.mark.parametrize("command", ["preview", pytest.param("demo", marks=needs_dali_builtins)])
def test_a_sheet_never_replaces_an_input(command, tmp_path, capsys):
    mine = tmp_path / "mine.jpg"
    mine.write_bytes(PHOTO.read_bytes())
    assert main([command, str(mine if command == "preview" else tmp_path), "--output", str(mine)])
    assert "would overwrite an input" in capsys.readouterr().err
    assert mine.read_bytes() == PHOTO.read_bytes()


def test_preview_of_a_float_image(tmp_path):
    Image.fromarray(np.full((20, 20), 0.2, np.float32)).save(tmp_path / "scan.tif")
    assert main(["preview", str(tmp_path / "scan.tif"), "--output", str(tmp_path / "a.png")]) == 0
    assert Image.open(tmp_path / "a.png").getpixel((100, 100)) == (51, 51, 51)


def test_info(capsys):
    assert main(["info"]) == 0
    lines = {line[:16].strip(): line[17:] for line in capsys.readouterr().out.splitlines()}
    assert lines["torch binding"].startswith("loads") and "portable" in lines["instruction set"]


@needs_dali_builtins
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "nowhere"], "nowhere is not a folder"),
        (["demo", "--output", "sheet.txt"], "must be an image file"),
        (["preview", "nothing.jpg"], "nothing.jpg"),
        (["preview", str(PHOTO), "--recipe", "json:loads"], "json:loads is a function, not a"),
        (["preview", str(PHOTO), "--recipe", "json:flip"], "json has no recipe named flip"),
        (["preview", str(PHOTO), "--output", "sheet.psd"], "must be an image file"),
        (["check", "nowhere"], "nowhere does not exist"),
    ],
)
def test_mistakes_get_one_line(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def selftest_through(prepare, monkeypatch, capsys):
    monkeypatch.setattr(selftest, "installed_runners", lambda: [Runner("tried", False, prepare)])
    status = main(["selftest"])
    return status, capsys.readouterr().out


@pytest.mark.parametrize("gpus", [0, pytest.param(1, marks=pytest.mark.gpu)])
def test_selftest_reports_every_kernel_on_every_front(gpus, capsys):
    assert main(["selftest"]) == 0
    printed = capsys.readouterr().out
    fronts = ["NumPy", "torch CPU", *["DALI CPU"] * bool(HAS_DALI), *["torch GPU"] * gpus]
    for front in fronts:
        assert printed.count(f"{front:10} ok") == len(selftest.TRIALS) - ("DALI" in front)


def test_selftest_passes_the_cuda_bodies(monkeypatch, capsys):
    def on_host(*arguments):
        with HostCudaFront().active():
            result = runners.in_numpy(*arguments).result()
        return Job(result.copy, result.copy, result.copy)

    assert selftest_through(on_host, monkeypatch, capsys)[0] == 0


@pytest.mark.parametrize(
    ("spoil", "verdict"), [(lambda x: np.roll(x, 1, 2), "WRONG"), (lambda x: x[99], "FAILED")]
)
def test_selftest_fails_a_front_that_is_wrong(spoil, verdict, monkeypatch, capsys):
    def spoilt(*arguments):
        job = runners.in_numpy(*arguments)
        return Job(job.copy, job.copy, lambda: spoil(job.result()))

    status, printed = selftest_through(spoilt, monkeypatch, capsys)
    assert status == 1 and printed.count(verdict) == len(selftest.TRIALS)
