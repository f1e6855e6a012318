import os
import signal
import socket

import pytest

from haarcade import annotate
from haarcade.annotation import pools
from haarcade.errors import HaarcadeError

pytestmark = pytest.mark.slow
distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(library, tmp_path, contents):
    photos = library(*(f"{n % 3}/{n}.jpg" for n in range(200)), "blank.png")
    (photos / "broken.jpg").write_text("words")
    options = {"formats": "csv,coco,voc", "min_size": 40}
    local = annotate(photos, tmp_path / "local", **options)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=str(tmp_path / "dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        victims = list(client.run(os.getpid).values())

        def kill_one(summary):
            if summary.finished == 20:
                os.kill(victims.pop(), signal.SIGKILL)

        address = cluster.scheduler_address
        remote = annotate(photos, tmp_path / "far", cluster=address, progress=kill_one, **options)
    assert len(victims) == 1
    assert (remote.annotated, remote.failures) == (201, local.failures)
    assert contents(tmp_path / "far") == contents(tmp_path / "local")


def test_an_absent_scheduler_is_named(library, out, monkeypatch):
    monkeypatch.setattr(pools, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(HaarcadeError, match="cannot reach"):
            annotate(library("blank.jpg"), out, cluster=address)
