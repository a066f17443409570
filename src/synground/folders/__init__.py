"""Run a job on every photo of a collection, in this process or on a Ray cluster."""

from synground.folders.cluster import Cluster
from synground.folders.jobs import Job
from synground.folders.running import Runner, map_photos, model_of, open_runner

__all__ = ["Cluster", "Job", "Runner", "map_photos", "model_of", "open_runner"]
