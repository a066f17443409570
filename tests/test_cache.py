import subprocess
import sys

import pytest

from synground import ModelError
from synground.runtime.cache import cached_folder

BUILDER = """
import sys, time
from synground.runtime.cache import cached_folder

def build(folder):
    (folder / "weights").write_text("half")
    print("building", flush=True)
    time.sleep(float(sys.argv[1]))
    (folder / "weights").write_text("whole")

print((cached_folder("test", "one", build) / "weights").read_text())
"""


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path / "cache"))


def start_builder(seconds):
    command = [sys.executable, "-c", BUILDER, str(seconds)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_two_processes_build_once():
    builders = [start_builder(1), start_builder(1)]
    assert sorted(builder.communicate()[0] for builder in builders) == [
        "building\nwhole\n",
        "whole\n",
    ]


def test_a_killed_build_is_not_used():
    with start_builder(60) as builder:
        assert builder.stdout.readline() == "building\n"
        builder.kill()
    assert start_builder(0).communicate()[0] == "building\nwhole\n"


def test_a_damaged_folder_is_built_again():
    def build(folder):
        (folder / "weights").write_text("whole")

    (cached_folder("test", "one", build) / "weights").write_text("cut")
    assert (cached_folder("test", "one", build) / "weights").read_text() == "whole"


def test_an_unusable_cache_says_how_to_move_it(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ModelError, match="SYNGROUND_CACHE"):
        cached_folder("test", "one", print)
