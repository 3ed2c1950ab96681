import queue
from contextlib import closing

import httpx2
import openai
import pytest

from fireside import Engine, Reply
from fireside.engine.worker import Worker
from fireside.serving.served_models import ServedModels
from fireside.serving.server import Server
from fireside.values.listening import Listening
from fireside.values.work import Done, Load
from tests.calling_models import write_calling


class Served:
    """A server on a free loopback port, with a stand-in for the window, and two clients."""

    def __init__(self, cleanup, model, key, origins, engine):
        self._answers = queue.SimpleQueue()
        self.worker = cleanup.enter_context(closing(Worker(lambda _, it: self._answers.put(it))))
        engine = Engine(**{"threads": 1} | engine)
        if model:
            self.ask_as_window(Load(model, engine))
        models, where = (
            ServedModels(self.worker, engine, default=model),
            Listening(port=0, origins=origins),
        )
        server = cleanup.enter_context(closing(Server(models, where, key)))
        server.start()
        self.url = server.url
        self.http = cleanup.enter_context(
            httpx2.Client(base_url=self.url, timeout=60, trust_env=False)
        )
        self.client = cleanup.enter_context(
            openai.OpenAI(base_url=self.url, api_key=key or "-", max_retries=0)
        )

    def ask_as_window(self, request):
        self.worker.submit(request)
        answers = [self._answers.get(timeout=60)]
        while not isinstance(answers[-1], Done):
            answers.append(self._answers.get(timeout=60))
        assert answers[-1].error is None
        return answers[:-1]

    def replies_to_window(self):
        answers = (self._answers.get() for _ in range(self._answers.qsize()))
        return [each for each in answers if isinstance(each, Reply)]

    def chat(self, text="hi", **fields):
        fields = {"model": "", "messages": [{"role": "user", "content": text}]} | fields
        return self.client.chat.completions.create(**fields)


@pytest.fixture
def serve(cleanup):
    def start(model=None, key="", origins=(), **engine):
        return Served(cleanup, model, key, origins, engine)

    return start


@pytest.fixture
def caller(tmp_path):
    """A model that calls a tool after a user's message, and says "Done." after a result."""
    return write_calling(tmp_path / "caller.gguf")
