"""The log on standard error, which `FIRESIDE_LOG` turns on."""

import logging
import os


def log_if_asked() -> None:
    """Send the `fireside` logger to standard error if `FIRESIDE_LOG` is set."""
    if os.environ.get("FIRESIDE_LOG"):
        logging.basicConfig()
        logging.getLogger("fireside").setLevel(logging.INFO)
