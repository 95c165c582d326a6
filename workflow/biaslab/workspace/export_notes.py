"""Say which files in results/ are not this config's, and which of another's a run has replaced."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from biaslab.pipeline.export_ledger import Origin
from biaslab.pipeline.exports import Export
from biaslab.pipeline.store import Records

_MOST_NAMED = 3


def stale_exports(
    own: Mapping[str, Origin], planned: Mapping[str, Export], records: Records
) -> dict[str, str]:
    """Path -> the config that wrote it."""
    return {
        path: origin.config
        for path, origin in own.items()
        if path not in planned or planned[path].stored_checksum(records) != origin.sha256
    }


def stale_notes(stale: Mapping[str, str], config: str) -> Iterator[str]:
    for other, paths in _by_config(stale).items():
        whose = "Out of date" if other == config else f"From another config ({other})"
        yield f"{whose}, and left in place: {paths}"


def replaced_notes(
    before: Mapping[str, Origin], after: Mapping[str, Origin], config: str
) -> Iterator[str]:
    replaced = {
        path: origin.config
        for path, origin in before.items()
        if origin.config != config and after.get(path, origin).sha256 != origin.sha256
    }
    for other, paths in _by_config(replaced).items():
        yield (
            f"Replaced what another config ({other}) had exported: {paths}\n"
            "The store keeps its results. Run it again to get them back."
        )


def _by_config(configs: Mapping[str, str]) -> dict[str, str]:
    paths = defaultdict(list)
    for path, config in sorted(configs.items()):
        paths[config].append(path)
    return {
        config: ", ".join(each[:_MOST_NAMED])
        + f" and {len(each) - _MOST_NAMED} more" * (len(each) > _MOST_NAMED)
        for config, each in paths.items()
    }
