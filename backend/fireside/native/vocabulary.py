"""A model's tokenizer."""

import ctypes
import re

import llama_cpp

from fireside.values.template import Markup

_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
_MOST_PADDING = 512
_MARKUP_SHAPED = re.compile(r"\s*[<\[◁].*[>\]▷]\s*")
# Gemma's vocabulary has these as user-defined tokens, but they are ordinary text.
_HTML_TAG = re.compile(
    r"</?(table|caption|t(head|body|foot|[rhd])|h[1-6]|blockquote|strong|em|[abisu]|su[bp]|code"
    r"|html|body|img|span|ul|li|div|iframe|footer)>"
)


class Vocabulary:
    """Converts between text and token ids.

    Any thread may use it, for as long as the weights that it came from are loaded.
    """

    def __init__(self, model: llama_cpp.llama_model_p) -> None:
        pointer = llama_cpp.llama_model_get_vocab(model)
        assert pointer
        self.pointer = pointer
        self.size = llama_cpp.llama_vocab_n_tokens(pointer)
        bos = llama_cpp.llama_vocab_bos(pointer)
        self.wanted_bos = bos if bos >= 0 and llama_cpp.llama_vocab_get_add_bos(pointer) else None
        self.newline = llama_cpp.llama_vocab_nl(pointer)
        self.specials = self._find_specials()
        eos = llama_cpp.llama_vocab_eos(pointer)
        infill = (
            llama_cpp.llama_vocab_fim_pre(pointer),
            llama_cpp.llama_vocab_fim_suf(pointer),
            llama_cpp.llama_vocab_fim_mid(pointer),
        )
        self.markup = Markup(
            bos=self.spelling(bos) if bos >= 0 else "",
            eos=self.spelling(eos) if eos >= 0 else "",
            specials=frozenset(self.specials),
            end_tokens=frozenset(text for text, id_ in self.specials.items() if self.is_end(id_)),
            infill=tuple(map(self.spelling, infill)) if min(infill) >= 0 else (),
        )

    def tokenize(self, text: str) -> list[int]:
        """Return the tokens of `text`, control tokens included, adding no BOS."""
        data = text.encode()
        room = len(data) + 8
        while True:
            tokens = (llama_cpp.llama_token * room)()
            count = llama_cpp.llama_tokenize(
                self.pointer, data, len(data), tokens, room, False, True
            )
            if count >= 0:
                return tokens[:count]
            room = -count

    def wrapping(self) -> tuple[list[int], list[int]]:
        """Return the tokens that an embedding model wants before a text, and those after it."""
        last = -1
        if llama_cpp.llama_vocab_type(self.pointer) == llama_cpp.LLAMA_VOCAB_TYPE_WPM:
            last = llama_cpp.llama_vocab_sep(self.pointer)
        elif llama_cpp.llama_vocab_get_add_eos(self.pointer):
            last = llama_cpp.llama_vocab_eos(self.pointer)
        return [] if self.wanted_bos is None else [self.wanted_bos], [] if last < 0 else [last]

    def piece(self, token: int) -> bytes:
        """Return what a token prints, which is nothing for a control token."""
        self.check(token)
        room = 64
        while True:
            buffer = ctypes.create_string_buffer(room)
            length = llama_cpp.llama_token_to_piece(self.pointer, token, buffer, room, 0, False)
            if length >= 0:
                return buffer.raw[:length]
            room = -length

    def spelling(self, token: int) -> str:
        self.check(token)
        return llama_cpp.llama_vocab_get_text(self.pointer, token).decode(errors="replace")

    def is_like(self, other: "Vocabulary") -> bool:
        """Whether ids mean the same text in both. Models of one family pad theirs differently."""
        shared = min(self.size, other.size)
        sample = range(0, shared, max(1, shared // 1000))
        unlike = sum(self.piece(token) != other.piece(token) for token in sample)
        return max(self.size, other.size) - shared <= _MOST_PADDING and unlike <= len(sample) // 100

    def is_end(self, token: int) -> bool:
        return llama_cpp.llama_vocab_is_eog(self.pointer, token)

    def suppressed(self) -> list[int]:
        """Return the tokens that the model's file says must never be generated."""
        count = ctypes.c_int32()
        tokens = llama_cpp.llama_vocab_get_suppress_tokens(self.pointer, ctypes.pointer(count))
        return [tokens[index] for index in range(count.value)] if tokens else []

    def check(self, token: int) -> None:
        if not 0 <= token < self.size:
            raise ValueError(f"token {token} is outside the vocabulary of {self.size}")

    def _find_specials(self) -> dict[str, int]:
        specials = {}
        for token in range(self.size):
            attributes = llama_cpp.llama_vocab_get_attr(self.pointer, token)
            if attributes & _CONTROL:
                specials[self.spelling(token)] = token
            elif attributes & llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED:
                text = self.spelling(token)
                if _MARKUP_SHAPED.fullmatch(text) and not _HTML_TAG.fullmatch(text):
                    specials[text] = token
        return {text: token for text, token in specials.items() if text.strip()}
