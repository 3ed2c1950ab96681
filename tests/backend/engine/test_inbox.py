from fireside import Notice, Piece
from fireside.engine.inbox import Inbox


def test_waiting_pieces_are_merged_for_each_reply_and_keep_their_order():
    inbox = Inbox()
    for key, answer in [
        (1, Piece("Hm", is_reasoning=True)),
        (1, Piece("a")),
        (2, Piece("x")),
        (1, Piece("b")),
        (2, Notice("!")),
        (2, Piece("y")),
    ]:
        inbox.put(key, answer)
    assert [inbox.take() for _ in range(len(inbox))] == [
        (1, Piece("Hm", is_reasoning=True)),
        (1, Piece("ab")),
        (2, Piece("x")),
        (2, Notice("!")),
        (2, Piece("y")),
    ]
