"""Chat with language models that run on your own computer.

What this module exports is stable. Everything in the packages below it is private.
"""

from fireside.api import Model, load, pull, read_image
from fireside.values.cancel import Cancel
from fireside.values.engine import Engine
from fireside.values.errors import CancelledError, FiresideError
from fireside.values.events import CallPiece, ContextUse, Notice, Piece, Progress, Prompt, Reply
from fireside.values.format import Constraint, Format
from fireside.values.logprobs import Logprob
from fireside.values.messages import Message
from fireside.values.overflow import Overflow
from fireside.values.parts import Document, Image, Text
from fireside.values.sampling import Sampling
from fireside.values.template import Template
from fireside.values.tools import Tool, ToolCall
from fireside.values.version import VERSION as __version__  # noqa: N811

__all__ = [
    "CallPiece",
    "Cancel",
    "CancelledError",
    "Constraint",
    "ContextUse",
    "Document",
    "Engine",
    "FiresideError",
    "Format",
    "Image",
    "Logprob",
    "Message",
    "Model",
    "Notice",
    "Overflow",
    "Piece",
    "Progress",
    "Prompt",
    "Reply",
    "Sampling",
    "Template",
    "Text",
    "Tool",
    "ToolCall",
    "__version__",
    "load",
    "pull",
    "read_image",
]
