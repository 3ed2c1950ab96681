"""SmolVLM-256M, beside llama.cpp's own program. Each picture costs many seconds."""

import os
import re
import subprocess
from pathlib import Path

import PIL.ImageDraw
import pytest

from fireside import Message
from fireside.native import cpu
from fireside.values.parts import Image
from tests.helpers import greedy
from tests.pictures import drawing, saved
from tests.seeing import showing
from tests.tiny_vision import projector_of

QUESTION = "What shape and colour is this?"
THREADS = min(cpu.usable_cores(), 4)


def picture_of(shape, colour):
    picture = drawing("white", (512, 512))
    getattr(PIL.ImageDraw.Draw(picture), shape)((106, 106, 406, 406), colour)
    return Image(f"{shape}.png", saved(picture), *picture.size)


@pytest.fixture
def mtmd_cli():
    if not (server := os.environ.get("FIRESIDE_TEST_LLAMA_SERVER")):
        pytest.skip("FIRESIDE_TEST_LLAMA_SERVER does not name a llama-server; .ci/run installs one")
    return Path(server).with_stem("llama-mtmd-cli")


def test_it_says_what_a_picture_shows(load, real_seeing_model):
    model, asked = load(real_seeing_model, threads=THREADS), [picture_of("rectangle", "blue")]
    messages = [showing(*asked, text="What colour is the square?")]
    reply = model.reply(messages, sampling=greedy())
    assert "blue" in reply.text.lower()
    messages += [Message("assistant", reply.text), Message("user", "And the background?")]
    later = model.reply(messages, sampling=greedy())
    assert "white" in later.text.lower()
    assert later.reused_tokens >= reply.prompt_tokens


def test_the_prompt_and_the_reply_are_llama_mtmd_clis(
    load, real_seeing_model, mtmd_cli, reference_for, tmp_path
):
    image = picture_of("ellipse", "red")
    (file := tmp_path / image.name).write_bytes(image.data)
    command = [mtmd_cli, "-m", real_seeing_model, "--mmproj", projector_of(real_seeing_model)]
    command += ["--image", file, "-p", QUESTION, "-n", "24", "--temp", "0", "-t", str(THREADS)]
    command += ["-c", "1024", "--jinja", "--no-warmup", "--verbose"]
    theirs = subprocess.run(command, capture_output=True, text=True, errors="replace", check=True)
    [(before, after)] = re.findall(
        r"formatted_chat\.prompt: (.*?)<__media__>(.*?Assistant:)", theirs.stderr, re.DOTALL
    )
    model, messages = load(real_seeing_model, threads=THREADS), [showing(image, text=QUESTION)]
    tokens = [each if each >= 0 else None for each in model.prompt(messages).tokens]
    assert tokens == reference_for(real_seeing_model).tokens([before, image, after])
    text = model.reply(messages, sampling=greedy()).text
    assert text.strip() == theirs.stdout.strip()
    assert {"red", "circle"} <= set(re.findall(r"\w+", text.lower()))
