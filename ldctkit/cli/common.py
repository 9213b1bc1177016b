"""Arguments and options that several commands take."""

from typing import Annotated

import typer

Source = Annotated[
    str, typer.Argument(metavar="IN", help="A folder tree or archive of CT, or one DICOM or volume file.")
]
Out = Annotated[str, typer.Argument(metavar="OUT", help="A folder, which will mirror IN; for one series, a file name.")]
Device = Annotated[str, typer.Option(metavar="DEVICE", help="auto, cpu, cuda, cuda:N or mps.")]
Json = Annotated[bool, typer.Option("--json", help="Print results as JSON.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress, and of a batch only its failures.")]
