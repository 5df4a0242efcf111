"""One program's life in the sandbox: its private folders, its canary, its network and its login."""

import marshal
import os
import re
import socket
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from subprocess import DEVNULL, PIPE

import trio

from gossip.actors.confinement import entry, hints, toolchains
from gossip.actors.confinement.hosts import EVERY_PORT, Endpoint
from gossip.actors.confinement.logins import Login, secrets_in
from gossip.actors.confinement.policy import Policy
from gossip.actors.confinement.sandbox import NoSandbox, Sandbox
from gossip.actors.confinement.user import only
from gossip.actors.confinement.view import View
from gossip.actors.programs import process
from gossip.protocol import text
from gossip.protocol.errors import first_leaf
lazy from gossip.actors.confinement import proxy

_PROXY_PORT = 31280  # on the sandbox's own loopback
_LOGIN_INTERVAL = 1.0
_GIT_SETTINGS = "[user]\nname = gossip\nemail = gossip@localhost\n"
# It waits for our end of a pipe to close, which happens however we end. Go makes folders read-only.
_REMOVER = 'trap "" HUP INT TERM; read _; rm -rf "$0" || { chmod -R u+rwx "$0"; rm -rf "$0"; }'


class Launch:
    def __init__(self, sandbox: Sandbox, policy: Policy) -> None:
        self._sandbox, self._policy = sandbox, policy
        self._variables = sandbox.variables(policy)
        self._view: View | None = None
        self._proxy: proxy.Proxy | None = None
        self._has_answered, self._is_proven = trio.Event(), False

    async def run(
        self, argv: Sequence[str], stdin: bytes, on_errors: Callable[[str], None] | None = None
    ) -> process.Ended:
        return await self.converse(argv, stdin, process.collect, on_errors)

    async def converse(
        self,
        argv: Sequence[str],
        stdin: bytes | None,
        talk: process.Talk,
        on_errors: Callable[[str], None] | None = None,
    ) -> process.Ended:
        """As `process.converse`. The program is named by its whole path."""
        sandbox, folder = self._sandbox, self._policy.folder
        self._note_secrets()
        if not sandbox.is_on:
            return await process.converse(argv, stdin, folder, self._variables, talk, on_errors)
        await trio.to_thread.run_sync(sandbox.survey)

        async def talk_once_proven(pipe: process.Pipe) -> bytes | None:
            link.close()  # so that its end shows as the end of the stream
            await self._has_answered.wait()
            return await (talk if self._is_proven else process.collect)(pipe)

        try:
            async with AsyncExitStack() as stack:
                words, link = await self._prepare(stack, argv)
                ended = await process.converse(
                    words, stdin, folder, {}, talk_once_proven, on_errors, [link.fileno()]
                )
        except BaseExceptionGroup as group:
            raise first_leaf(group) from None
        if not self._is_proven:
            cause = ended.complaint(sandbox.backend.name).replace(":\n", ": ")
            raise NoSandbox(f"{cause}. {sandbox.backend.remedy}")
        return ended

    def explain(self, failure: str) -> str:
        """Words about a failure, made fit for a peer, with the option that may cure it."""
        return text.lines(self._sandbox.secrets.redact(failure), self.hints(failure))

    def hints(self, failure: str) -> str:
        if not (self._view and self._proxy):
            return ""
        withheld = self._sandbox.environment.keys() - self._variables.keys()
        said = self._sandbox.secrets.scrub(failure)
        return text.lines(*hints.find(said, self._view, self._proxy.refused, withheld))

    def _note_secrets(self) -> None:
        needs, sandbox = self._policy.needs, self._sandbox
        passed = only(sandbox.environment, [*needs.variables, *sandbox.widening.env])
        sandbox.secrets.add([*needs.secrets, *secrets_in(passed)])

    async def _prepare(
        self, stack: AsyncExitStack, argv: Sequence[str]
    ) -> tuple[list[str], socket.socket]:
        """Returns the command, and the socket that it must inherit."""
        sandbox, backend = self._sandbox, self._sandbox.backend
        private = await stack.enter_async_context(_private_folder())
        view = self._view = sandbox.view(self._policy, Path(argv[0]), private)
        logins = self._furnish(stack, view)
        hosts = sandbox.hosts(self._policy)
        loopback = [endpoint for endpoint in hosts if endpoint.is_loopback and endpoint.port]
        password = os.urandom(16).hex() * backend.shares_loopback
        gate = self._proxy = proxy.Proxy(hosts, sandbox.environment, password)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        canary = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        nursery = await stack.enter_async_context(trio.open_nursery())
        stack.callback(nursery.cancel_scope.cancel)
        if backend.shares_loopback:
            [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
            nursery.start_soon(gate.serve, listener)
            port, forwards = listener.socket.getsockname()[1], {}
            canary *= not any(endpoint.port == EVERY_PORT for endpoint in loopback)
            loopback.append(Endpoint("localhost", port))
        else:
            forwards = {(_address(to), to.port): to for to in loopback}
            taken = {endpoint.port for endpoint in loopback}
            port = next(p for p in range(_PROXY_PORT, 1 << 16) if p not in taken)
        addresses = [] if backend.shares_loopback else [("127.0.0.1", port), *forwards]
        variables = self._environment(view, gate.url(port))
        orders = list(argv), variables, (str(private / "canary"), canary), addresses
        nursery.start_soon(self._attend, stack.enter_context(_in_trio(ours)), orders, forwards)
        nursery.start_soon(self._keep_in_step, logins)
        start = [str(toolchains.interpreter()), "-I", "-S", "-c", _entry(), str(theirs.fileno())]
        return [*backend.command(view, loopback), *start], theirs

    def _furnish(self, stack: AsyncExitStack, view: View) -> list[Login]:
        needs, home = self._policy.needs, view.private / "home"
        (view.private / "tmp").mkdir()
        (view.private / "canary").touch()
        settings = {".gitconfig": _GIT_SETTINGS, **self._sandbox.survey().packages.files}
        for name, content in filter(itemgetter(1), {**settings, **needs.files}.items()):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(content, "utf-8")
        for name in needs.sealed:
            (home / name).chmod(0o500)
        for name in (*view.caches, *view.sessions, *needs.places.values()):
            (home / name).parent.mkdir(parents=True, exist_ok=True)
        for kept in view.sessions.values():
            kept.mkdir(0o700, parents=True, exist_ok=True)
        found = {name: path for name, path in needs.logins.items() if path.exists()}
        logins = [Login(path, home / name, needs.withheld) for name, path in found.items()]
        stack.callback(self._learn, logins)
        return [stack.enter_context(closing(login)) for login in logins]

    def _environment(self, view: View, proxy_url: str) -> dict[bytes, bytes]:
        backend = self._sandbox.backend
        network = dict.fromkeys(("http_proxy", "https_proxy"), proxy_url)
        network["no_proxy"] = "localhost,127.0.0.1,::1"
        self._variables |= network | {k.upper(): v for k, v in network.items()}
        self._variables |= {
            "HOME": str(backend.home(view)),
            "TMPDIR": str(backend.temporary(view)),
            "PWD": str(view.folder),
            "NODE_USE_ENV_PROXY": "1",
            **{k: str(backend.home(view) / name) for k, name in self._policy.needs.places.items()},
        }
        return {os.fsencode(name): os.fsencode(value) for name, value in self._variables.items()}

    async def _attend(
        self,
        link: trio.socket.SocketType,
        orders: tuple[object, ...],
        forwards: dict[tuple[str, int], Endpoint],
    ) -> None:
        """Give `entry.py` its orders, and then serve the listeners that it hands out."""
        stream = trio.SocketStream(link)
        numbers: list[int] = []
        with suppress(OSError, trio.BrokenResourceError):  # the sandbox did not start
            await stream.send_all(marshal.dumps(orders))  # type: ignore[arg-type]
            await stream.send_eof()
            said, attached, *_ = await link.recvmsg(1, socket.CMSG_SPACE(4 * (len(forwards) + 1)))
            self._is_proven = bool(said)
            numbers += (number for *_, data in attached for number in memoryview(data).cast("i"))
        self._has_answered.set()
        listeners = [trio.SocketListener(_in_trio(socket.socket(fileno=n))) for n in numbers]
        assert self._proxy
        async with trio.open_nursery() as nursery:
            for listener in listeners[:1]:
                nursery.start_soon(self._proxy.serve, listener)
            for listener, to in zip(listeners[1:], forwards.values(), strict=False):
                nursery.start_soon(proxy.forward, listener, to)

    async def _keep_in_step(self, logins: list[Login]) -> None:
        while logins:
            self._learn(logins)
            await trio.sleep(_LOGIN_INTERVAL)
            for login in logins:
                login.sync()

    def _learn(self, logins: list[Login]) -> None:
        self._sandbox.secrets.add(secret for login in logins for secret in login.secrets)


async def prove(sandbox: Sandbox) -> None:
    """Refuse now what would be refused at the first turn."""
    if sandbox.is_on:
        await Launch(sandbox, Policy(Path("/"))).run(process.shell(":"), b"")


def _address(endpoint: Endpoint) -> str:
    return endpoint.host if re.fullmatch(r"127\..*|::1", endpoint.host) else "127.0.0.1"


def _in_trio(plain: socket.socket) -> trio.socket.SocketType:
    plain.set_inheritable(False)
    return trio.socket.from_stdlib_socket(plain)


@cache
def _entry() -> str:
    return Path(entry.__file__).read_text("utf-8")


@asynccontextmanager
async def _private_folder() -> AsyncIterator[Path]:
    folder = Path(await trio.Path(tempfile.mkdtemp(prefix="gossip-sandbox-")).resolve())
    with trio.CancelScope(shield=True):
        remover = await trio.lowlevel.open_process(
            [*process.shell(_REMOVER), str(folder)],
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
    try:
        yield folder
    finally:
        assert remover.stdin
        with trio.CancelScope(shield=True):
            await remover.stdin.aclose()
            await remover.wait()
