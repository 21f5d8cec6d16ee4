"""The kinds of finding, and what to do about each."""

KINDS = {
    "refused": "A call that a product refuses, or a peak of memory that its card cannot hold",
    "not_emulated": "Something that npu_emu lacks, which says nothing about the card",
    "cpu_fallback": "An operator that the card runs on the host",
    "float64": "A cast to float64 that silently gives float32",
    "sync": "The host waits for the card",
    "float16": "A value that float16 cannot hold",
}

_ADVICE = {
    "refused": "Change the call, or avoid it on this product. See `npu-emu info {}`.",
    "not_emulated": "This says nothing about the card. Try it on one, or avoid it in this run.",
    "cpu_fallback": "Each call copies to the host and back. Keep it out of hot loops.",
    "float64": "Cast to float32 yourself, or compute on the CPU if the precision matters.",
    "sync": "Keep the value on the card, or read it less often.",
    "float16": "Keep this step in float32, or scale its input down.",
}


def usual_advice(kind: str, operator: str) -> str:
    """For a finding whose reason brings no advice of its own."""
    return _ADVICE[kind].format(operator)
