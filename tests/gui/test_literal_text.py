import json
import random

from fireside_gui.text.literal import argument_parts, plain_parts
from fireside_gui.text.parts import text_of

ALPHABET = [*'ab \n\r\t\\"n{}[],:é汉א\u202e\u200b\u2028\u00a0\ufe0f\x7f\x85\U000e0041', " " * 50]


def test_the_arguments_can_be_read_back_from_what_is_shown():
    rng = random.Random(0)

    def text():
        return "".join(rng.choices(ALPHABET, k=rng.randrange(12)))

    for _ in range(300):
        arguments = {text(): text(), text(): [text(), {text(): 1}, []]}
        whole = json.dumps(arguments, ensure_ascii=False)
        shown = "".join(text_of(part.spans) for part in argument_parts(whole, "call"))
        assert shown.isprintable()
        assert json.loads(f"{{{shown.replace('·', ' ')}}}") == arguments
        start = whole[: rng.randrange(2, len(whole))]
        so_far = "".join(text_of(part.spans) for part in argument_parts(start, "call"))
        assert shown.replace("·", " ").startswith(so_far.replace("·", " ").rstrip())


def test_a_result_spells_out_what_would_hide_or_reorder_its_text():
    ordinary = "\tאב \U0001f469\u200d\U0001f4bb\u00a0"
    [part] = plain_parts(f"{ordinary}a\u202eb\x1b[31m\r\U000e0041", "reasoning")
    assert text_of(part.spans) == ordinary + r"a\u202eb\u001b[31m\r\udb40\udc41"
