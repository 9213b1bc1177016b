"""Describe slices with BiomedCLIP, by their likeness to a caption per structure."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import torch
from PIL import Image

from ldctkit.core.errors import LdctkitError
from ldctkit.core.geometry import Geometry
from ldctkit.core.stack import Chunk, FloatArray
from ldctkit.io.series import one_line
from ldctkit.methods.aide.structures import HEAD, OTHER, REGIONS_OF_STRUCTURE, Description

CAPTIONS = {name: f"a CT image of the {name}" for name in REGIONS_OF_STRUCTURE if name != HEAD} | {
    OTHER: "a CT image of a limb or a test phantom"  # or these would be forced on one of the 20 structures
}
_WINDOW_HU = (-160, 240)  # it learned from figures in papers, so it gets the usual soft-tissue window


class BiomedClip:
    def __init__(self, source: str | Path, device: str) -> None:
        """`source` is a name on the hub, or a folder."""
        name = f"local-dir:{source}" if isinstance(source, Path) else f"hf-hub:{source}"
        try:
            self.model, self.preprocess = open_clip.create_model_from_pretrained(
                name, device=device, **_local_text_model(source)
            )
            tokens = open_clip.get_tokenizer(name)(list(CAPTIONS.values()))
            if len(tokens.unique(dim=0)) < len(CAPTIONS):  # transformers makes do with an empty vocabulary
                raise LdctkitError("its tokenizer's vocabulary is missing")
        except Exception as error:  # the hub, transformers, timm and torch each raise their own
            raise LdctkitError(
                f"cannot load BiomedCLIP from {source} ({one_line(error)}); "
                "give a whole copy with `biomedclip_folder`, or use `anatomy='builtin'`"
            ) from error
        self.device = device
        with torch.inference_mode():
            self.captions = self.model.eval().encode_text(tokens.to(device), normalize=True)

    @torch.inference_mode()
    def describe(self, chunk: Chunk, geometry: Geometry) -> list[Description]:
        images = torch.stack([self.preprocess(picture(hu, geometry)) for hu in chunk.hu]).to(self.device)
        logits = self.model.logit_scale.exp() * self.model.encode_image(images, normalize=True) @ self.captions.T
        return [dict(zip(CAPTIONS, row, strict=True)) for row in logits.softmax(dim=1).tolist()]


def picture(hu: FloatArray, geometry: Geometry) -> Image.Image:
    """The slice as a paper would print it: front up, and the patient's right on the left."""
    across, down = geometry.row_direction, geometry.column_direction
    if abs(across[1]) > abs(across[0]):
        hu, across, down = hu.T, down, across
    upright = hu[:: 1 if down[1] > 0 else -1, :: 1 if across[0] > 0 else -1]
    return Image.fromarray(np.interp(upright, _WINDOW_HU, (0, 255)).round().astype(np.uint8)).convert("RGB")


def _local_text_model(source: str | Path) -> dict[str, Any]:
    """open_clip asks the hub for the text model's config.json, even with a local folder. Prefer the folder's."""
    if not (isinstance(source, Path) and (source / "config.json").is_file()):
        return {}
    text = json.loads((source / "open_clip_config.json").read_bytes())["model_cfg"]["text_cfg"]
    return {"text_cfg": text | {"hf_model_name": str(source), "hf_model_pretrained": False}}
