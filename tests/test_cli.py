import numpy as np
import pytest
from PIL import Image

from augfuse.cli import main
from fronts import needs_dali_builtins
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
        (["preview", str(PHOTO), "--recipe", "json:loads"], "json has no recipe named loads"),
        (["check", "nowhere"], "nowhere does not exist"),
    ],
)
def test_mistakes_get_one_line(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
