"""Group training slices by anatomy, and name and describe each group."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ldctkit.methods.aide.experts import Experts, fits
from ldctkit.methods.aide.structures import HEAD, OTHER, TRUNK, Description, likeliest, mean_description

_COMPONENTS = 2
REGION_EXPERTS: Experts = {region: {region: 1.0} for region in (*TRUNK, HEAD)}


@dataclass(frozen=True)
class Cluster:
    name: str
    description: Description
    members: tuple[int, ...]
    """Places in the list of descriptions."""


def k_means_clusters(
    descriptions: Sequence[Description], count: int, seed: int, with_other: bool = False
) -> list[Cluster]:
    """PCA to two dimensions, then k-means (section 3.3). Largest first, each named for its likeliest structure."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA

    # "Other" is no one anatomy: an expert for limbs would be given necks and phantoms too.
    places = np.array([place for place, one in enumerate(descriptions) if with_other or likeliest(one)[0] != OTHER])
    probabilities = np.array([list(descriptions[place].values()) for place in places])
    count = min(count, len(np.unique(probabilities, axis=0)))
    if count < _COMPONENTS:
        return []
    points = PCA(_COMPONENTS, svd_solver="full").fit_transform(probabilities)
    labels = KMeans(count, n_init=10, random_state=seed % 2**32).fit_predict(points)
    clusters: list[Cluster] = []
    leading: list[str] = []
    for members in sorted((places[labels == label].tolist() for label in np.unique(labels)), key=len, reverse=True):
        description = mean_description([descriptions[place] for place in members])
        leading.append(name := likeliest(description)[0].replace(" ", "-"))
        number = leading.count(name)
        clusters.append(Cluster(name if number == 1 else f"{name}-{number}", description, tuple(members)))
    return clusters


def clusters_of(descriptions: Sequence[Description], experts: Experts) -> list[Cluster]:
    """The slices that best fit each of these experts; there may be none."""
    best = [max(scores, key=scores.__getitem__) for scores in (fits(one, experts) for one in descriptions)]
    return [
        Cluster(name, description, tuple(place for place, chosen in enumerate(best) if chosen == name))
        for name, description in experts.items()
    ]
