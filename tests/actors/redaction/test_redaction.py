import subprocess
import sys

import pytest

from gossip.actors.redaction import redact
from tests.support import leaks, leaks_held_out, leaks_tuning


@pytest.mark.parametrize(
    ("cases", "most_missed", "most_changed"), [(leaks_tuning, 0, 1), (leaks_held_out, 4, 0)]
)
def test_recall_and_false_positives_are_no_worse_than_documented(cases, most_missed, most_changed):
    missed, changed = leaks.score(cases.SECRETS, cases.HARMLESS, lambda text: redact(text).text)
    assert len(missed) <= most_missed, missed
    assert len(changed) <= most_changed, changed


def test_with_no_redaction_every_secret_counts_as_missed():
    secrets = leaks_tuning.SECRETS + leaks_held_out.SECRETS
    assert len(leaks.score(secrets, [], str)[0]) == len(secrets)


def test_what_was_redacted_passes_the_leak_check():
    for template, secret in leaks_tuning.SECRETS:
        assert not redact(redact(template.replace(leaks.HOLE, secret)).text).found, template


def test_only_the_secret_goes():
    secret, address = leaks.noise(9), leaks.email("a", "b.example")
    clean = redact(f'mkdir -p x; {{"password": "{secret}", "to": "{address}", "n": 3}}')
    assert clean.text == (
        'mkdir -p x; {"password": "[redacted-password]", "to": "[redacted-email]", "n": 3}'
    )
    assert clean.found == {"password": 1, "email": 1}


def test_neither_a_supervisor_nor_a_command_loads_the_detectors_to_start():
    script = (
        "import sys; from gossip.cli import command; from gossip.cli.host import supervisor; "
        "command.everything(); print({'phonenumbers'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "set()\n"
