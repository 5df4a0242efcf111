"""What a confined program writes in its copy of a login reaches the user's only as a refresh."""

import base64
import json
import os
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from gossip.actors.confinement.logins import Login

DAY = 86400


def jwt(account, left):
    claims = json.dumps({"iss": "provider", "sub": account, "exp": int(time.time() + left)})
    return f"head.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.signature"


def claude(token, left):
    return {"claudeAiOauth": {"accessToken": token, "expiresAt": int(1000 * (time.time() + left))}}


def pi(token, left):
    return {"anthropic": {"access": token, "expires": int(1000 * (time.time() + left))}}


def gemini(account, left):
    return {"id_token": jwt(account, left), "expiry_date": 1000 * (time.time() + left)}


def codex(account, left, age=0):
    last = datetime.fromtimestamp(time.time() - age, UTC).isoformat().replace("+00:00", "123Z")
    return {"tokens": {"access_token": jwt(account, left)}, "last_refresh": last}


def after_a_turn(folder, before, *written):
    (original := folder / "auth.json").write_text(json.dumps(before))
    with closing(Login(original, folder / "inside/auth.json", ())) as login:
        for each in written:
            (folder / "inside/auth.json").write_text(json.dumps(each))
            login.sync()
    return json.loads(original.read_text())


@pytest.mark.parametrize("shape", [claude, pi, gemini, codex])
@pytest.mark.parametrize("left", [-DAY, 300])
def test_a_login_that_runs_out_is_refreshed(tmp_path, shape, left):
    fresh = shape("me", DAY)
    assert after_a_turn(tmp_path, shape("me", left), fresh) == fresh
    assert sorted(os.listdir(tmp_path)) == ["auth.json", "inside"]


def test_an_old_login_is_refreshed_before_it_runs_out(tmp_path):
    fresh = codex("me", 10 * DAY)
    assert after_a_turn(tmp_path, codex("me", 2 * DAY, age=8 * DAY), fresh) == fresh


@pytest.mark.parametrize(
    ("shape", "left"), [(claude, DAY), (pi, DAY), (codex, DAY), (codex, 0), (gemini, 0)]
)
def test_a_login_is_not_replaced_early_or_by_another_accounts(tmp_path, shape, left):
    mine, theirs, aside = shape("me", left), shape("them", DAY), tmp_path / "auth.json.from-worker"
    expired = [shape("me", -DAY)] * bool(left)
    assert after_a_turn(tmp_path, mine, *expired, theirs) == mine
    assert json.loads(aside.read_text()) == theirs and aside.stat().st_mode & 0o777 == 0o600
    os.utime(aside, (0, 0))
    assert after_a_turn(tmp_path, mine) == mine and not aside.exists()
