"""The log on standard error, which `FIRESIDE_LOG` turns on."""

import logging
import os


def log_if_asked() -> None:
    if os.environ.get("FIRESIDE_LOG"):
        logging.basicConfig()
        logging.getLogger("fireside").setLevel(logging.INFO)
