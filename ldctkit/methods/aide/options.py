"""The options of A-IDE, for denoising and for training."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ldctkit.core.errors import UsageError
from ldctkit.core.options import changed_options, option
from ldctkit.methods.learned.options import PUBLISHED_INPUTS, NetworkOptions, size_option

BIOMEDCLIP = "microsoft/BiomedCLIP-PubMedBERT_256-vit_base_patch16_224"
ARCHITECTURE = {"width": 32, "kernel": 3, "unshuffle": 2, "inputs": "local-noise"}
PUBLISHED = {"width": 96, "kernel": 5, "unshuffle": 1, "inputs": PUBLISHED_INPUTS}  # RED-CNN's own (Chen et al. 2017)


@dataclass(frozen=True)
class AnatomyOptions:
    anatomy: Literal["builtin", "biomedclip"] = option(
        "builtin", "What describes each slice's anatomy: the shipped classifier, or BiomedCLIP (a download)."
    )
    biomedclip_name: str = option(BIOMEDCLIP, "BiomedCLIP's name on the Hugging Face hub.", private=True)
    biomedclip_folder: Path | None = option(None, "Load BiomedCLIP from this folder instead.", private=True)  # noqa: RUF009

    def __post_init__(self) -> None:
        if self.anatomy != "biomedclip":
            self._refuse("biomedclip_", "needs `anatomy='biomedclip'`")
        if self.biomedclip_folder:
            self._refuse("biomedclip_name", "cannot be combined with `biomedclip_folder`")

    def _refuse(self, prefixes: str | tuple[str, ...], why: str) -> None:
        """Refuse options that were given and would have no effect."""
        for name in changed_options(self):
            if name.startswith(prefixes):
                raise UsageError(f"`{name}` {why}")


@dataclass(frozen=True)
class AideOptions(NetworkOptions, AnatomyOptions):
    expert: str | None = option(
        None, "Give every slice to this expert: chest, abdomen, pelvis, head or general, as shipped."
    )
    agent: Literal["best-fit", "llm"] = option(
        "best-fit", "What selects experts: the closest description, or a language model, which is sent probabilities."
    )
    llm_model: str = option("gpt-4o", "The language model. Its key is read from OPENAI_API_KEY.", private=True)
    llm_url: str | None = option(None, "An OpenAI-compatible server, such as http://127.0.0.1:8080/v1.", private=True)
    llm_timeout: float = option(20.0, "Seconds to wait for the language model.", min=0.1, max=600)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.agent != "llm":
            self._refuse("llm_", "needs `agent='llm'`")
        if self.expert is not None:
            self._refuse(("agent", "anatomy"), "cannot be combined with `expert`, which leaves nothing to select")
        if self.llm_url is not None and not self.llm_url.lower().startswith(("http://", "https://")):
            raise UsageError("`llm_url` must start with http:// or https://, as in http://127.0.0.1:8080/v1")


@dataclass(frozen=True)
class TrainingOptions(AnatomyOptions):
    clusters: Literal["k-means", "regions"] = option(
        "k-means", "One expert for each of three clusters found in the scans, or for each region."
    )
    width: int | None = size_option("Channels", ARCHITECTURE["width"], PUBLISHED["width"], 4, 96)
