"""Pure state machines and codecs. Nothing here knows of Trio, sockets, clocks or randomness."""
