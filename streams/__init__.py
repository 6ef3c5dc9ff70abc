"""The two logs and the processors that write to them."""
