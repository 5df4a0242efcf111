"""What a worker did lands as the user's own `git add` would have it, or is explained."""

import pytest

from gossip.actors.workspaces import export
from gossip.actors.workspaces.change import Unfit
from gossip.actors.workspaces.patch import Patch
from tests.support.repositories import Run, repository, sh

pytestmark = pytest.mark.system
CRYPT = "git-crypt init; echo 'secret/** filter=git-crypt diff=git-crypt' > .gitattributes"
CRYPT += "; mkdir secret; echo CLEAR-OLD > secret/old"
LFS = "git lfs install --skip-repo; git lfs track '*.png'; echo old picture > old.png"
SUBMODULE = "git -c protocol.file.allow=always submodule -q add ../lib lib"


def test_every_kind_of_file_lands(checkout, remote):
    run = Run(
        repository(checkout, "mkdir dir; echo 1 > dir/f; echo 2 > file; echo 3 > run"), remote
    )
    change = run.work(r"""
        rm -r dir file a.txt; echo now a file > dir; mkdir file; echo inside > file/f; chmod +x run
        printf '\0\377' > "$(printf 'odd "\377\n*name')"; ln -s run link; : > empty; echo x > :colon
        git add dir; git commit -qm mine
        mkdir -p web/deep; cd web; git init -q; echo app > index.js; git add .; git commit -qm web
        cd deep; git init -q; echo deep > d.js
    """)
    run.land(change)
    assert change.files == {
        **dict.fromkeys(["a.txt", "dir/f", "file"], "D"),
        **dict.fromkeys(["dir", "file/f", 'odd "\udcff\n*name', "link", "empty", ":colon"], "A"),
        **dict.fromkeys(["web/index.js", "web/deep/d.js"], "A"),
        "run": "M",
    }
    assert not change.notes and run.check("cat web/deep/d.js; git status -s") == "deep\n"
    assert not run.work("test ! -e web/.git", "b").files


def test_ignored_files_are_left_out_and_named(checkout, remote, own_home):
    (own_home / ".config/git").mkdir(parents=True)
    (own_home / ".config/git/ignore").write_text("*.mine\n")
    run = Run(
        repository(checkout, "echo lib/ > .gitignore", "echo .env >> .git/info/exclude"), remote
    )
    change = run.work("""
        echo '!src/lib/' >> .gitignore; mkdir -p lib src/lib; touch lib/x src/lib/y .env z.mine
    """)
    assert change.files.keys() == {".gitignore", "src/lib/y"}
    assert all(name in "".join(change.notes) for name in (".env", "lib", "z.mine"))


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf node_modules; ln -s /tmp node_modules",
        "ln -s /tmp later",
        ": > .gitignore; echo theirs > .env",
        ": > .gitignore; mkdir .env; echo theirs > .env/x",
        "rm -r src; ln -s /tmp src",
        "echo file > data",
    ],
)
def test_merging_cannot_harm_an_ignored_file(checkout, remote, script):
    tracked = r"printf 'node_modules/\nlater/\ndata/\n.env\n' > .gitignore; mkdir src; : > src/s"
    mine = "node_modules/m data/d src/.env .env"
    repository(checkout, tracked, f"mkdir node_modules data; echo mine | tee {mine}")
    run = Run(checkout, remote)
    run.land(run.work(f"{script}; echo two > b.txt"))
    sh(checkout, f"mkdir later; echo mine > later/l; git merge -q {run.tip}")
    assert sh(checkout, f"cat {mine} later/l b.txt") == "mine\n" * 5 + "two\n"


def test_a_link_into_the_checkout_or_the_workspace_is_left_out(checkout):
    run = Run(repository(checkout))
    change = run.work(f'ln -s "$PWD/a.txt" here; ln -s "{checkout.parent}"/my\\ project there')
    assert not change.files and "here, there" in change.notes[0]


def test_git_crypt_files_are_clear_here_and_nowhere_else(checkout, remote):
    run = Run(repository(checkout, CRYPT), remote)
    run.land(run.work("git status -s; cat secret/old || mkdir secret; echo CLEAR-NEW > secret/new"))
    assert run.said == ("" if remote else "CLEAR-OLD\n")
    assert run.stored("secret/new").startswith("\0GITCRYPT")
    assert run.check("git checkout -q HEAD -- .; cat secret/*") == "CLEAR-NEW\nCLEAR-OLD\n"
    run.work("git cat-file --batch-all-objects --batch; ls -R", "b")
    assert "CLEAR" not in run.said
    if remote:
        with pytest.raises(Unfit, match="withheld"):
            run.work("mkdir secret; echo blind > secret/old", "c")
    else:
        assert "unfiltered" in run.work(": > .gitattributes; echo x >> secret/old", "c").objection
        assert "secret/old" in run.work(": > .gitattributes", "d").objection


def test_lfs_files_have_their_contents(checkout, remote):
    run = Run(repository(checkout, LFS), remote)
    run.land(run.work("git status -s; cat old.png; seq 2000 >> old.png; echo new > new.png"))
    assert run.said == "old picture\n" and run.stored("new.png").startswith("version https")
    assert run.check("rm old.png; git checkout -q .; tail -qn1 old.png new.png") == "2000\nnew\n"
    assert sh(checkout, f"git merge -q {run.tip}; tail -qn1 old.png new.png") == "2000\nnew\n"


def test_line_endings_follow_the_users_settings(checkout, remote):
    run = Run(repository(checkout, "git config core.autocrlf true"), remote)
    run.land(run.work(r"printf 'two\r\n' > b.txt"))
    assert run.stored("b.txt") == "two\n" and run.check("cat a.txt") == "one\r\n"


def test_a_submodule_is_filled_and_edits_in_it_are_kept_and_refused(checkout, remote):
    repository(checkout.with_name("lib"))
    run = Run(repository(checkout, SUBMODULE), remote)
    change = run.work("cat lib/a.txt; echo edited > lib/a.txt; echo two > b.txt")
    assert run.said == "one\n" and "lib/a.txt" in change.objection and b"+edited" in run.patch.diff
    run.land(change := run.work("cd lib; git checkout -q ."))
    assert run.check("cat lib/a.txt b.txt; git status -s") == "one\ntwo\n"
    [note] = change.notes
    run.owner.forget("a")
    sh(checkout, f"git merge -q {run.tip}; {note.partition(': ')[2]}")
    assert sh(checkout, "cat lib/a.txt; cat b.txt") == "edited\ntwo\n"


def test_a_submodules_links_into_the_checkout_lead_to_the_workspace(checkout):
    links = f"ln -s '{checkout}/a.txt' up; ln -s '{checkout}/lib/a.txt' own"
    repository(checkout.with_name("lib"), links)
    run = Run(repository(checkout, SUBMODULE, "echo mine > lib/a.txt"))
    for word in ("two", "three"):
        run.land(run.work(f"echo {word} > lib/up", word))
        assert run.check("cat lib/up lib/own") == f"{word}\none\n"
    assert sh(checkout, "cat a.txt") == "one\n"


def test_nothing_that_a_worker_wrote_is_run_or_obeyed(checkout, tmp_path):
    script = "echo cat > clean.sh; git config filter.f.clean 'sh clean.sh'"
    run = Run(repository(checkout, f"{script}; echo '*.txt filter=f' > .gitattributes"))
    trap = f"touch {tmp_path}/ran"
    change = run.work(f"""
        echo '{trap}; cat' > clean.sh; echo two > b.txt; echo b.txt > .git/info/exclude
        git init -q in; echo x > in/x
        for at in . in; do git -C $at config core.fsmonitor '{trap}'; done
        git config filter.f.clean '{trap}'
    """)
    assert change.files.keys() == {"b.txt", "clean.sh", "in/x"} and not (tmp_path / "ran").exists()


def test_a_worker_sees_only_the_history_that_it_may(checkout, remote):
    history = """
        git tag -am v1 v1; git commit -q --allow-empty -m CANARY-LOG
        git checkout -qb side; echo CANARY-BRANCH > s; git add s; git commit -qm s; git tag v2
    """
    repository(checkout, after=history)
    Run(checkout, remote, "earlier").work("true")
    sh(checkout, "git checkout -q main; echo CANARY-STASH > a.txt; git stash -q")
    run = Run(checkout, remote)
    run.work("git cat-file --batch-all-objects --batch; git tag; git describe --always")
    assert "CANARY-BRANCH" not in run.said and "CANARY-STASH" not in run.said
    assert ("CANARY-LOG" in run.said) == ("\nv1\nv1-1-g" in run.said) == (not remote)


@pytest.mark.parametrize(
    "clone",
    [
        "git clone -q --depth 1 file://$PWD/origin clone",
        "git clone -q --filter=blob:none --sparse file://$PWD/origin clone",
        "git clone -q --shared origin clone; git -C clone config core.splitIndex true",
        "git clone -q --separate-git-dir apart origin clone",
        "git clone -q --bare origin b; git --git-dir b worktree add -q --detach clone",
        "git init -q --object-format=sha256 clone; git -C origin fast-export main | (cd clone;"
        " git fast-import --quiet; git checkout -q main)",
    ],
)
def test_any_kind_of_clone_works(tmp_path, remote, clone):
    more = "echo 2 > d/f; git commit -qam second; git config uploadpack.allowFilter true"
    repository(tmp_path / "origin", "mkdir d; echo 1 > d/f", more)
    sh(tmp_path, clone)
    run = Run(tmp_path / "clone", remote)
    run.owner.lease(run.tip).release()  # as the trial of its checks does
    run.land(run.work("git log -1; git status -s; echo 3 >> d/f"))
    assert run.check("cat d/f; git status -s; git log --format=%s -2") == "2\n3\nlanded\nsecond\n"
    assert not sh(run.checkout, "git status -s; git fsck --no-dangling")


def test_a_patch_made_by_hand_lands_and_a_damaged_one_is_explained(checkout):
    run = Run(repository(checkout))
    made = sh(checkout, "echo two >> a.txt; git diff --binary; git checkout -q .").encode()
    assert run.owner.take(Patch.read(made), run.tip, "a").files == {"a.txt": "M"}
    for bad in (b"words", made.replace(b"a.txt", b"../a"), made.replace(b"a.txt", b".git/config")):
        with pytest.raises(Unfit, match="does not apply"):
            run.owner.take(Patch.read(bad), run.tip, "a")


def test_bytes_sent_follow_the_changes(checkout):
    run = Run(repository(checkout), remote=True)
    for number in range(18):
        run.land(run.work(f"head -c 20000 /dev/urandom > {number}", str(number)))
    for number in range(18, 21):
        run.check("git fsck --no-dangling")
        run.land(run.work(f"echo > {number}", str(number)))
    assert run.check("git fsck --no-dangling; git log --oneline --stat | grep -c landed") == "21\n"
    assert sum(map(len, run.blobs.values())) < 2 * 18 * 20_000
    assert export.milestones(18) == [0, 16, 17, 18]
    assert max(len(export.milestones(count)) for count in range(20_001)) <= 50
