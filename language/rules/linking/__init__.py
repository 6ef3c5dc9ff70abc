"""Which earlier claim a new one repeats, changes or ends."""
