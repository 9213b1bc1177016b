"""A-IDE's training plan: a general model on all slices, then an expert for each cluster.

Ours are fine-tuned from the general model, each on what matters in its region. The paper's are trained alike and apart.
"""

import copy

from ldctkit.core.errors import UsageError
from ldctkit.methods.aide.anatomy import describe_stack, load_describer
from ldctkit.methods.aide.clustering import REGION_EXPERTS, Cluster, clusters_of, k_means_clusters
from ldctkit.methods.aide.experts import GENERAL
from ldctkit.methods.aide.network import RedCnn
from ldctkit.methods.aide.options import ARCHITECTURE, PUBLISHED, TrainingOptions
from ldctkit.methods.aide.structures import HEAD, in_regions, likeliest
from ldctkit.methods.learned.plan import TrainedModel, TrainingSession, starting_network
from ldctkit.methods.objective import ANY_ANATOMY, Focus

_CLUSTERS = 3
_MIN_SLICES = 4
_FOCUS = {
    "chest": Focus((-1350.0, 240.0), lesion_radii_px=(1.0, 8.0), dark_lesion_share=0.15),  # nodules, in the lung window
    "abdomen": Focus((-100.0, 240.0), 0.25, (0.8, 10.0), dark_lesion_share=0.55),  # metastases, and stones
    "pelvis": Focus((-160.0, 400.0), 0.3, (0.8, 6.0), dark_lesion_share=0.25),  # stones, nodes and bone
    HEAD: Focus((0.0, 80.0), 0.1, (1.0, 10.0), dark_lesion_share=0.5, added_noise_hu=(3.0, 20.0)),
}
_EXPERT_SHARE = 0.08  # of the time, for each; what the general model learns, all of them inherit


def train(options: TrainingOptions, session: TrainingSession) -> TrainedModel:
    if session.as_published and options.clusters != "k-means":
        raise UsageError(
            "the paper finds its clusters by k-means, and `as_published` was given; drop it, or `clusters`"
        )
    defaults = PUBLISHED if session.as_published else ARCHITECTURE
    general, architecture = starting_network(RedCnn, {"width": options.width}, defaults, session.initial)
    clusters = [
        cluster
        for cluster in _clusters(options, session)
        if sum(not session.slices[place].held_out for place in cluster.members) >= _MIN_SLICES
    ]
    if session.as_published:
        start, share = copy.deepcopy(general), 1 / (1 + len(clusters))
    else:
        start, share = general, _EXPERT_SHARE
    has_weights = session.initial is not None
    session.fit(GENERAL, general, fine_tune=has_weights, share=1 - share * len(clusters))
    networks = {GENERAL: general}
    for cluster in clusters:
        networks[cluster.name] = expert = copy.deepcopy(start)
        focus = _FOCUS.get(likeliest(in_regions(cluster.description))[0], ANY_ANATOMY)
        fine_tune = has_weights or start is general
        session.fit(cluster.name, expert, fine_tune=fine_tune, share=share, among=cluster.members, focus=focus)
    experts = {cluster.name: cluster.description for cluster in clusters}
    extras = {"anatomy": options.anatomy, "clusters": options.clusters, "experts": experts}
    return TrainedModel(architecture, networks, extras)


def _clusters(options: TrainingOptions, session: TrainingSession) -> list[Cluster]:
    describer = load_describer(options, session.device)
    stacks = dict.fromkeys(item.stack for item in session.slices)
    profiles = {stack: describe_stack(describer, stack, session.progress, session.as_published) for stack in stacks}
    descriptions = [
        profiles[item.stack].at(item.stack.geometry.slices[item.index].position_mm) for item in session.slices
    ]
    if options.clusters == "regions":
        return clusters_of(descriptions, REGION_EXPERTS)
    return k_means_clusters(descriptions, _CLUSTERS, session.seed, with_other=session.as_published)
