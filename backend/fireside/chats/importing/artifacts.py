"""Documents that a model wrote beside the chat: ChatGPT's canvas and Claude's artifacts."""

from typing import NamedTuple

from fireside.chats.importing.markup import fenced, titled


class Artifact(NamedTuple):
    """One version of such a document."""

    title: str
    text: str
    language: str
    """What it is written in. Markdown is shown as part of the reply, and the rest as code."""

    def markdown(self) -> str:
        is_prose = self.language in ("markdown", "md")
        return titled(self.title, self.text if is_prose else fenced(self.text, self.language))


Artifacts = dict[str, Artifact]
"""The documents of one branch by their ids. The one changed last comes last."""
