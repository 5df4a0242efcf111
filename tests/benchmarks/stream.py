"""One QUIC stream between two processes, in MiB/s."""

import subprocess

from tests.support.quic import certificate

LOOPBACK_MTU = 65536


def _set_mtu(mtu):
    subprocess.run(["ip", "link", "set", "lo", "mtu", str(mtu)], check=True)


def rate(rig, stack, mtu, mib):
    issued = certificate(b"a")
    (rig.folder / "certificate.pem").write_bytes(issued.certificate)
    (rig.folder / "key.pem").write_bytes(issued.key)
    program = {
        "gossip": (None, "gossip_stream", rig.folder),
        "iroh": ("quic", "iroh_stream"),
    }.get(stack, ("quic", "python_stream", *stack.split(), rig.folder))
    _set_mtu(mtu)
    rig.callback(_set_mtu, LOOPBACK_MTU)
    address = rig.peer(*program, "serve").hear()["address"]
    sent = rig.peer(*program, "send", address, mib).hear()
    assert sent["total"] == mib << 20
    return mib / sent["seconds"]
