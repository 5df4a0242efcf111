"""pi."""

from gossip.cli.harnesses.adapters.scripted import Scripted
lazy from gossip.cli.harnesses.install.setup import Setup


class Pi(Scripted):
    name, title, programs = "pi", "pi", ("pi",)
    home, home_variable = "~/.pi/agent", "PI_CODING_AGENT_DIR"

    def declare(self, setup: Setup) -> None:
        setup.script(self.path("extensions", "gossip.js"), "pi.js")
        setup.file(self.path("mcp.json")).server("mcpServers", exposure="direct")


ADAPTER = Pi()
