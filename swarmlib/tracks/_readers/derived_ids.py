"""The ids of the further segments or branches of a track."""

import itertools
from collections.abc import Container


def generate_derived_ids(agent_id: int | str, count: int, existing_ids: Container) -> list[str]:
    """Return `count` ids such as "7/2" and "7/3" for agent 7, that are not in `existing_ids`."""
    candidate_ids = (f"{agent_id}/{suffix}" for suffix in itertools.count(2))
    unused_ids = (candidate for candidate in candidate_ids if candidate not in existing_ids)
    return list(itertools.islice(unused_ids, count))
