"""Jobs on a local two-worker Ray cluster, which is started once."""

import os
import signal
from ipaddress import ip_address
from pathlib import Path

import psutil
import pytest

from synground import PhotoError, QueryError, SyngroundError
from synground.folders import Cluster, map_photos, open_runner
from synground.folders.ray_data import connected
from synground.labelling import label, run
from synground.labelling.objects import Labeller
from synground.search import Index, updating
from synground.search.index import FILE
from synground.search.store import open_store

QUERIES = ["cup", "cat", "person", "motorcycle"]


@pytest.fixture(scope="module")
def cluster():
    with connected("local", num_cpus=2, num_gpus=0, object_store_memory=200 << 20):
        yield Cluster(workers=2, detail="fast", device="cpu", threads=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, photos):
    root = tmp_path_factory.mktemp("ray")
    for name, photo in photos.items():
        photo.save(root / f"{name}.jpg")
    (root / "damaged.jpg").write_text("no photo")
    return root


@pytest.fixture
def die_once(tmp_path):
    """Kills the first worker that meets a certain photo."""
    mark = tmp_path / "killed"

    def die_once(scene):
        if Path(scene.photo).stem == "motorcycle" and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)

    yield die_once
    assert mark.exists()


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_label_gives_one_processs_output_though_a_worker_is_killed(
    cluster, folder, tmp_path, monkeypatch, die_once
):
    alone = label(folder, QUERIES, tmp_path / "alone", model=cluster.model)
    (marks := tmp_path / "marks").mkdir()

    class Dying(Labeller):
        def __call__(self, model, scene):
            (marks / str(os.getpid())).touch()
            die_once(scene)
            return Labeller.__call__(self, model, scene)

    monkeypatch.setattr(run, "Labeller", Dying)
    shared = label(folder, QUERIES, tmp_path / "shared", model=cluster)
    assert len({path.name for path in marks.iterdir()} - {str(os.getpid())}) >= 2
    assert min(alone.objects.values()) > 0
    assert shared.skipped == alone.skipped != {}
    assert contents(shared.folder) == contents(alone.folder)


def test_index_gives_one_processs_store_though_a_worker_is_killed(
    cluster, folder, tmp_path, monkeypatch, die_once
):
    def stored(name, runner):
        update = Index(tmp_path / name, runner).update(folder)
        with open_store(tmp_path / name / FILE) as store:
            return update, {n: (file, store.scene(n)) for n, file in store.files().items()}

    def map_dying(runner, paths, job):
        return map_photos(runner, paths, lambda model, scene: die_once(scene) or job(model, scene))

    alone = stored("alone", cluster.model)
    monkeypatch.setattr(updating, "map_photos", map_dying)
    assert stored("shared", cluster) == alone
    assert len(alone[1]) == 5


def test_a_jobs_error_reaches_the_caller_as_it_is(cluster, folder):
    with pytest.raises(QueryError, match=r"^the query '' is empty$"):
        list(map_photos(cluster, [folder / "cat.jpg"], lambda model, scene: model.find(scene, "")))


def test_a_local_cluster_stays_on_loopback_and_has_no_api_server(cluster):
    addresses = set()
    for process in psutil.Process().children(recursive=True):
        try:
            assert not any(part.endswith("dashboard.py") for part in process.cmdline())
            ends = [end for c in process.net_connections() for end in (c.laddr, c.raddr) if end]
        except psutil.NoSuchProcess:
            continue
        addresses |= {ip_address(end.ip.removeprefix("::ffff:")) for end in ends}
    assert addresses
    assert all(address.is_loopback for address in addresses)


def test_what_cannot_run_is_refused(cluster, folder):
    crowd = Cluster(workers=3, device="cpu")
    crowd.model = cluster.model
    with pytest.raises(SyngroundError, match="2 cores and 0 GPUs: too few for 3 workers"):
        list(map_photos(crowd, [folder / "cat.jpg"], print))
    with pytest.raises(SyngroundError, match="workers need Ray"):
        open_runner(None, 2)


def test_outcomes_keep_the_order_of_the_paths(cluster, folder):
    paths = [folder / name for name in ("lost.jpg", "cat.jpg", "damaged.jpg", "lost.jpg")]
    outcomes = list(map_photos(cluster.model, paths, lambda _, scene: scene.width))
    assert [path for path, _ in outcomes] == paths
    assert [type(outcome) for _, outcome in outcomes] == [PhotoError, int, PhotoError, PhotoError]
