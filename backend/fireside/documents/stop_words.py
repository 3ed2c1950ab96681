"""Words that say nothing of a question's subject: those of grammar, of asking, and of courtesy."""

import re
from collections.abc import Sequence

from fireside.chats.words import folded

_ENGLISH = """
    a an the this that these those some any each every all both either neither other another such
    i me my mine myself we us our ours you your yours he him his she her hers it its itself they
    them their theirs one ones someone something anyone anything everyone everything
    what which who whom whose when where why how much many
    am is are was were be been being do does did doing done have has had having
    can cannot could may might must shall should will would
    s t d m ll re ve don doesn didn isn aren wasn weren haven hasn couldn shouldn wouldn
    and or but nor if then than so as because while whether though although
    of to in on at by for with from into onto about over under up down out off through between
    during there here not no yes also too very just only even still really again ever else now
    more most please thanks thank hello hi hey bye goodbye ok okay sorry great cool nice
    tell say says said explain describe mention mentions mentioned according know want get got let
    before after without never always like need needs give find make makes mean means supposed
    good fine perfect morning evening today sense
"""
_OTHER_LANGUAGES = (
    """der die das den dem des ein eine einen einem einer und oder aber nicht ist sind war hat haben
    wird werden kann muss ich du er sie es wir mein meine mir was wer wie wo wann warum welche
    welcher viel in im an am auf aus bei für mit nach von vom zu zum zur über danke bitte hallo""",
    """le la les l un une des du de d et ou mais ne pas est sont a ont je j tu il elle nous vous on
    mon ma mes ce c cette que qu qui quoi quel quelle quels comment combien quand pourquoi au aux
    en dans sur pour par avec merci beaucoup bonjour""",
    """el la los las un una y o pero no es son está hay yo mi tu su se lo que cuál quién cómo cuánto
    cuándo dónde de del a al en con por para sobre gracias muchas hola""",
    """il lo la i gli le l un una e o ma non sono ha io mio mia si che chi cosa come quale qual
    quanto quando dove perché di del della a al da in nel con su per grazie ciao""",
    """o a os as um uma e ou mas não são está tem eu meu minha se que qual quem como quanto quando
    onde de do da dos das em no na com por para sobre obrigado obrigada olá""",
    """de het een en of maar niet is zijn heeft ik je mijn dit dat wat wie hoe hoeveel waar wanneer
    waarom welke van in op aan met voor over te bedankt dank hallo""",
    """и или но а не это я ты вы он она мы мой мне что кто как какой какая какие сколько где когда
    почему ли в на с к о об по из за для от у спасибо пожалуйста привет""",  # noqa: RUF001
)
_LISTS = [frozenset(folded(words).split()) for words in (_ENGLISH, *_OTHER_LANGUAGES)]

PHRASES = re.compile(
    "为什么|為什麼|什么|什麼|怎么样|怎么|怎麼|如何|多少|多久|哪里|哪些|时候|時候|可以|请问|請問|告诉|告訴"
    "|今天|谢谢|謝謝|你好|您好|好的|再见|ありがとう|ございま[すし]た?|こんにちは|こんばんは|おはよう|ください"
    "|について|教えて|でしょう|です|ます|ません|いくら|いつ|どこ|なぜ|どう|はい|いいえ"
    "|감사합니다|안녕하세요|무엇|얼마|어떻게|인가요|입니까|나요"
)
"""Those of Chinese, Japanese and Korean that have several characters."""
CHARACTERS = frozenset(
    "的了是在和与與或吗嗎呢吧啊我你您他她它们們这這那哪个個有不也都就请請谁誰几幾何私은는이가을를의에"
)
"""Those of one character. Each may also be a part of a longer word."""


def without_stop_words(words: Sequence[str]) -> list[str]:
    """Leave out those of the likeliest language only, since "die" and "war" are English too."""
    stop_words = max(_LISTS, key=lambda each: sum(word in each for word in words))
    return [word for word in words if word not in stop_words]
