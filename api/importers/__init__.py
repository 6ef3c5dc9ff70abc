"""Reading conversations from users' files."""
