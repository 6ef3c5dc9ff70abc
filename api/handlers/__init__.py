"""What each command does on a node."""
