"""The template in use, and the menu of others."""

import functools

from fireside_gui.state.templates import Templates
from fireside_gui.widgets.picker import Face, Picker


class TemplatePicker(Picker):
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
        self.offer("Edit template…", templates.editor_requested.emit)

    def _refresh(self) -> None:
        self.show_face(Face(self._templates.title(self._templates.chosen), prefix="Template"))
