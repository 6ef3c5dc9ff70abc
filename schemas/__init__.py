"""Events, commands and the codec: everything that is stored or sent."""
