"""Files of earlier format versions, changed in memory into the current one. Each step goes up one version."""

from typing import Any

import numpy as np

from samevoice.arrays import Arrays

Contents = tuple[dict[str, Any], Arrays]


def system_from_1(header: dict[str, Any], arrays: Arrays) -> Contents:
    """Branches get fingerprints of their own, and both ways of choosing a transform become one set of weights."""
    renamed = {"usual_fit": "default_reference", "rivals": "references"}
    arrays = {renamed.get(group := name.partition("/")[0], group) + name[len(group) :]: arrays[name] for name in arrays}
    dims = len(arrays["default_reference/matrix"])
    for index, (_, bias) in enumerate(header["transforms"]):
        trained = arrays.pop(f"cues/{index}", None)
        arrays[f"selectors/{index}"] = np.r_[1.0, np.zeros(2 * dims), bias] if trained is None else np.r_[0.0, trained]
    branches = [(name, f"{header['fingerprint']}-{index}") for index, name in enumerate(header["branches"])]
    return header | {"branches": branches, "transforms": [name for name, _ in header["transforms"]]}, arrays


def voiceprint_from_1(header: dict[str, Any], arrays: Arrays) -> Contents:
    """An entry for each system becomes one for each branch."""
    places: dict[tuple[int, int], int] = {}
    moved: Arrays = {}
    for name, array in arrays.items():
        entry, branch, own = name.split("/", 2)
        moved[f"{places.setdefault((int(entry), int(branch)), len(places))}/{own}"] = array
    earlier = header["entries"]
    entries = [earlier[at] | {"fingerprint": f"{earlier[at]['fingerprint']}-{branch}"} for at, branch in places]
    return header | {"entries": entries}, moved


SYSTEM_STEPS = (system_from_1,)
VOICEPRINT_STEPS = (voiceprint_from_1,)
