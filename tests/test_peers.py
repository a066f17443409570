import pytest
from checks import CUP, iou

from synground import data
from synground.bench import peers


def test_owl_vit_runs_on_its_real_weights():
    peer = peers.load_peer(peers.OWL_VIT, "cpu")
    assert peer.pretrained
    assert max(iou(box, CUP) for box in peer.find(data.SAMPLE_PHOTO, ["a photo of a cup"])) > 0.6


@pytest.mark.parametrize(
    ("name", "millions", "size"),
    [(peers.GROUNDING_DINO, 172, (800, 1200)), (peers.OWL_V2, 155, (960, 960))],
)
def test_stand_ins_have_the_published_size(monkeypatch, tmp_path, photos, name, millions, size):
    monkeypatch.setitem(peers.HUB_IDS, name, str(tmp_path / "absent"))
    peer = peers.load_peer(name, "cpu")
    assert not peer.pretrained
    assert peer.model.num_parameters() / 1e6 == pytest.approx(millions, abs=1)
    assert (
        peer.processor(images=photos["coffee"], return_tensors="pt").pixel_values.shape[2:] == size
    )
