"""opencode."""

import os
lazy from typing import ClassVar

from gossip.cli.harnesses.adapters.scripted import Scripted
lazy from gossip.cli.harnesses.install.setup import Setup


class Opencode(Scripted):
    name, title, programs = "opencode", "opencode", ("opencode",)
    home = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "opencode")
    user_settings = ("opencode.json", "opencode.jsonc")
    project_settings = ("opencode.json", "opencode.jsonc")
    unsafe: ClassVar = {"permission": ("allow",), "permission.bash": ("allow",)}

    def declare(self, setup: Setup) -> None:
        setup.script(self.path("plugins", "gossip.js"), "opencode.js")
        plain, commented = self.path("opencode.json"), self.path("opencode.jsonc")
        # It reads both. The choice must not change once we have written to one.
        path = commented if os.path.exists(commented) and not os.path.exists(plain) else plain
        setup.file(path).entry(("mcp", "gossip"), type="local", command=[*setup.gossip, "mcp"])


ADAPTER = Opencode()
