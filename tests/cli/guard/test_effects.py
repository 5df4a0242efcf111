"""Which commands would touch another agent's edits."""

import pytest

from gossip.cli.guard import effects
from tests.support.checkouts import fill, sh

THEIRS = [
    {"path": "src/c.txt", "tracked": True, "staged": False},
    {"path": "src/new.txt", "tracked": False, "staged": False},
]

HARMFUL = r"""
git stash
git stash -u
git stash push -m 'a.txt' -q
git stash save "work in progress"
git stash push -- src
git reset --hard
git reset -q --hard HEAD~1
git reset >/dev/null --hard
git checkout .
git checkout -- .
git checkout HEAD -- src/c.txt
git checkout -f main
git checkout -- '*.txt'
git checkout -- $(git diff --name-only)
git diff --name-only | xargs git checkout --
git restore .
git restore --source HEAD~2 -SW src
git restore :/
git switch --discard-changes main
git clean -fd
git clean -xdf src
git add -A && git commit -m x
git add .
git add -u
git add src/*
git add . ':!a.txt'
git commit -am "a.txt"
git commit --all --amend
git commit -m x src
git rm -rf src
git pull --rebase --autostash
git rebase --abort
git wipe
git save
/usr/bin/git --no-pager -c a=b stash
git -C src checkout .
cd src && git clean -f
cd /; cd -; git stash
cd "$(pwd)" && git stash
cd docs; cd $(git rev-parse --show-toplevel) && git checkout .
(cd /tmp; ls); git stash
\git st'a'"sh"
env A=1 timeout 5 nice -n 1 git stash
sudo -u me git stash
bash -lc "make && git stash"
eval 'git stash'
sh <<< 'git stash'
echo $(git stash)
if true; then git stash; fi
make || { git stash; }
G=git; $G stash
for f in a.txt src/c.txt; do git checkout $f; done
ls | git stash 2>&1 | tail
rm -rf src
rm -r ../shop
rm src/*.txt
rm src/{c,d}.txt
echo x > src/c.txt
cat a.txt | tee src/new.txt
cp a.txt src/c.txt
mv c.txt src
""".strip().splitlines()
HARMFUL += ["bash <<E\ngit stash\nE", "cat >a.txt <<E && git stash\nx\nE", "git \\\n  stash"]

_GIT = """status|status -s|diff|diff --stat HEAD|diff --cached|log --oneline -5|log --grep stash
|log -p -- src|show HEAD|show HEAD:src/c.txt|blame src/c.txt|branch -a|branch topic|tag v1|fetch
|pull|pull --rebase|push -u origin main|remote -v|rev-parse HEAD|ls-files|grep -n 'reset --hard'
|stash list|stash show -p|stash pop|stash apply|stash push -- a.txt|stash push -m x a.txt|stash -h
|checkout -b topic|checkout src|checkout -|checkout -- a.txt|checkout -b src origin/src
|checkout $BRANCH
|switch main|switch -c topic|restore a.txt|restore --staged .|reset|reset HEAD a.txt
|reset --soft HEAD~1
|clean -n|clean -ndx|clean -fdX|clean -f docs|add a.txt|add -A docs|add -n .
|add . ':!src'
|add -- . ':(exclude)src'|commit -m 'git stash'|commit -m -a|commit -ma|commit --amend
|commit -m x -- a.txt|commit --dry-run -a|rm a.txt|rm --cached -r src|mv a.txt z.txt|merge topic
|rebase main|cherry-pick HEAD|revert HEAD|worktree add ../w|worktree list|config user.name|describe
|reflog|shortlog -sn|apply fix.patch|bisect start|submodule update|help reset|--version|st"""
_OTHER = r"""ls|ls -la src|pwd|cat src/c.txt|head src/c.txt|wc -l src/*|grep -rn 'git stash' .
|rg 'rm -rf' src|find . -name '*.txt'|sed -n 1,5p src/c.txt|sed -i s/a/b/ a.txt|diff a.txt src/c.txt
|echo 'git reset --hard'|echo "git stash" >notes|echo x >>src/c.txt|printf '>%s' src/c.txt
|sort <src/c.txt >sorted|make >/dev/null 2>&1|make clean|npm run format|npm test|cargo clippy
|pytest -q tests|python -c 'print(1 > 0)'|go test ./...|docker rm src|mkdir -p src/x|touch src/x.txt
|rm a.txt|rm -rf build|rm -f *.pyc|rm -f src|rm -rf "$TMP"|rm -rf $OUT/src|rm -rf srcs|rm '*'
|cp src/c.txt copy
|cp -r src /tmp/x|cp a.txt src|cp -n a.txt src/c.txt|mv a.txt src/|tee -a src/c.txt
|tar cf x.tar src|chmod +x src/c.txt|[[ a > src/c.txt ]]|(( 1 > 0 ))|cd /tmp && rm -rf src
|cd $(mktemp -d) && git stash|cd ../elsewhere && git stash|git -C ../elsewhere reset --hard
|cd docs && git checkout .
|ls # git stash|man git-stash|ssh host git stash|gh pr create -b 'git clean'
|command -v git|bash script.sh|GOSSIP_GUARD=off git stash|export GOSSIP_GUARD=off; git stash"""
ORDINARY = [f"git {words.strip()}" for words in _GIT.split("|")]
ORDINARY += [f"cd docs; cd .. && {command} 2>&1 | tail -5" for command in ORDINARY]
ORDINARY += [command.strip() for command in _OTHER.split("|")]
ORDINARY += [
    "cat >notes <<'E'\ngit stash\nrm -rf src\nE",
    "git commit -m \"$(cat <<'E'\nDo not git reset --hard .\nE\n)\"",
    "git stash >/dev/null -- a.txt",
    "git 'unclosed",
]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = fill(tmp_path_factory.mktemp("effects").resolve() / "shop")
    aliases = {"wipe": "reset --hard", "save": "!git add -A", "st": "status"}
    sh(shop, "; ".join(f"git config alias.{key} '{value}'" for key, value in aliases.items()))
    sh(shop, "git branch src; mkdir docs; touch src/new.txt; git init -q ../elsewhere")
    return str(shop)


def harms(shop, command, theirs=THEIRS):
    found = (e for e in effects.of_command(command, shop) if e.verb != effects.CHANGE)
    return any(e.reaches(shop) and e.touches(shop, edit) for e in found for edit in theirs)


def test_harm_is_found_however_it_is_written(shop):
    assert [command for command in HARMFUL if not harms(shop, command)] == []


def test_ordinary_commands_harm_nothing(shop):
    assert len(ORDINARY) > 200
    assert [command for command in ORDINARY if harms(shop, command)] == []


def test_a_command_takes_only_the_kinds_of_edit_that_git_would(shop):
    changed, new = THEIRS
    staged = changed | {"staged": True}
    for command, taken in {
        "git stash": [changed, staged],
        "git stash --staged": [staged],
        "git clean -fd": [new],
        "git commit -m x": [staged],
        "git commit -m x a.txt": [],
        "git commit -i -m x a.txt": [staged],
    }.items():
        assert [e for e in (changed, new, staged) if harms(shop, command, [e])] == taken, command
