"""Takes a refusal's message apart, and says what to do about each kind of finding."""

import re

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
_FOR_DOUBT = (
    "That is the answer with jit_compile=False. The rules for True, this card's default, are not "
    "published: avoid the call, or try it on a card."
)
_FOR_UNCLEAR_SOURCES = "Try it on a card. A model in eval mode drops nothing."
_FOR_MEMORY = "Use smaller batches, checkpointing, or more cards."

# As csrc/rules/messages.cpp words them.
_EMULATING = re.compile(r" Emulating \w+; [^.]*\. ?")
_SUPPORT_LIST = re.compile(r", should be in dtype support list \[.*?\]")
_DTYPE = re.compile(r"not implemented for DT_(\w+)")
_TORCH_NAMES = {"float": "float32", "double": "float64"}


def complaint_of(message: str) -> str:
    """Return the device's own words, without ours."""
    return _EMULATING.split(message)[0]


def cause_on_any_product(cause: str) -> str:
    return _SUPPORT_LIST.sub("", complaint_of(cause))


def refused_dtype(message: str) -> str | None:
    """Return the dtype that is refused whatever the other arguments are."""
    found = _DTYPE.search(message)
    if found is None or "] when " in message:
        return None
    return _TORCH_NAMES.get(found[1].lower(), found[1].lower())


def advice_for(kind: str, operator: str, message: str) -> str:
    if kind == "in_doubt":
        return _FOR_UNCLEAR_SOURCES if "dropout kernels" in message else _FOR_DOUBT
    if operator == "memory":
        return _FOR_MEMORY
    if "Unsupported data type" in message:
        return "Cast the tensor before it is reduced, as with .float()."
    if "on the same device" in message:
        return "Move every tensor of the call to one card."
    return "".join(_EMULATING.split(message)[1:]) or _ADVICE[kind].format(operator)
