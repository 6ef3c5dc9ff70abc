"""Running and measuring turnlog."""
