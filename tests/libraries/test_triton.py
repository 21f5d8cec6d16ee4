"""Triton's own interpreter, under a capture."""

import json
import os
import subprocess

import pytest

from libraries.environments import PROGRAMS, python_of

pytestmark = pytest.mark.vllm


def test_a_capture_writes_nothing_and_a_replay_writes_once():
    command = ["npu-emu", "on", "a2", python_of("vllm_triton"), PROGRAMS / "with_triton.py"]
    printed = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "1"})
    captured, replayed = map(json.loads, printed.splitlines())
    assert captured == {
        "first": [0, 1, 2, 3],
        "second": [0, 0, 0, 0],
        "own": [0],
        "bits": [1],
        "pinned": [0],
    }
    assert replayed == {
        "first": [2, 23, 202, 3],
        "second": [2, 22, 200, 0],
        "own": [3],
        "bits": [2],
        "pinned": [1],
    }
