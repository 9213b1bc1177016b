"""What must come before any use of the model hub."""

import os


def turn_off_hub_telemetry() -> None:
    """Call before huggingface_hub is imported, which reads this once. It also spares a request that can hang."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
