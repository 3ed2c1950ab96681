"""The versions of one reply side by side, and the writing of new ones."""

import functools
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from fireside.chats.records import Node
from fireside.documents.replying_model import estimated_image_tokens, estimated_tokens
from fireside.models import names
from fireside.remote.service import RemoteModel
from fireside.values.engine import Engine
from fireside.values.errors import FiresideError
from fireside.values.events import Progress, PromptView
from fireside.values.info import ModelInfo
from fireside.values.request import TurnRequest
from fireside.values.sampling import Sampling
from fireside.values.work import Answer, Request, ShowPrompt, Ticket
from fireside_gui.state.backend import Listener
from fireside_gui.state.branch import Branch
from fireside_gui.state.second_model import ModelUse
from fireside_gui.state.services import Services
from fireside_gui.state.variants import Loaded, VariantRequests, Variants, why_alike
from fireside_gui.state.versions import NewVersion, Version

_ROOM_TO_REPLY = 4096
Submit = Callable[[Request, Listener], Ticket]


class ComparisonHooks(NamedTuple):
    """How a `Comparison` calls back into its `CompareControl`."""

    changed: Callable[[], object]
    ended: Callable[[], object]
    """No version is being written any more."""


class Comparison:
    """The versions that one model writes are decoded in one batch, and remote ones all at once.

    Local models take turns even if they fit together, since each would slow the other.
    """

    _requests: VariantRequests
    _tokens: int
    """About how many the chat and a reply will take."""

    def __init__(
        self,
        services: Services,
        question: Node | None,
        stored: Sequence[Sequence[Node]],
        hooks: ComparisonHooks,
    ) -> None:
        self.question = question
        self.versions = list(map(Version, stored))
        self.new: list[NewVersion] = []
        self.picked: Version | None = None
        self.notes: dict[str, None] = {}
        """What the user should know of the comparison as a whole, in order."""
        self._services, self._hooks = services, hooks
        self._group = secrets.token_hex(8)
        self._in_use: Path | None = None
        """The window's model, until its versions have ended."""
        self._uses: list[ModelUse] = []
        self._loaded: dict[Path | RemoteModel | None, Submit] = {}
        """How to reach each local model while it has its turn."""
        self._are_others_requested = self._has_ended = False

    @property
    def is_writing(self) -> bool:
        return any(each.is_writing for each in self.new)

    def write(self, branch: Branch, variants: Variants) -> None:
        """Write a version of the reply to `branch` for each variant."""
        services, models, messages = self._services, self._services.models, branch.messages()
        self._requests = VariantRequests(services, branch.record, messages)
        self._tokens = _ROOM_TO_REPLY + sum(
            estimated_tokens(it) if isinstance(it, str) else estimated_image_tokens(it)
            for message in messages
            for it in message.segments
        )
        info = models.info
        self._in_use = info.path if info else None
        for variant, fork in zip(variants, branch.forks(len(variants)), strict=True):
            model = variant.model or models.remote or self._in_use
            assert model
            name = model.title if isinstance(model, RemoteModel) else names.stem(model.name)
            name = info.name if info and model == info.path else name
            hooks = self._hooks.changed, self._go_on
            self.new.append(
                NewVersion(replace(variant, model=model), name, fork, services.backend, *hooks)
            )
        self.versions += self.new
        for model in dict.fromkeys(each.variant.model for each in self.new):
            if isinstance(model, RemoteModel):
                self._begin(
                    self._writing_on(model), model, functools.partial(services.ask_remote, model)
                )
        if info:
            self._begin_locally(Loaded(info, models.engine_in_use), services.backend.submit)
        self._go_on()

    def stop(self, but: Version | None = None) -> None:
        """Stop those that wait first, or the end of another would load their model."""
        for each in sorted(self.new, key=lambda it: it.run is not None):
            if each is not but:
                each.stop()

    def close(self) -> None:
        """End every version now, and report nothing more."""
        self._has_ended = self._are_others_requested = True
        for each in self.new:
            each.end()

    def can_show_prompt(self, version: NewVersion) -> bool:
        is_loaded = version.run and version.variant.model in self._loaded
        return bool(version.prompt or version.remote_request or is_loaded)

    def ask_for_prompt(self, version: NewVersion, then: Callable[[], object] | None = None) -> None:
        """Have a local version's model render its prompt, if that model still has its turn."""

        def keep(answer: Answer) -> None:
            if isinstance(answer, PromptView):
                version.prompt = answer
                (then or self._hooks.changed)()

        if version.run and (submit := self._loaded.get(version.variant.model)):
            submit(ShowPrompt(version.run.request), keep)

    def _begin_locally(self, model: Loaded, submit: Submit) -> None:
        self._loaded[model.info.path] = submit
        self._begin(self._writing_on(model.info.path), model, submit)

    def _writing_on(self, model: Path | RemoteModel | None) -> list[NewVersion]:
        return [each for each in self.new if each.is_writing and each.variant.model == model]

    def _begin(
        self,
        versions: list[NewVersion],
        model: Loaded | RemoteModel,
        ask: Callable[[TurnRequest, Listener], Ticket],
    ) -> None:
        for at, version in enumerate(versions):
            number = sum(each.variant == version.variant for each in versions[:at])
            try:
                prepared = self._requests.prepare(version.variant.preset, model, number)
            except FiresideError as error:
                version.end(error)
                continue
            if number and (why := why_alike(prepared.request.sampling or Sampling())):
                self.notes[why] = None
            request = replace(prepared.request, group=self._group)
            version.begin(prepared._replace(request=request), ask)

    def _go_on(self) -> None:
        """Give the next local model its turn, once the one before has written its versions."""
        services, info = self._services, self._services.models.info
        if self._in_use and not self._writing_on(self._in_use):
            if not (services.models.is_ready and info and info.path == self._in_use):
                self._loaded.pop(self._in_use, None)  # The user has changed the model.
            self._keep_prompts(self._in_use)
            self._in_use = None
        for use in [each for each in self._uses if not self._writing_on(each.path)]:
            self._uses.remove(use)
            self._keep_prompts(use.path)
            services.second_model.release(use)
        if not (self._in_use or self._are_others_requested):
            self._request_others()
        self._hooks.changed()
        if not (self.is_writing or self._has_ended):
            self._has_ended = True
            self._hooks.ended()

    def _request_others(self) -> None:
        self._are_others_requested = True
        models = dict.fromkeys(each.variant.model for each in self.new if each.is_writing)
        self._uses = [self._use_of(each) for each in models if isinstance(each, Path)]
        self._services.second_model.request(*self._uses)

    def _use_of(self, path: Path) -> ModelUse:
        def progressed(progress: Progress) -> None:
            for each in self._writing_on(path):
                each.wait("Loading…", progress)

        def loaded(info: ModelInfo, engine: Engine) -> None:
            for each in self._writing_on(path):
                each.model_name = info.name
            self._begin_locally(Loaded(info, engine), self._services.backend.submit_to_second)

        def failed(error: FiresideError) -> None:
            for each in self._writing_on(path):
                each.end(error)

        def replaces(name: str) -> None:
            self.notes["The models do not fit in memory together, so they take turns."] = None
            for each in self._writing_on(path):
                each.wait(f"Unloading {name}…")

        return ModelUse(path, self._tokens, progressed, loaded, failed, replaces)

    def _keep_prompts(self, path: Path) -> None:
        """Ask while the model is still loaded, but only now, so that no reply is slowed."""
        for each in self.new:
            if each.variant.model == path and not self._has_ended:
                self.ask_for_prompt(each)
        self._loaded.pop(path, None)
