"""Small things of the same kind as what A-IDE works with."""

import json

import numpy as np

from ldctkit.io.arrays import ArrayStack
from ldctkit.io.export import read_export
from ldctkit.methods.aide.anatomy.builtin import CLASSES

TEXT_MODEL = "stand-in/text-model"


def completion(content, **more):
    return {"choices": [{"index": 0, "message": {"role": "assistant", "content": content, **more}}]}


def only_stack(folder):
    (series,) = read_export(folder).series
    (stack,) = series.stacks
    return stack


def lettered_stack(letters, step_mm=5.0, time_points=1):
    """Noise, in slices whose first pixel tells `LetterReader` their region: c, a, p or o."""
    hu = np.random.default_rng(0).normal(40, 20, (time_points, len(letters), 64, 64))
    hu[..., 0, 0] = ["capo".index(letter) for letter in letters]
    return ArrayStack(hu, slice_step_mm=step_mm)


class LetterReader:
    def __init__(self):
        self.seen = []

    def describe(self, chunk, geometry):
        self.seen += chunk.indices
        return [{region: 0.91 if region == CLASSES[int(hu[0, 0])] else 0.03 for region in CLASSES} for hu in chunk.hu]


def write_small_clip(folder):
    """BiomedCLIP's layout and architecture, a timm ViT beside a BERT from a second repository, with random weights."""
    import open_clip
    import torch
    import transformers

    from ldctkit.methods.aide.anatomy.biomedclip import CAPTIONS

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set(" ".join(CAPTIONS.values()).lower().split()))]
    (folder / "vocab.txt").write_text("\n".join(words))
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer", "do_lower_case": true}')
    transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        initializer_range=0.5,
    ).save_pretrained(folder)
    vision = {"timm_model_name": "test_vit", "timm_pool": "", "timm_proj": "linear", "image_size": 160}
    text = {
        "hf_model_name": TEXT_MODEL,
        "hf_tokenizer_name": TEXT_MODEL,
        "hf_proj_type": "mlp",
        "hf_pooler_type": "cls_last_hidden_state_pooler",
        "context_length": 256,
    }
    torch.manual_seed(0)
    model = open_clip.CustomTextCLIP(16, vision, text | {"hf_model_name": str(folder), "hf_model_pretrained": False})
    torch.save(model.state_dict(), folder / "open_clip_pytorch_model.bin")
    settings = {"model_cfg": {"embed_dim": 16, "vision_cfg": vision, "text_cfg": text}}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    return folder
