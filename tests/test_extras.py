"""What works, and what is said, without the `papers` extra."""

import subprocess
import sys

import pytest
import tiny
from miniature import save_sets

from synground.errors import MissingExtraError
from synground.extras import papers_extra

PLAIN_INSTALL = """
import sys
sys.modules.update(torchvision=None, timm=None, open_clip=None)
from synground.cli import main
for command in sys.argv[1:]:
    sys.argv[1:] = command.split()
    try:
        main()
    except SystemExit as end:
        print(f"exit {end.code}", file=sys.stderr)
"""


def test_a_plain_install_trains_siglip_and_names_the_extra_for_the_rest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYNGROUND_CACHE", str(tmp_path / "cache"))
    save_sets(tmp_path / "coco", photos=2)
    tiny.save_siglip(tmp_path / "siglip")
    tiny.save_dinov2(tmp_path / "dinov2")
    (tmp_path / "eva").mkdir()
    (tmp_path / "eva" / "open_clip_config.json").write_text("{}")
    synclip = "pretrain synclip coco/annotations --vfm dinov2 --no-ssa --epochs 1 --out tower"
    working = ["--help", "reproduce", f"{synclip} --tower siglip"]
    refused = [
        f"{synclip} --tower eva",
        "pretrain fvit coco/annotations --tower siglip --out fvit",
        "eval coco/annotations --detector fvit",
        "reproduce modules --coco coco --toy",
    ]
    command = [sys.executable, "-c", PLAIN_INSTALL, *working, *refused]
    lines = subprocess.run(command, capture_output=True, text=True, check=False).stderr.splitlines()
    ends = [number for number, line in enumerate(lines) if line.startswith("exit ")]
    assert [lines[n] for n in ends] == ["exit 0"] * len(working) + ["exit 2"] * len(refused), lines
    assert all('pip install ".[papers]"' in lines[n - 1] for n in ends[len(working) :]), lines
    assert (tmp_path / "tower").is_file()


def test_a_torchvision_for_another_torch_is_explained():
    with pytest.raises(MissingExtraError, match=r"::nms.*same index"), papers_extra("F-ViT"):
        raise RuntimeError("operator torchvision::nms does not exist")
