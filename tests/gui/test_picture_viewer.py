"""Thumbnails, and a picture at full size."""

import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QApplication, QFileDialog

from fireside.values.parts import Image
from fireside_gui.widgets.picture_viewer import PictureViewer
from fireside_gui.widgets.thumbnails import paint_thumbnail, thumbnails
from tests.pictures import drawing, drawn, jpeg, saved


def open_first(user, *images):
    for each in images:
        user.state.chat.drafting.attach(each)
    user.click(f"Open {images[0].name}")
    return user.window.findChild(PictureViewer)


def colour_in_the_middle(user, viewer):
    user.wait(lambda: not viewer.view.picture.isNull())
    shown = viewer.view.grab().toImage()
    return shown.pixelColor(shown.rect().center())


@pytest.mark.parametrize("ratio", [1, 2])
def test_a_thumbnail_comes_later_and_has_every_pixel_of_the_screen(qtbot, ratio):
    side = 40 * ratio
    stripes = drawing("white", (side, side))
    for x in range(0, side, 2):
        stripes.paste("black", (x, 0, x + 1, side))
    image = Image("stripes.png", saved(stripes), side, side)

    def painted():
        screen = QImage(2 * side, 2 * side, QImage.Format.Format_RGB32)
        screen.setDevicePixelRatio(ratio)
        with QPainter(screen) as painter:
            paint_thumbnail(painter, QRectF(10, 10, 40, 40), image)
        return [screen.pixelColor(30 * ratio + x, 30 * ratio).name() for x in range(4)]

    with qtbot.waitSignal(thumbnails().arrived, check_params_cb=lambda: thumbnails().is_idle):
        assert len(set(painted())) == 1
    assert painted() == ["#000000", "#ffffff"] * 2


def test_the_keys_zoom_and_go_through_a_messages_pictures(start):
    user = start()
    large = Image("<b>large</b>.png", drawn("red", (3000, 2000)).data, 3000, 2000, "<i>Note</i>")
    viewer = open_first(user, large, drawn("blue", name="small.png"))
    view, press = viewer.view, user.qtbot.keyClick
    assert (colour_in_the_middle(user, viewer), view.scale < 0.4) == (QColor("red"), True)
    assert {"<b>large</b>.png", "<i>Note</i>", "1 / 2"} <= set(user.labels().splitlines())
    press(view, Qt.Key.Key_Space)
    assert "3,000 × 2,000 pixels · 100%" in user.labels()
    middle = view.horizontalScrollBar().value()
    assert middle == pytest.approx(view.horizontalScrollBar().maximum() / 2, abs=20)
    press(view, Qt.Key.Key_Right)
    assert (viewer.image, view.horizontalScrollBar().value() > middle) == (large, True)
    user.click("Fit to window", viewer)
    press(view, Qt.Key.Key_Right)
    assert (colour_in_the_middle(user, viewer), view.scale) == (QColor("blue"), 1)


def test_a_picture_is_copied_whole_and_saved_as_it_is_kept(start, tmp_path, monkeypatch):
    def accept_the_name(_parent, _title, suggested, _kinds):
        return str(tmp_path / suggested.replace("\\", "/").rpartition("/")[2]), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", accept_the_name)
    user, image = start(), Image("a:b.heic", jpeg(size=(2000, 1500)), 2000, 1500)
    viewer = open_first(user, image)
    user.wait(user.button("Copy", viewer).isEnabled)
    user.click("Copy", viewer)
    user.click("Save as…", viewer)
    assert QApplication.clipboard().image().size().toTuple() == (2000, 1500)
    assert (tmp_path / "ab.jpg").read_bytes() == image.data


def test_a_damaged_picture_says_so(start):
    user = start()
    open_first(user, Image("cut.png", drawn().data[:40], 64, 48))
    user.wait(lambda: "The stored picture is damaged." in user.labels())
