from types import SimpleNamespace

import psutil
import pytest

from fireside.native.cpu import is_on_battery


@pytest.mark.parametrize(("plugged", "expected"), [(True, False), (False, True), (None, False)])
def test_only_a_battery_known_to_be_unplugged_counts(monkeypatch, plugged, expected):
    monkeypatch.setattr(psutil, "sensors_battery", lambda: SimpleNamespace(power_plugged=plugged))
    assert is_on_battery() == expected
