"""The template in use, and the menu of others."""

import functools

from fireside_gui.state.templates import OWN_TITLE, Templates
from fireside_gui.widgets.basic import tooltip
from fireside_gui.widgets.picker import Face, Picker

_ABOUT = "How the chat is written out for the model. The model’s own is nearly always right."
_REMOTE = "A remote server applies the template itself."


class TemplatePicker(Picker):
    """The button in the top bar that names the template in use and switches it."""

    def __init__(self, templates: Templates) -> None:
        super().__init__("Template")
        self._templates = templates
        templates.changed.connect(self._refresh)
        templates.picker_requested.connect(self.showMenu)
        self._refresh()

    def fill_menu(self) -> None:
        templates = self._templates
        for group in ([None], templates.built_in(), templates.saved()):
            for template in group:
                choose = functools.partial(templates.choose, template)
                self.offer(
                    templates.title(template), choose, is_current=template == templates.chosen
                )
            self.separate()
        if not templates.is_offered:
            self.offer(
                f"{templates.title(templates.chosen)} (this chat’s copy)",
                self._refresh,
                is_current=True,
            )
        if templates.may_become_usual:
            self.offer("Use it for new chats with this model", templates.make_usual)
        self.offer("Edit template…", templates.editor_requested.emit)

    def _refresh(self) -> None:
        templates, is_remote = self._templates, self._templates.is_up_to_the_server
        title = "Server’s own" if is_remote else templates.title(templates.chosen)
        misfit = templates.misfit
        detail, dot = ("may not suit", "bad") if misfit else ("", "")
        short = "Own template" if title == OWN_TITLE else ""
        self.show_face(Face(title, prefix="Template", detail=detail, dot=dot, short_title=short))
        self.setDisabled(is_remote)
        self.setToolTip(tooltip(_REMOTE if is_remote else misfit or _ABOUT))
