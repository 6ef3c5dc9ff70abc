"""Standing instructions."""
