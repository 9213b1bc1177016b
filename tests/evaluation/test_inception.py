import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file

from ldctkit import LdctkitError, evaluate
from ldctkit.evaluation.inception import HUB_MODEL, Inception
from ldctkit.metrics.distributions import frechet_distance, kernel_distance
from ldctkit.metrics.windows import SOFT_TISSUE
from tests.support.scans import save


def test_features_are_those_of_timms_own_model(inception):
    image = np.random.default_rng(0).random((1, 299, 299), np.float32)
    model = timm.create_model(HUB_MODEL.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    with torch.no_grad():
        expected = model((torch.from_numpy(image)[:, None] - mean) / deviation)
    assert inception.features(image) == pytest.approx(expected.numpy(), abs=1e-3)


def test_fid_and_kid_pool_the_slices_of_a_tree_and_name_a_local_file(inception, versions, tmp_path):
    torch.save(load_file(huggingface_hub.try_to_load_from_cache(HUB_MODEL, "model.safetensors")), tmp_path / "own.pth")
    for name in ("low", "full"):
        save(tmp_path / name / "a", versions[name][:2])
        save(tmp_path / name / "b", versions[name][2:3])
    result = evaluate(
        tmp_path / "low", reference=tmp_path / "full", metrics="fid,kid", inception_weights=tmp_path / "own.pth"
    )
    features = [inception.features(SOFT_TISSUE.scale(versions[name][:3])) for name in ("low", "full")]
    assert result.scores["test"]["fid"].mean == pytest.approx(frechet_distance(*features), rel=1e-2)
    assert result.scores["test"]["kid"].mean == pytest.approx(kernel_distance(*features).mean, rel=1e-2)
    assert "local file with SHA-256" in result.conventions["FID and KID"]
    assert "two slices" in result.results[1].missing["fid"]


@pytest.mark.parametrize("name", ["absent.pth", "text.pth", "text.safetensors"])
def test_a_file_without_the_weights_is_refused(tmp_path, name):
    for suffix in ("pth", "safetensors"):
        (tmp_path / f"text.{suffix}").write_text("not weights")
    with pytest.raises(LdctkitError, match=name):
        Inception(tmp_path / name, "cpu")
