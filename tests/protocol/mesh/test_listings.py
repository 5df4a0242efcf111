from attrs import evolve

from gossip.protocol.keys.identity import Identity
from gossip.protocol.mesh.listings import LIFETIME, MAX_LISTINGS, Board, Listing, Notice

LISTING = Listing("gossip", "team", "ticket", 2)


def notice(signer=0, time=0.0, listing=LISTING, directory=b"here"):
    return Notice.sign(Identity("x", signer.to_bytes(32)), directory, listing, time)


def test_a_listing_lapses_unless_refreshed_even_when_passed_on():
    board, other = Board(b"here"), Board(b"here")
    assert board.handle_notice(notice(), "a", 0, 0)
    assert board.handle_notice(notice(time=20), "a", 20, 20)
    assert not board.handle_notice(notice(), "a", 50, 50)
    assert other.handle_notice(board.notices(50)[0], "b", 50, 50)
    for holder in (board, other):
        assert holder.listings(LIFETIME + 19) == [LISTING]
        assert holder.listings(LIFETIME + 21) == []


def test_only_its_advertiser_can_change_or_withdraw_it():
    board = Board(b"here")
    board.handle_notice(notice(), "a", 0, 0)
    assert not board.handle_notice(evolve(notice(1, 5, None), key=notice().key), "b", 5, 5)
    assert board.listings(5) == [LISTING]
    assert board.handle_notice(notice(0, 5, None), "a", 5, 5)
    assert board.listings(5) == []


def test_what_is_old_oversized_or_for_elsewhere_is_refused():
    for wrong in (
        notice(time=-7200),
        notice(directory=b"there"),
        notice(listing=evolve(LISTING, ticket="x" * 6000)),
        evolve(notice(), left=1e9),
        evolve(notice(), left=float("nan")),
    ):
        assert not Board(b"here").handle_notice(wrong, "a", 0, 0)


def test_a_flood_fills_the_board_but_shuts_nobody_out():
    board = Board(b"here")
    flood = evolve(LISTING, name="spam")
    for signer in range(1, MAX_LISTINGS + 20):
        board.handle_notice(notice(signer, listing=flood), "flooder", 0, 0)
    assert board.handle_notice(notice(), "honest", 0, 0)
    assert len(board.listings(0)) == MAX_LISTINGS and LISTING in board.listings(0)
