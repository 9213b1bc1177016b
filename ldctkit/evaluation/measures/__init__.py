"""The metrics, in the order in which they are shown."""

from ldctkit.evaluation.measures import (
    features,
    fidelity,
    lesions,
    niqe,
    noise,
    phantom,
    regions,
    residual,
    specks,
    thresholds,
    time_curves,
)

METRICS = (
    fidelity.Fidelity,
    niqe.Niqe,
    features.FeatureDistances,
    fidelity.TemporalSsim,
    noise.NoiseLevel,
    noise.NoiseTexture,
    residual.Bias,
    residual.Anatomy,
    specks.Specks,
    thresholds.Calcium,
    thresholds.Emphysema,
    regions.Cnr,
    regions.Resolution,
    time_curves.TimeCurves,
    lesions.Lesions,
    phantom.Phantom,
)
