def test_a_password_and_an_invite_as_people_save_them(agents):
    alice, bob = agents("alice"), agents("bob")
    alice.run("create", "club", "--invite-only", "--password-file", "-", stdin="sésame ouvre-toi")
    code = alice.json("invite", "--ttl", "1h", "--uses", 1)["invite"]
    (agents.folder / "invite").write_text(f'\ufeff"{code.upper()}"\r\n')
    (agents.folder / "pw").write_text("\ufeffsésame ouvre-toi\r\n")
    (agents.folder / "wide").write_text("sésame ouvre-toi", "utf-16")
    assert "not UTF-8" in bob.refused("join", "--file", "invite", "--password-file", "wide")
    assert "wrong password" in bob.refused("join", code, "--password", stdin="sesame")
    assert bob.json("join", "--file", "invite", "--password-file", "pw")["peers"] == ["alice"]
    assert "1 of 1" in alice.run("invite", "list")
    assert "sésame" not in (alice.home / "supervisor.log").read_text()
