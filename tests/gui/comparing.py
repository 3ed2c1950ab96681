"""Asking for a comparison, and looking at its columns, as a user does."""

from PySide6.QtWidgets import QApplication, QDialog


def choose_in_popup(user, title):
    user.wait(QApplication.activePopupWidget)
    menu = QApplication.activePopupWidget()
    [action] = (each for each in menu.actions() if each.text() == title)
    action.trigger()
    menu.close()
    user.window.activateWindow()  # The offscreen platform does not, after a menu.
    user.qtbot.wait(1)


def send_for(user, text, title):
    user.window.composer.box.insertPlainText(text)
    user.click("Send and compare")
    choose_in_popup(user, title)


def compare_reply(user, title, index=-1):
    user.follow("compare", index)
    choose_in_popup(user, title)


def open_dialog(user):
    def showing():
        return [each for each in user.window.findChildren(QDialog) if each.isVisible()]

    user.wait(showing)
    [dialog] = showing()
    return dialog


def columns(user):
    user.qtbot.wait(1)  # The view follows a moment later.
    return user.window.comparison.columns


def shown(user):
    """Return each column's title and text."""
    return [(it.title.text(), it.text.toPlainText().replace("\ufffc", "")) for it in columns(user)]


def versions(user):
    return user.state.chat.comparison.versions


def have_text(user, count):
    user.wait(lambda: sum(bool(each.nodes) for each in versions(user)) >= count)


def stored(user):
    """Return the chat's replies, as the database has them."""
    nodes = user.state.repository.reader.tree(user.state.chat.record.id)
    return [each for each in nodes if each.role == "assistant"]
