"""The open chat's template, and the others on offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fireside.chats.chat_setup import ChatSetup
from fireside.prompt import templates
from fireside.values.cancel import Cancel
from fireside.values.errors import FiresideError
from fireside.values.messages import Message
from fireside.values.reasoning import ReasoningSupport
from fireside.values.template import Markup, Template
from fireside.values.work import Done, Ticket
from fireside_gui.state.alerts import Alert, AlertAction, Alerts
from fireside_gui.state.backend import Backend, Listener
from fireside_gui.state.models import Models
from fireside_gui.state.saved_items import delete_with_undo
from fireside_gui.state.settings import Settings
from fireside_gui.state.setups import Setups

_SAMPLE = (
    Message("user", "What is the capital of France?"),
    Message("assistant", "Paris."),
    Message("user", "And of Italy?"),
)
_LONGEST_PREVIEW = 100_000
_MARKUP_WITHOUT_A_MODEL = Markup(bos="<s>", eos="</s>")
OWN_TITLE = "Model’s own"


@dataclass(frozen=True)
class Preview:
    """A sample chat as a template renders it. `controls` are the ranges of its control tokens."""

    text: str = ""
    controls: tuple[range, ...] = ()
    implied_stops: tuple[str, ...] = ()
    warning: str = ""
    misfit: str = ""
    error: str = ""


class Templates(QObject):
    """The open chat's template, the one that the model usually has, and the saved ones."""

    changed = Signal()
    reasoning_found = Signal()
    picker_requested = Signal()
    editor_requested = Signal()

    def __init__(
        self,
        parent: QObject,
        backend: Backend,
        settings: Settings,
        alerts: Alerts,
        models: Models,
        setups: Setups,
    ) -> None:
        super().__init__(parent)
        self.usual: Template | None = None
        """What a chat gets when it first uses the loaded model. `None` is the model's own."""
        self._backend = backend
        self._settings = settings
        self._alerts = alerts
        self._models, self._setups = models, setups
        self._preview: Ticket | None = None
        self._supports: dict[tuple[Template, Markup], ReasoningSupport | None] = {}
        self._warning: Alert | None = None
        models.loaded.connect(self._on_loaded)
        models.changed.connect(self.changed)
        setups.changed.connect(self.changed)
        self.changed.connect(self._probe_reasoning)
        self.changed.connect(self._withdraw_mended_warning)

    @property
    def chosen(self) -> Template | None:
        """The open chat's template for the model in use. `None` leaves it to the model."""
        return self.for_model_in_use(self._setups.current).template

    @property
    def misfit(self) -> str:
        """Why the chosen template may not suit the model, or nothing."""
        info, chosen = self._models.info, self.chosen
        return templates.misfit(chosen, info) if chosen and info else ""

    @property
    def may_become_usual(self) -> bool:
        return self._models.info is not None and self.chosen != self.usual and self.is_offered

    @property
    def is_offered(self) -> bool:
        """Whether the chosen template is listed. If not, only the chat has this version of it."""
        return self.chosen in (None, *self.built_in(), *self.saved())

    @property
    def current(self) -> Template | None:
        info = self._models.info
        return self.chosen or (info.template if info else None)

    @property
    def is_up_to_the_server(self) -> bool:
        return self._models.remote is not None

    @property
    def markup(self) -> Markup:
        return self._models.info.markup if self._models.info else _MARKUP_WITHOUT_A_MODEL

    @property
    def reasoning(self) -> ReasoningSupport | None:
        return self.reasoning_of(self.current)

    def reasoning_of(self, template: Template | None) -> ReasoningSupport | None:
        """Return the choices about reasoning that make a difference, or `None` if not yet known."""
        if remote := self._models.remote:
            return remote.service.dialect.reasoning
        return self._supports.get((template, self.markup)) if template else ReasoningSupport()

    def for_model_in_use(self, setup: ChatSetup) -> ChatSetup:
        """Return a set-up as it would be after a reply of the model in use."""
        model = self._models.in_use
        return (
            setup.with_model(model, self.usual if self._models.info else None) if model else setup
        )

    def is_for_model_in_use(self, setup: ChatSetup) -> bool:
        return bool(self._models.info and setup.model == self._models.in_use)

    def title(self, template: Template | None) -> str:
        """Name a template; `None` is the model's default."""
        info = self._models.info
        if template is None and info and info.template.name != templates.OWN_NAME:
            return self.title(info.template) + (" (a guess)" if info.template_is_guess else "")
        if template is None:
            return OWN_TITLE
        return templates.title_of(template.name)

    def built_in(self) -> list[Template]:
        return [each.template for each in templates.built_in().values()]

    def saved(self) -> list[Template]:
        try:
            return list(templates.saved().values())
        except FiresideError as error:
            self._alerts.show(Alert(str(error)))
            return []

    def usual_for(self, model: Path) -> Template | None:
        name = self._settings.of_model(model, "template", "")
        return next((it for it in (*self.built_in(), *self.saved()) if it.name == name), None)

    def choose(self, template: Template | None) -> None:
        """Change the open chat's template. One that is chosen during a load is for that model."""
        models = self._models
        self._alerts.clear()
        model = None if models.coming else models.in_use or self._setups.current.model
        self._setups.change(model=model, template=template)
        if models.is_ready and models.info and models.info.template_is_guess and not self.usual:
            self.make_usual()  # Else every new chat would start with the wrong guess.
        if models.is_ready:
            self._warn_of_misfit()

    def make_usual(self) -> None:
        """Have chats that first use the loaded model get the chosen template."""
        assert self._models.info
        self.usual = self.chosen
        name = self.usual.name if self.usual else ""
        self._settings.set_for_model(self._models.info.path, "template", name)
        self.changed.emit()

    def save(self, template: Template) -> None:
        """Store a template and use it. Raises a `FiresideError` for the editor to show."""
        templates.save(template)
        self._find_usual()
        self.choose(template)

    def delete(self, template: Template) -> None:
        delete_with_undo(self, template, "template", templates.delete, self._alerts)
        self._find_usual()
        self.changed.emit()

    def _probe_reasoning(self) -> None:
        """Try the template in the background, since it may loop until its limit."""
        template, markup = self.current, self.markup
        if template is None or (template, markup) in self._supports:
            return

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.prompt.render import Renderer

            send(Renderer(template, markup, cancel).support)

        def listen(answer: ReasoningSupport | Done) -> None:
            if self._supports.get((template, markup)) is None:
                support = ReasoningSupport() if isinstance(answer, Done) else answer
                self._supports[template, markup] = support
                self.reasoning_found.emit()

        self._supports[template, markup] = None
        self._backend.spawn(job, listen)

    def preview(self, make: Callable[[], Template], show: Callable[[Preview], object]) -> None:
        """Render a sample chat in the background, since a template may loop until its limit."""
        info, markup, system = self._models.info, self.markup, self._setups.current.system

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.prompt.guard import control_spans
            from fireside.prompt.render import Renderer

            template = make()
            renderer = Renderer(template, markup, cancel)
            guarded = renderer.render(system, _SAMPLE).guarded
            guarded = replace(guarded, text=guarded.text[:_LONGEST_PREVIEW])
            send(
                Preview(
                    guarded.text,
                    tuple(control_spans(guarded, markup)),
                    renderer.implied_stops,
                    renderer.warning,
                    templates.misfit(template, info) if info else "",
                )
            )

        def listen(answer: Preview | Done) -> None:
            if isinstance(answer, Preview):
                show(answer)
            elif answer.error:
                show(Preview(error=str(answer.error)))

        self._backend.abandon(self._preview)
        self._preview = self._backend.spawn(job, listen)

    def _warn_of_misfit(self) -> None:
        if self.misfit:
            remedy = AlertAction("Use the default", lambda: self.choose(None))
            self._warning = Alert(self.misfit, remedy, is_error=False)
            self._alerts.show(self._warning)

    def _withdraw_mended_warning(self) -> None:
        if self._warning and self._warning in self._alerts.shown and not self.misfit:
            self._alerts.dismiss(self._warning)

    def _find_usual(self) -> None:
        info = self._models.info
        self.usual = self.usual_for(info.path) if info else None

    def _on_loaded(self) -> None:
        info = self._models.info
        assert info
        self._find_usual()
        if self.chosen != self.usual:
            self._warn_of_misfit()
        if self.chosen is None and info.template_is_guess:
            text = f"This model has no chat template, so {self.title(info.template)} is a guess."
            remedy = AlertAction("Choose another", self.picker_requested.emit)
            self._alerts.show(Alert(text, remedy, is_error=False))
