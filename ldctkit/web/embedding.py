"""Put the viewer and real HU inside a single HTML file."""

import base64
import json
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from ldctkit.core.stack import spread_over
from ldctkit.core.threads import map_in_threads
from ldctkit.web.frames import Frame
from ldctkit.web.scene import Scene

_VIEWER = Path(__file__).with_name("viewer")
_ENTRY = "embedded.js"


@dataclass(frozen=True)
class EmbeddedViewer:
    html: Markup
    indices: tuple[int, ...]
    """The slices that it holds, ascending."""


def viewer_assets() -> Markup:
    """The style and the scripts, for the head of a page that has embedded viewers."""
    modules, wanted = {}, [_ENTRY]
    for name in wanted:
        text = (_VIEWER / name).read_text("utf-8")
        wanted += sorted(set(re.findall(r'from "\./(.+?)"', text)) - set(wanted))
        text = text.replace('from "./', 'from "viewer/')  # a data URL has no folder to be relative to
        modules[f"viewer/{name}"] = "data:text/javascript;base64," + base64.b64encode(text.encode()).decode()
    return Markup(
        f"<style>{(_VIEWER / 'viewer.css').read_text('utf-8')}</style>\n"
        f'<script type="importmap">{json.dumps({"imports": modules})}</script>\n'
        f'<script type="module">import "viewer/{_ENTRY}";</script>'
    )


def embed_viewer(scene: Scene, id: str, max_bytes: int, required: Iterable[int] = ()) -> EmbeddedViewer:
    """Hold the required slices and the opening one, and as many more as fit, spread evenly over the scans."""

    def packed(index: int) -> list[str]:
        return [_compressed(Frame.read(stack, index)) for stack in scene.scans.values()]

    total, needed = len(scene.first), sorted({scene.start_index, *map(int, required)})
    frames = dict(zip(needed, map_in_threads(packed, needed), strict=True))
    sizes = [len(json.dumps(texts)) + 10 for texts in frames.values()]
    room = max_bytes - len(json.dumps(scene.describe(range(total), reformats=True))) - sum(sizes) - 200
    others = [index for index in range(total) if index not in frames]
    while others and (count := min(len(others), int(room // np.mean(sizes)))) > 0:
        chosen = [others[place] for place in spread_over(len(others), count)]
        for index, texts in zip(chosen, map_in_threads(packed, chosen), strict=True):
            sizes.append(len(json.dumps(texts)) + 10)
            if sizes[-1] <= room:
                frames[index], room = texts, room - sizes[-1]
        others = sorted(set(others) - set(chosen))
    is_whole = len(frames) == total
    data = {"scene": scene.describe(None if is_whole else sorted(frames), reformats=is_whole), "frames": frames}
    template = Markup('<div class="ct-viewer embedded" id="{}"><script type="application/json">{}</script></div>')
    return EmbeddedViewer(template.format(id, htmlsafe_json_dumps(data)), tuple(sorted(frames)))


def _compressed(frame: Frame) -> str:
    """Differences along each row are small. Zigzag coded, their high bytes are nearly all 0, so those go apart."""
    steps = np.diff(frame.counts, prepend=np.int16(0))
    zigzag = ((steps << 1) ^ (steps >> 15)).astype("<i2")
    data = np.array(frame.step_hu, "<f4").tobytes() + zigzag.view(np.uint8).reshape(-1, 2).T.tobytes()
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return base64.b64encode(packer.compress(data) + packer.flush()).decode()
