import os

import pytest

from helpers import run_python

SCRIPT = """
import io, os, signal, sys, numpy as np, torch, augfuse as af
from PIL import Image
signal.alarm(90)
Image.new("RGB", (40, 30), "red").save(file := io.BytesIO(), "JPEG")
loader = af.Loader([file.getvalue()] * 80, 2, framework="numpy", num_workers={workers})
large = torch.from_numpy(np.full((3, 2000, 2000), 0.5, np.float32))
af.RandomGamma(2)(large)
list(loader)
unfinished = iter(loader)
next(unfinished)

for action in ("nothing", "new loop", "old loop", "close", "recipe"):
    sys.stdout.flush()
    if os.fork() == 0:
        signal.alarm(30)
        if action == "new loop":
            assert [batch["image"][0, 0, 0, 0] for batch in loader] == [254] * 40
        if action == "old loop":
            try:
                next(unfinished)
            except RuntimeError as error:
                print(error)
        if action == "close":
            loader.close()
            del loader, unfinished
        if action == "recipe":
            assert abs(af.RandomGamma(2)(large).numpy()[2, -1, -1] - 0.25) < 1e-6
        sys.exit()  # through every exit handler
    print(action, os.wait()[1])
print("parent", len(list(unfinished)))
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_a_child_forked_after_use_works_or_raises(workers):
    printed = run_python(
        "-c", SCRIPT.format(workers=workers), env=os.environ | {"OMP_NUM_THREADS": "2"}
    )
    assert printed.splitlines() == [
        "nothing 0",
        "new loop 0",
        "a loop cannot go on in a forked child; start a new one there",
        "old loop 0",
        "close 0",
        "recipe 0",
        "parent 39",
    ]
