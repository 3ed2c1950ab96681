"""What to search for, when a message such as "and the second one?" leans on earlier ones.

Having the model rewrite the question would cost a reply's time, and could not follow the typing.
"""

import re
from collections.abc import Sequence

from fireside.documents.terms import both_ends
from fireside.values.messages import Message

_LONGEST_QUESTION, _LONGEST_QUOTE = 2000, 600
_MOST_EARLIER_QUESTIONS = 3
_WORDS_OF_A_FRAGMENT, _WORDS_OF_A_FOLLOW_UP = 4, 14
# Chinese and Japanese have no spaces, and about two characters to a word.
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")
_REFERS_BACK = re.compile(
    r"^\W*(and|but|so|also|then|(what|how) about)\b|[那它他她这這呢]|そ[れのこ]|これ|では|じゃあ"
    r"|\b(its?|that|this|these|those|they|them|their|he|she|him|his|her|there|ones?|more|else"
    r"|same|others?|former|latter)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"(\W*(thanks?( you| a lot)?|thx|ok(ay)?|great|good|cool|perfect|got it|hi|hello|bye|danke"
    r"|merci|gracias|谢谢|好的|ありがとう(ございます)?))+\W*",
    re.IGNORECASE,
)
_ORDINALS = [
    re.compile(
        rf"\b({word}|{digit}(st|nd|rd|th))\b|第[{sign}{digit}]|[{sign}{digit}][つ番]目", re.I
    )
    for word, digit, sign in zip(
        ("first", "second", "third", "fourth", "fifth"), "12345", "一二三四五", strict=True
    )
]
_LIST_ITEM = re.compile(r"^(?:\d+[.)、]|[-*•] )\s*(.+)", re.MULTILINE)


def queries_for(question: str, history: Sequence[Message]) -> list[str]:
    """Return the searches that may find a question's passages, the likeliest first."""
    question = both_ends(question, _LONGEST_QUESTION)
    earlier = _topic(history) if _is_follow_up(question) else ""
    if not earlier:
        return [question]
    reply = history[-1].content if history[-1].role == "assistant" else ""
    item = _item_meant(question, reply)
    in_context = [f"{earlier}\n{question}", f"{question}\n{reply[:_LONGEST_QUOTE]}"]
    return [item, *in_context] if item else [in_context[0], question, in_context[1]]


def _is_follow_up(question: str) -> bool:
    """In any language, a few words are seldom a whole question."""
    words = len(_WORD.findall(question))
    if words > _WORDS_OF_A_FOLLOW_UP or _COURTESY.fullmatch(question):
        return False
    cues = (_REFERS_BACK, *_ORDINALS)
    return words <= _WORDS_OF_A_FRAGMENT or any(cue.search(question) for cue in cues)


def _topic(history: Sequence[Message]) -> str:
    """Return the last questions, back to one that stands by itself."""
    asked: list[str] = []
    for message in reversed(history):
        if message.role == "user" and message.content.strip():
            asked.insert(0, message.content[:_LONGEST_QUOTE])
            is_whole = not (_is_follow_up(asked[0]) or _COURTESY.fullmatch(asked[0]))
            if is_whole or len(asked) == _MOST_EARLIER_QUESTIONS:
                break
    return "\n".join(asked)


def _item_meant(question: str, reply: str) -> str:
    """Return the item of the reply's list that the question names by its place, if it does."""
    listed = zip(_ORDINALS, _LIST_ITEM.findall(reply), strict=False)
    return next((item[:_LONGEST_QUOTE] for place, item in listed if place.search(question)), "")
