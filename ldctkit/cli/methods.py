"""ldctkit methods"""

from typing import Any

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ldctkit.cli.common import Json
from ldctkit.cli.console import flag_of, plain, show, show_json
from ldctkit.cli.options import describe_option
from ldctkit.core.errors import LdctkitError
from ldctkit.core.options import describe_options
from ldctkit.methods.devices import available_devices
from ldctkit.methods.protocol import MethodSpec
from ldctkit.methods.registry import DEFAULT_METHOD, UnavailableMethod, installed_methods


def methods(json: Json = False) -> None:
    """List the methods with their options and weights, and the devices found."""
    found = [_describe(method) for method in installed_methods().values()]
    if json:
        show_json({"methods": found, "devices": available_devices()})
        return
    baselines = [method for method in found if method.get("baseline")]
    for method in found:
        if baselines and method is baselines[0]:
            show(Text("Baselines, which are classical filters to compare the methods with:\n"))
        title = method["name"] + (" (default)" if method["name"] == DEFAULT_METHOD else "")
        show(Text.assemble((plain(title), "bold"), plain(f": {method['summary']}")))
        table = Table.grid(padding=(0, 2))
        for rows, prefix in (("options", ""), ("training_options", "train "), ("weights", "")):
            for name, text in method.get(rows, {}).items():
                table.add_row(Text(plain(prefix + name), style="cyan"), Text(plain(text)))
        show(Padding(table, (0, 0, 1, 2), expand=False) if table.rows else "")
    show(Text.assemble(("devices", "bold"), f": {', '.join(available_devices())}"))


def _describe(method: MethodSpec | UnavailableMethod) -> dict[str, Any]:
    if isinstance(method, UnavailableMethod):
        return {"name": method.name, "available": False, "summary": f"unavailable ({method.reason})"}
    return {
        "name": method.name,
        "available": True,
        "baseline": method.is_baseline,
        "summary": method.summary,
        "options": {flag_of(info.name): describe_option(info) for info in describe_options(method.options)},
        "training_options": {
            flag_of(info.name): describe_option(info) for info in describe_options(method.training_options)
        },
        "weights": _card(method),
    }


def _card(spec: MethodSpec) -> dict[str, str]:
    if spec.weights is None:
        return {}
    from ldctkit.weights.model_file import load_model

    try:
        return dict(load_model(spec.weights).card.lines())
    except LdctkitError as error:
        return {"weights": str(error)}
