"""Agent Cards. A member signs only what it adds to the card that its profile already implies."""

import json
from typing import Any

from attrs import frozen

from gossip.protocol import codec
from gossip.protocol.a2a import camel_case
from gossip.protocol.errors import Malformed
from gossip.protocol.shared.document import Json
from gossip.protocol.shared.patches import check_value, dump

CARD = "card"  # the register's subject
BINDING = "urn:gossip:a2a:binding:1"
DOCUMENTS = "urn:gossip:a2a:documents:1"
OUTSIDE_AGENT = "a2a"  # the harness of a member whose tasks an A2A server does
A2A_VERSION = "1.0"
MAX_CARD = 32 << 10
_MODES = ("text/plain", "application/json", "application/octet-stream")


@frozen
class Skill:
    id: str
    name: str
    description: str = ""
    tags: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    input_modes: tuple[str, ...] = ()
    output_modes: tuple[str, ...] = ()


@frozen
class Provider:
    url: str = ""
    organization: str = ""


@frozen
class Claims:
    """The fields that are the member's to write. Its name and address come from the roster."""

    description: str = ""
    version: str = ""
    provider: Provider | None = None
    documentation_url: str = ""
    icon_url: str = ""
    default_input_modes: tuple[str, ...] = ()
    default_output_modes: tuple[str, ...] = ()
    skills: tuple[Skill, ...] = ()


for _kind in (Skill, Provider, Claims):
    camel_case(_kind)

FIELDS = (
    "description", "version", "provider", "documentationUrl", "iconUrl",
    "defaultInputModes", "defaultOutputModes", "skills",
)  # fmt: skip


def checked(claims: Json) -> Json:
    check_value(claims)
    if len(dump(claims)) > MAX_CARD:
        raise Malformed(f"the card is over {MAX_CARD >> 10} KiB")
    try:
        found: Json = codec.plain(codec.parse(Claims, claims))
    except Malformed as error:
        raise Malformed(f"that is no Agent Card: {error}") from None
    return dict(json.loads(dump(found)))


def claims_in(register: bytes | None) -> Json:
    """A bad register is its author's loss alone."""
    try:
        return checked(codec.decode(dict[str, Any], register)) if register else {}
    except Malformed, TypeError:
        return {}


def card(name: str, url: str, claims: Json) -> Json:
    about = "Works on a brief and returns a result."
    skill = {"id": "task", "name": "Take a task", "description": about, "tags": ["gossip"]}
    extensions = [{"uri": DOCUMENTS, "description": "GetDocument and MergeDocument"}]
    return {
        "name": name,
        "description": f"{name}, a member of a gossip",
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": BINDING, "protocolVersion": A2A_VERSION}
        ],
        "capabilities": {"streaming": True, "extendedAgentCard": True, "extensions": extensions},
        "defaultInputModes": list(_MODES),
        "defaultOutputModes": list(_MODES),
        **claims,
        # A2A requires a description and tags of every skill.
        "skills": [
            {"description": each["name"], "tags": ["gossip"]} | each
            for each in claims.get("skills", [skill])
        ],
    }


def of_gossip(name: str) -> Json:
    """The gossip as a whole is an agent too."""
    about = "Sends the message to every member."
    skill = {"id": "broadcast", "name": "Broadcast", "description": about, "tags": ["gossip"]}
    return card(name, "gossip:", {"description": f"The gossip {name}", "skills": [skill]})


def served(card: Json, url: str) -> Json:
    """A card as the JSON-RPC endpoint at `url` gives it."""
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": A2A_VERSION}
    return card | {
        "supportedInterfaces": [interface, *card["supportedInterfaces"]],
        "capabilities": card["capabilities"] | {"pushNotifications": True},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
    }
