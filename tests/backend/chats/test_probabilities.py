import math
import zlib

import pytest

from fireside.chats.probabilities import Origin, Probabilities, Token, pack_alternatives
from fireside.chats.reader import ChatReader
from fireside.chats.writer import ChatWriter
from fireside.values.logprobs import Alternative, Logprob
from tests.helpers import save_chat

ORIGIN = Origin("Elder", is_recorded=True)
VERSION_1 = zlib.compress(
    b'{"version":1,"history":7,"origins":[["Elder",true]],"reasoning":[[0,2,"Hm",null,"[]",true]],'
    rb'"answer":[[1,1,"\u00c3\u00a9",-0.5,"[[\"<|end|>\",-2.0,\"sampler\",true,true]]",false]]}'
)


def test_the_first_format_is_read_and_written():
    read = Probabilities(VERSION_1)
    end = Alternative(b"<|end|>", -2.0, "sampler", is_control=True, is_end=True)
    assert (read.history, read.origins) == (7, (ORIGIN,))
    assert read.tokens("reasoning") == [Token(0, 2, b"Hm", None, "[]", is_chosen=True)]
    assert read.tokens("answer") == [Token(1, 2, "é".encode(), -0.5, pack_alternatives([end]))]
    assert read.tokens("answer")[0].others == [end]
    assert zlib.decompress(read.before("answer", 2).packed) == zlib.decompress(VERSION_1)


@pytest.mark.parametrize("packed", [VERSION_1[:-9], zlib.compress(b'{"version":2}'), "text"])
def test_damaged_or_newer_ones_count_as_none(packed):
    assert (Probabilities(packed).origins, Probabilities(packed).tokens("answer")) == ((), [])


def test_tokens_that_share_a_character_are_joined_with_their_alternatives():
    joined = Probabilities.after(0)
    for own, chance, other in ((b"\xc3", 0.8, b"e"), (b"\xa9", 0.5, b"\xa8")):
        top = (Alternative(own, math.log(chance)), Alternative(other, math.log(1 - chance)))
        joined.add(Logprob(own, math.log(chance), top, "answer", range(1)), ORIGIN)
    [token] = joined.tokens("answer")
    assert (token.bytes.decode(), math.exp(token.logprob)) == ("é", pytest.approx(0.4))
    others = [(each.token, round(math.exp(each.logprob), 3)) for each in token.others]
    assert others == [("è", 0.4), ("e", 0.2)]


def test_they_go_with_their_message_and_are_not_saved_for_one_that_is_gone(database):
    record, (_, reply) = save_chat("Chat", "Well?", " é")
    writer, reply.probabilities = ChatWriter(database), Probabilities(VERSION_1)
    writer.set_probabilities(reply)
    assert ChatReader(database).tree(record.id)[1].probabilities.packed == VERSION_1
    writer.remove(record.id, reply)
    writer.set_probabilities(reply)
    assert not database.rows("SELECT * FROM probabilities")
