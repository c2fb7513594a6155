"""Runs a script in a fresh process, for its peak of memory."""

import json
import subprocess
import sys

BEFORE = r"""
import re, time
def peak():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
def start():
    global base, began
    base, began = peak(), time.perf_counter()
held, base, began = 0, 0, time.perf_counter()
"""
AFTER = "\nprint([max(peak() - base - held, 0) / 2**20, time.perf_counter() - began])"


def mebibytes_and_seconds(script: str) -> tuple[float, float]:
    """From where it calls `start()`, if it does, less the bytes that it puts in `held`."""
    printed = subprocess.check_output([sys.executable, "-c", BEFORE + script + AFTER])
    mebibytes, seconds = json.loads(printed)
    return mebibytes, seconds
