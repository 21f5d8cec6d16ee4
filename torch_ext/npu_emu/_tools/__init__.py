"""``check``, its report, and the command."""
