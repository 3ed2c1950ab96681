"""The graphics cards that the system knows of, found without starting any driver.

Needs only the standard library, because `./run` uses it before anything is installed.
"""

import ctypes
import itertools
import re
import sys
from contextlib import suppress
from pathlib import Path

PCI_DEVICES = Path("/sys/bus/pci/devices")
DEVICE_FILES = Path("/dev")

# By PCI vendor. The display chips of servers and virtual machines are from others.
_MAKERS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}
_DISPLAY_CLASS = "0x03"


def makers() -> list[str]:
    """Return who made this computer's cards, whether or not they have a driver."""
    vendors = _windows_vendors() if sys.platform == "win32" else _linux_vendors()
    return [name for vendor, name in _MAKERS.items() if vendor in vendors]


def may_have_gpu() -> bool:
    """Return whether a driver could find a GPU. Those of ARM boards and WSL are not on PCI."""
    if sys.platform != "linux" or makers():
        return True
    return any(any(DEVICE_FILES.glob(each)) for each in ("dri/renderD*", "dxg", "nvidiactl"))


def _linux_vendors() -> set[int]:
    vendors = set()
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError, ValueError):
            if (device / "class").read_text().startswith(_DISPLAY_CLASS):
                vendors.add(int((device / "vendor").read_text(), 16))
    return vendors


class _DisplayDevice(ctypes.Structure):
    """Windows's DISPLAY_DEVICEW."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("name", ctypes.c_wchar * 32),
        ("description", ctypes.c_wchar * 128),
        ("flags", ctypes.c_uint32),
        ("id", ctypes.c_wchar * 128),
        ("key", ctypes.c_wchar * 128),
    )


def _windows_vendors() -> set[int]:
    vendors: set[int] = set()
    device = _DisplayDevice(size=ctypes.sizeof(_DisplayDevice))
    for index in itertools.count():
        if not ctypes.CDLL("user32").EnumDisplayDevicesW(None, index, ctypes.byref(device), 0):
            break
        vendors.update(int(each, 16) for each in re.findall(r"VEN_([0-9A-F]{4})", device.id))
    return vendors
