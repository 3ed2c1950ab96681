"""Reading the cores and the cards from folders laid out as Linux has them."""

import os
import sys

import pytest

from fireside.native import cpu, gpu_guard, graphics_cards

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these folders are Linux's")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    def add(kind, vendor):
        write(tmp_path / "pci" / f"{kind}{vendor}" / "class", kind)
        write(tmp_path / "pci" / f"{kind}{vendor}" / "vendor", vendor)

    monkeypatch.setattr(graphics_cards, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(graphics_cards, "DEVICE_FILES", tmp_path / "dev")
    for name in gpu_guard._NAMING_A_GPU:
        monkeypatch.delenv(name, raising=False)
    return add


def test_a_servers_display_chip_and_an_intel_network_card_are_no_gpu(plug_in):
    plug_in("0x030000", "0x1a03")
    plug_in("0x020000", "0x8086")
    assert (gpu_guard.is_worth_trying(), gpu_guard.explain_absence("")) == (False, "")


def test_a_laptops_second_gpu_is_named_before_its_first(plug_in):
    plug_in("0x030000", "0x8086")
    plug_in("0x030200", "0x10de")
    assert gpu_guard.explain_absence("").startswith("The NVIDIA GPU is not in use")


def test_a_gpu_that_is_not_on_pci_is_tried_without_complaint(plug_in, tmp_path):
    write(tmp_path / "dev/dri/renderD128", "")
    assert (gpu_guard.is_worth_trying(), gpu_guard.explain_absence("")) == (True, "")


@pytest.mark.parametrize(("allowed", "cores"), [(range(20), 6), (range(4), 2), (range(12, 20), 8)])
def test_efficiency_cores_count_only_where_there_are_no_others(
    tmp_path, monkeypatch, allowed, cores
):
    write(tmp_path / "cpu_core/cpus", "0-10,11")
    for number in range(12):
        first = number - number % 2
        siblings = tmp_path / f"system/cpu/cpu{number}/topology/thread_siblings_list"
        write(siblings, f"{first}-{first + 1}")
    monkeypatch.setattr(cpu, "_LINUX_DEVICES", tmp_path)
    monkeypatch.setattr(cpu, "_CGROUP_QUOTA", tmp_path / "none")
    monkeypatch.setattr(cpu.psutil, "cpu_count", lambda logical: 14)
    monkeypatch.setattr(os, "cpu_count", lambda: 20)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(allowed))
    assert cpu.usable_cores() == cores
