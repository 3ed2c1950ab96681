"""Work for a helper process, of the kinds that its limits are for."""

import os
import time


def process_id():
    return os.getpid()


def steady(steps, report):
    for step in range(steps):
        time.sleep(0.1)
        report(step + 1, steps)
    return "done"


def stuck(report):
    time.sleep(60)


def greedy(report):
    held = []
    for step in range(100):
        held.append(b"x" * 10_000_000)
        time.sleep(0.02)
        report(step, 100)


def crash(report):
    os._exit(1)
