"""Opens what formats 1 and 2 stored. Only the wiring of a node knows of this package."""
