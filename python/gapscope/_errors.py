class InputError(ValueError):
    """Bad input or usage. The message has the cause, then the remedy."""

    __module__ = "gapscope"
