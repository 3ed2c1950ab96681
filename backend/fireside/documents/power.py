"""Whether work that can wait would drain a battery."""

import psutil


def is_on_battery() -> bool:
    """Return whether the computer is unplugged. One that cannot tell is taken as plugged in."""
    try:
        battery = psutil.sensors_battery()
    except OSError:  # A container may have no /sys/class/power_supply.
        return False
    return battery is not None and battery.power_plugged is False
