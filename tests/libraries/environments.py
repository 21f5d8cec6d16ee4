"""The environments that `make libraries` and `make vllm` install, and the programs for them."""

import socket
from pathlib import Path

from helpers import ROOT

ENVIRONMENTS = ROOT / "build/environments"
PROGRAMS = Path(__file__).with_name("programs")


def python_of(environment):
    return ENVIRONMENTS / environment / "bin/python"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]
