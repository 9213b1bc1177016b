import numpy as np
import pytest

from ldctkit.physics.phantoms import body_phantom, perfusion_phantom


def test_the_body_has_its_tissues_at_their_places():
    phantom = body_phantom((360, 360), slices=1)
    (hu,) = phantom.hu
    assert phantom.spacing_mm == (1, 1)
    places_mm = {  # x and y from the centre
        (-175, -175): -1000,
        (-70, -50): 105,  # liver
        (-88, -22): 70,  # its largest lesion
        (15, 26): 190,  # aorta
        (0, 54): 230,  # marrow
        (52, 66): -650,  # ground-glass nodule
    }
    assert {(x, y): hu[180 + y, 180 + x] for x, y in places_mm} == pytest.approx(places_mm, abs=1)
    assert (hu == -850).mean() > 0.03
    assert hu.max() == 850


@pytest.mark.parametrize("shape", [(16, 16), (65, 97), (97, 65)])
def test_any_matrix_holds_the_whole_body_and_slices_differ(shape):
    hu = body_phantom(shape, slices=2).hu
    assert (hu.shape, hu.dtype) == ((2, *shape), np.float32)
    assert hu.min() == pytest.approx(-1000) and hu.max() > 0
    assert (hu[:, [0, -1]] == -1000).all()
    assert (hu[0] != hu[1]).any()
    assert np.array_equal(hu, body_phantom(shape, slices=2).hu)


def test_every_pixel_of_a_perfused_region_follows_its_curve():
    phantom = perfusion_phantom((128, 128), frames=20, interval_s=1.5)
    for name, mask in phantom.masks.items():
        assert mask.sum() > 10
        assert np.abs(phantom.hu[:, mask] - phantom.curves_hu[name][:, None]).max() < 1e-3
    order = ("right_ventricle", "left_ventricle", "myocardium", "defect")
    assert [phantom.times_s[phantom.curves_hu[name].argmax()] for name in order] == [6, 12, 18, 22.5]
    assert np.ptp(phantom.curves_hu["defect"]) < np.ptp(phantom.curves_hu["myocardium"]) / 2
