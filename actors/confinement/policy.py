"""What a confined program may read, write, reach and see in its environment."""

from collections.abc import Callable, Mapping
from pathlib import Path

from attrs import frozen


@frozen
class Needs:
    """What a tool needs in order to work. Each key or name of a path is relative to the home."""

    variables: tuple[str, ...] = ()  # names, in which * stands for anything
    logins: Mapping[str, Path] = frozendict()  # the user's files, copied in and kept in step
    withheld: tuple[str, ...] = ()  # entries of `logins` that are for something else
    files: Mapping[str, str] = frozendict()  # settings, made from the user's
    sealed: tuple[str, ...] = ()  # folders of `files` to which nothing can be added
    places: Mapping[str, str] = frozendict()  # variables to set, each to a path in the home
    secrets: tuple[str, ...] = ()  # those that `files` hold
    read: tuple[Path, ...] = ()
    masked: tuple[Path, ...] = ()  # shown as empty, since it would obey them whatever it is told
    hosts: tuple[str, ...] = ()  # each is a URL, a host or HOST:PORT
    sessions: tuple[str, ...] = ()  # folders that must outlive a turn


@frozen
class Policy:
    """Beyond this, a program has the system, toolchains, registries, and a home of its own."""

    folder: Path  # where it starts
    read: tuple[Path, ...] = ()  # one that lies within `write` stays read-only
    write: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()  # even if a toolchain lies there
    registries: bool = True  # whether it may reach them, if it may write
    variables: Mapping[str, str] = frozendict()  # set whatever their names are
    adjust: Callable[[Mapping[str, str]], dict[str, str]] = dict  # the variables that are passed
    needs: Needs = Needs()
    sessions: Path | None = None  # where those of `needs` are kept
    project: Path | None = None  # the user's own folder, whose environments name interpreters
