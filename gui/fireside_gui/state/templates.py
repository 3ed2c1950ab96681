"""The template in use, and the others on offer."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, Signal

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

_SAMPLE = (
    Message("user", "What is the capital of France?"),
    Message("assistant", "Paris."),
    Message("user", "And of Italy?"),
)
_LONGEST_PREVIEW = 100_000
_MARKUP_WITHOUT_A_MODEL = Markup(bos="<s>", eos="</s>")


@dataclass(frozen=True)
class Preview:
    """A sample chat as a template renders it. `controls` are the ranges of its control tokens."""

    text: str = ""
    controls: tuple[range, ...] = ()
    implied_stops: tuple[str, ...] = ()
    warning: str = ""
    error: str = ""


class Templates(QObject):
    """The chosen template, which is remembered for each model, and the saved ones."""

    changed = Signal()
    reasoning_found = Signal()
    picker_requested = Signal()
    editor_requested = Signal()

    def __init__(
        self, parent: QObject, backend: Backend, settings: Settings, alerts: Alerts, models: Models
    ) -> None:
        super().__init__(parent)
        self.chosen: Template | None = None
        """`None` leaves it to the model."""
        self._backend = backend
        self._settings = settings
        self._alerts = alerts
        self._models = models
        self._chosen_before_load = False
        self._preview: Ticket | None = None
        models.loaded.connect(self._restore_choice)
        self._support: ReasoningSupport | None = None
        self._probed: tuple[Template | None, Markup] | None = None
        models.changed.connect(self.changed)
        self.changed.connect(self._probe_reasoning)
        self._probe_reasoning()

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
        """The choices about reasoning that make a difference, or `None` while that is found out."""
        remote = self._models.remote
        return remote.service.dialect.reasoning if remote else self._support

    def title(self, template: Template | None) -> str:
        """Name a template; `None` is the model's default."""
        info = self._models.info
        if template is None and info and info.template.name != templates.OWN_NAME:
            return self.title(info.template) + (" (a guess)" if info.template_is_guess else "")
        if template is None:
            return "Model’s own"
        known = templates.built_in().get(template.name)
        return known.title if known else template.name

    def built_in(self) -> list[Template]:
        return [each.template for each in templates.built_in().values()]

    def saved(self) -> list[Template]:
        try:
            return list(templates.saved().values())
        except FiresideError as error:
            self._alerts.show(Alert(str(error)))
            return []

    def choose(self, template: Template | None) -> None:
        self._alerts.clear_all_chats()
        self.chosen = template
        self._chosen_before_load = not self._models.is_ready
        if self._models.info and not self._chosen_before_load:
            self._store_choice()
        self.changed.emit()

    def save(self, template: Template) -> None:
        """Store a template and use it. Raises a `FiresideError` for the editor to show."""
        templates.save(template)
        self.choose(template)

    def delete(self, template: Template) -> None:
        delete_with_undo(self, template, "template", templates.delete, self._alerts)

    def _probe_reasoning(self) -> None:
        """Try the template in the background, since it may loop until its limit."""
        template, markup = probed = self.current, self.markup
        if probed == self._probed:
            return

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.prompt.render import Renderer

            assert template
            send(Renderer(template, markup, cancel).support)

        def listen(answer: ReasoningSupport | Done) -> None:
            if probed is self._probed and self._support is None:
                self._support = ReasoningSupport() if isinstance(answer, Done) else answer
                self.reasoning_found.emit()

        self._probed, self._support = probed, None if template else ReasoningSupport()
        if template:
            self._backend.spawn(job, listen)

    def preview(self, make: Callable[[], Template], show: Callable[[Preview], object]) -> None:
        """Render a sample chat in the background, since a template may loop until its limit."""
        markup, system = self.markup, self._settings.get("system", "")

        def job(cancel: Cancel, send: Listener) -> None:
            from fireside.prompt.guard import control_spans
            from fireside.prompt.render import Renderer

            renderer = Renderer(make(), markup, cancel)
            guarded = renderer.render(system, _SAMPLE).guarded
            guarded = replace(guarded, text=guarded.text[:_LONGEST_PREVIEW])
            send(
                Preview(
                    guarded.text,
                    tuple(control_spans(guarded, markup)),
                    renderer.implied_stops,
                    renderer.warning,
                )
            )

        def listen(answer: Preview | Done) -> None:
            if isinstance(answer, Preview):
                show(answer)
            elif answer.error:
                show(Preview(error=str(answer.error)))

        self._backend.abandon(self._preview)
        self._preview = self._backend.spawn(job, listen)

    def _store_choice(self) -> None:
        assert self._models.info
        name = self.chosen.name if self.chosen else ""
        self._settings.set_for_model(self._models.info.path, "template", name)

    def _restore_choice(self) -> None:
        info = self._models.info
        assert info
        if self._chosen_before_load:
            self._chosen_before_load = False
            self._store_choice()
        else:
            name = self._settings.of_model(info.path, "template", "")
            named = (each for each in (*self.built_in(), *self.saved()) if each.name == name)
            self.chosen = next(named, None)
        if self.chosen is None and info.template_is_guess:
            text = f"This model has no chat template, so {self.title(info.template)} is a guess."
            remedy = AlertAction("Choose another", self.picker_requested.emit)
            self._alerts.show(Alert(text, remedy, is_error=False))
