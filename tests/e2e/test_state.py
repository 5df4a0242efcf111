def test_state_takes_a_saved_file_and_shows_a_long_document_in_parts(agents):
    [alice] = agents.gossip("alice")
    patch = '\ufeff{"caf\u00e9": {"a/b": [1, "\\u001b"]},\r\n "long": "%s"}\r\n' % ("x" * 20_000)
    merged = alice.json("state", "merge", "-", stdin=patch)["document"]
    assert merged == {"caf\u00e9": {"a/b": [1, "\x1b"]}, "long": "x" * 20_000}
    assert alice.run("state", "get").startswith('| ["caf\u00e9", "long"]\n19.')
    assert alice.run("state", "get", "caf\u00e9/a~1b/1") == '| "\\u001b"\n'
    assert "not valid JSON" in alice.refused("state", "merge", "{a: 1}")
    assert "JSON object" in alice.refused("state", "merge", "[]")
    assert "not finite" in alice.refused("state", "merge", '{"long": null, "n": NaN}')
    assert alice.json("state", "get")["document"] == merged
    reply = 'Merge this:\n```json\n{"a": "2", // as text\n}\n```\n'
    assert alice.json("state", "merge", "-", stdin=reply)["document"] == merged | {"a": "2"}
