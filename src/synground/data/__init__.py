"""Files that ship with the package; NOTICE says where each comes from."""

from pathlib import Path

FOLDER = Path(__file__).parent
SAMPLE_PHOTO = FOLDER / "coffee.jpg"
