"""Run this with pytest, once the plugin is installed."""

from ldctkit.plugin import check_method


def test_the_method_keeps_the_contract():
    check_method("median")
    check_method("median", radius=2)
