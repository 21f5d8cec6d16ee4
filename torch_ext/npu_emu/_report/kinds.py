"""The kinds of finding, and the reasons for doubt. ``csrc/rules/reason.h`` lists them too."""

from typing import NamedTuple


class Kind(NamedTuple):
    heading: str
    description: str
    advice: str
    """For a finding that brings no advice of its own."""


REFUSED = "refused"
NOT_EMULATED = "not_emulated"
UNKNOWN_NAME = "unknown_name"

KINDS = {
    REFUSED: Kind(
        "Refused",
        "A call that a product refuses, or a peak of memory that its card cannot hold",
        "Give the argument the shape or the value that the refusal expects.",
    ),
    NOT_EMULATED: Kind(
        "Not emulated",
        "A call that npu_emu cannot judge, which says nothing about the card",
        "Try this call on a card, and leave it out here so that the rest is judged.",
    ),
    "cpu_fallback": Kind(
        "Runs on the host",
        "An operator that the card runs on the host",
        "Each call copies to the host and back. Keep it out of hot loops.",
    ),
    "float64": Kind(
        "A cast to float64 gives float32",
        "A cast to float64 that silently gives float32",
        "This is usually harmless, as in GradScaler. If you need the digits, use the CPU here.",
    ),
    "sync": Kind(
        "The host waits for the card",
        "A call that makes the host wait for the card",
        "Keep the value on the card, or read it less often.",
    ),
    "float16": Kind(
        "Too large for float16",
        "A value that float16 cannot hold",
        "Keep this step in float32, or scale its input down. An optimizer needs float32 weights.",
    ),
    "numbers": Kind(
        "Different results",
        "A call for which the card computes something else than torch does elsewhere",
        "Compare the results with a run on the CPU.",
    ),
    "unfused": Kind(
        "Attention is not fused",
        "Attention that holds all of its scores, and that the card could fuse",
        "Pass a bool mask.",
    ),
    "capability": Kind(
        "No compute capability",
        "A question for a GPU's compute capability, which a card answers with None",
        "If the code needs one, set TORCH_NPU_DEVICE_CAPABILITY=8.0, here and on the card.",
    ),
    UNKNOWN_NAME: Kind(
        "No such name",
        "A name that the program looked for, and that the real package does not have either",
        "Check its spelling.",
    ),
}
FAILING_KINDS = REFUSED, NOT_EMULATED

# These are recorded as findings, but a report lists them apart, as it does the doubts.
QUERY = "card_query"  # the program asked which card it is on
AUTOCAST_QUERY = "autocast"  # the operator of a query that torch made, for bfloat16 autocast
NO_RULE = "no_rule"
UNCOMPUTED_READ = "uncomputed_read"  # under --shapes-only, the first in each process
STOPPED = "stopped"  # --shapes-only ended a process


class Doubt(NamedTuple):
    """How a verdict's line names one reason, as in "2 calls that ..."."""

    noun: str
    clause: str


MISSING_NAME = "missing_name"
FORGIVEN = "forgiven"
OTHER_PATH = "other_path"

DOUBTS = {
    "jit_compile": Doubt("call", "that only jit_compile=True lets through"),
    "sources_disagree": Doubt("call", "on which Huawei's releases disagree"),
    MISSING_NAME: Doubt("name", "that a card has and npu_emu lacks"),
    "shared_card": Doubt("rank", "on another rank's card"),
    "uncomputed_shape": Doubt("call", "whose memory rests on values that were not computed"),
    # These two follow from other findings.
    FORGIVEN: Doubt("call", "that npu_emu does not emulate"),
    OTHER_PATH: Doubt("call", "that raised another product's error"),
}
