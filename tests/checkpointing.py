"""Checkpoints in memory."""

from wowcast.state.checkpoints.pages import split
from wowcast.state.checkpoints.restore import restore


def saved(stages):
    """Manifests by stage, and pages by name."""
    manifests, pages = {}, {}
    for name, stage in stages.items():
        manifests[name], own = split(stage)
        pages |= {f"{name}/{page}": data.tobytes() for page, data in own.items()}
    return manifests, pages


def restored(stages, checkpoint):
    manifests, pages = checkpoint
    restore(stages, manifests, pages.__getitem__)
    return stages
