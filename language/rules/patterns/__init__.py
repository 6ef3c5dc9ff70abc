"""Patterns for the attributes that have names of their own, such as `home` and `allergies`."""
