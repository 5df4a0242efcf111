"""The control socket: who is calling, whom they mean, and which handler answers."""
