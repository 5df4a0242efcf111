"""The model providers that pi and opencode both have built in: their hosts and their keys."""

from collections.abc import Collection, Iterator

from attrs import frozen

from gossip.actors.confinement.user import User


@frozen
class Provider:
    hosts: tuple[str, ...]
    variables: tuple[str, ...] = ()


_OPENAI = Provider(("api.openai.com", "chatgpt.com", "auth.openai.com"), ("OPENAI_API_KEY",))
_ZEN = Provider(("opencode.ai",), ("OPENCODE_API_KEY",))
_TOGETHER = Provider(("api.together.xyz", "api.together.ai"), ("TOGETHER_API_KEY",))
_KNOWN = frozendict(
    {
        "anthropic": Provider(
            ("api.anthropic.com", "platform.claude.com"),
            ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
        ),
        "cerebras": Provider(("api.cerebras.ai",), ("CEREBRAS_API_KEY",)),
        "deepseek": Provider(("api.deepseek.com",), ("DEEPSEEK_API_KEY",)),
        "fireworks": Provider(("api.fireworks.ai",), ("FIREWORKS_API_KEY",)),
        "github-copilot": Provider(("*.githubcopilot.com", "api.github.com")),
        "google": Provider(
            ("generativelanguage.googleapis.com",),
            ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        ),
        "groq": Provider(("api.groq.com",), ("GROQ_API_KEY",)),
        "mistral": Provider(("api.mistral.ai",), ("MISTRAL_API_KEY",)),
        "moonshotai": Provider(("api.moonshot.ai",), ("MOONSHOT_API_KEY",)),
        "openrouter": Provider(("openrouter.ai",), ("OPENROUTER_API_KEY",)),
        "xai": Provider(("api.x.ai",), ("XAI_API_KEY",)),
        "zai": Provider(("api.z.ai",), ("ZAI_API_KEY", "ZHIPU_API_KEY")),
        **dict.fromkeys(("openai", "openai-codex"), _OPENAI),
        **dict.fromkeys(("opencode", "opencode-go"), _ZEN),
        **dict.fromkeys(("together", "togetherai"), _TOGETHER),
    }
)


def in_use(user: User, chosen: str, set_up: Collection[str]) -> list[str]:
    """The provider that was chosen, or else each that the harness could choose by itself."""
    if chosen in (*_KNOWN, *set_up):
        return [chosen]
    keyed = [name for name, each in _KNOWN.items() if user.environment.keys() & set(each.variables)]
    return [*set_up, *keyed] or ["opencode"]


def hosts(user: User, names: Collection[str]) -> Iterator[str]:
    for name in filter(_KNOWN.__contains__, names):
        yield from _KNOWN[name].hosts
        yield user.environment.get(_base_url(name), "")


def variables(names: Collection[str]) -> Iterator[str]:
    for name in filter(_KNOWN.__contains__, names):
        yield from (*_KNOWN[name].variables, _base_url(name))


def _base_url(name: str) -> str:
    return f"{name.partition('-')[0].upper()}_BASE_URL"
