"""What `gossip doctor` says of the network."""

from gossip.cli.diagnostics.checks import Check
from gossip.protocol.control.operations.lookups import ListPaths, TryLookups
lazy from gossip.cli.context import Context


def paths(context: Context) -> list[Check]:
    """How each gossip reaches its peers, or else what its lookups tried. It sends nothing."""
    found = []
    for gossip in context.call(ListPaths())["gossips"]:
        counts, reports = gossip["paths"], gossip["lookups"]
        detail = ", ".join(f"{count} {path}" for path, count in counts.items())
        detail = detail or "no peers yet beyond this supervisor"
        reached = bool(counts.keys() - {"local", "offline"})
        if not reached:
            detail += "".join(f"; {report['lookup']}: {report['tried']}" for report in reports)
        beyond = [report for report in reports if report["lookup"] != "loopback"]
        broken = [report for report in beyond if not report["working"]]
        is_refused = any(report["lookup"] == "udp" for report in broken)
        ok = reached or not broken or (broken != beyond and not is_refused)
        fix = "" if ok else "; ".join(dict.fromkeys(report["advice"] for report in broken))
        found.append(Check(f"paths in {gossip['name']}", ok, detail, fix))
        for mismatch in gossip["incompatible"]:
            problem, _, remedy = mismatch.rpartition("; ")
            found.append(Check(f"versions in {gossip['name']}", False, problem, remedy))
    return found


def checks(context: Context) -> list[Check]:
    """Try mDNS and the DHT, which also shows whether UDP gets out and what kind the NAT is."""
    return [
        Check(r["lookup"], r["working"], r["tried"], "" if r["working"] else r["advice"])
        for r in context.call(TryLookups())["lookups"]
    ]
