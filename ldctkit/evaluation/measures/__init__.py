"""The metrics, in the order in which they are shown."""

from ldctkit.evaluation.measures import features, fidelity, lesions, niqe, noise, regions, residual, time_curves

METRICS = (
    fidelity.Fidelity,
    niqe.Niqe,
    features.FeatureDistances,
    fidelity.TemporalSsim,
    noise.NoiseLevel,
    noise.NoiseTexture,
    residual.Bias,
    residual.Anatomy,
    regions.Cnr,
    regions.Resolution,
    time_curves.TimeCurves,
    lesions.Lesions,
)
