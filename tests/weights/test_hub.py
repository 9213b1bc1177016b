import os

import pytest

from ldctkit import LdctkitError
from ldctkit.methods.aide.anatomy import load_describer
from ldctkit.methods.aide.options import AnatomyOptions


def test_loading_biomedclip_turns_the_hubs_telemetry_off(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_TELEMETRY", raising=False)
    with pytest.raises(LdctkitError, match="cannot load BiomedCLIP"):
        load_describer(AnatomyOptions(anatomy="biomedclip", biomedclip_folder=tmp_path), "cpu")
    assert os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"
