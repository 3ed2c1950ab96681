"""The wait for the first token: a chat reopened from the cache, and a turn that overflows."""

import argparse
import os
import tempfile

from harness import MODELS, machine, prose, spread

import fireside
from fireside import Engine, Message, Model, Overflow, Reply, Sampling
from fireside.files.cache_folder import CacheFolder
from fireside.files.paths import cache_folder

ONE_TOKEN = Sampling(temperature=0, max_tokens=1)
WINDOW = 4096


def chat_of(model: Model, tokens: int) -> list[Message]:
    """Return exchanges that come to about `tokens`, and end in a question."""
    chat = [Message("user", "What happened next?")]
    while len(model.prompt(chat).tokens) < tokens - 40:
        chat += [Message("assistant", prose(8, len(chat))), Message("user", "What happened next?")]
    return chat


def reopening(name: str, rounds: int) -> None:
    def first_reply(chat: list[Message], *, cache: bool) -> Reply:
        with fireside.load(name, engine=Engine(context=WINDOW, cache=cache)) as model:
            return model.reply(chat, sampling=ONE_TOKEN)

    with fireside.load(name, engine=Engine(context=WINDOW)) as model:
        earlier = chat_of(model, 2000)
        reply = model.reply(earlier, sampling=Sampling(temperature=0, max_tokens=20))
    earlier.append(Message("assistant", reply.text))
    restored, read = [], []
    for number in range(rounds):
        chat = [*earlier, Message("user", f"{number + 2} more things: what did the baker do?")]
        restored.append(first_reply(chat, cache=True))
        read.append(first_reply(chat, cache=False))
    compare(f"reopening {read[0].prompt_tokens:,} tokens", {"cache": restored, "no cache": read})


def overflowing(name: str, rounds: int) -> None:
    with fireside.load(name, engine=Engine(context=WINDOW)) as model:
        chat = [*chat_of(model, WINDOW - 100), Message("assistant", "")]
        # Fill the window to the brim, so that the next short question overflows it.
        while len(model.prompt(chat).tokens) < WINDOW - 12:
            chat[-1] = Message("assistant", f"{chat[-1].content}And so on. ")
        model.reply(chat, sampling=ONE_TOKEN)
    asked = [*chat, Message("user", "What did the baker do after that?")]
    replies: dict[str, list[Reply]] = {"shift": [], "recalculate": []}
    full = {path: path.read_bytes() for path in cache_folder().glob("*.state")}
    for _ in range(rounds):
        for mode, results in replies.items():
            # Each round starts from the full window, and finds no result of an earlier one.
            CacheFolder().clear()
            for path, content in full.items():
                path.write_bytes(content)
            with fireside.load(name, engine=Engine(context=WINDOW)) as model:
                model.reply(chat, sampling=ONE_TOKEN)
                results.append(model.reply(asked, sampling=ONE_TOKEN, overflow=Overflow(mode=mode)))
                assert results[-1].dropped_messages
    compare(f"overflowing {WINDOW:,} tokens", replies)


def compare(title: str, ways: dict[str, list[Reply]]) -> None:
    print(f"  {title}")
    for way, replies in ways.items():
        read = replies[-1].prompt_tokens - replies[-1].reused_tokens
        seconds = spread([each.first_token_seconds for each in replies], 2)
        print(f"    {way:12} {seconds} s, {read:,} tokens read")
    pairs = zip(*ways.values(), strict=True)
    ratios = [slow.first_token_seconds / fast.first_token_seconds for fast, slow in pairs]
    print(f"    {spread(ratios, 0)} times sooner", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print(machine())
    for path in [fireside.pull(each) for each in arguments.models]:
        print(path.stem)
        for measure in (reopening, overflowing):
            with tempfile.TemporaryDirectory() as os.environ["FIRESIDE_HOME"]:
                measure(str(path), arguments.rounds)
