"""The loader of ``torch.ops.atb``."""


def _register_atb_extensions() -> None:
    """Do nothing, since those operators come with the device."""
