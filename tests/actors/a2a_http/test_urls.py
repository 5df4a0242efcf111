from gossip.actors.a2a_http.http import Url


def test_a_bridge_serves_only_under_its_path():
    holds = Url.parse("http://localhost:9999/agent/").holds
    assert all(map(holds, ("/agent", "/agent/rpc?next=/../x", "/agent/tasks/a..b:cancel")))
    climbing = ("..", "%2e%2e/x", "%252e%252e/x", "..;/x", "a%2f..%2f../x", "..\\x", "a\\../../x")
    assert not any(map(holds, ("/admin", "/agents", "//agent", *(f"/agent/{c}" for c in climbing))))
