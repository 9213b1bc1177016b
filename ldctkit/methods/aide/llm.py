"""Ask a language model for the expert. It is sent names of structures and their probabilities, and nothing else."""

import json
import os

import openai

from ldctkit.core.errors import LdctkitError, UsageError
from ldctkit.io.series import one_line
from ldctkit.methods.aide.experts import GENERAL, Experts
from ldctkit.methods.aide.options import AideOptions
from ldctkit.methods.aide.structures import Description, rounded

_INSTRUCTIONS = (
    "You choose the denoising model for a run of CT slices. The slices, and the anatomy that each expert was trained "
    "on, are given as probabilities of anatomical structures. Choose the expert whose anatomy is closest to that of "
    'the slices. Answer with JSON only: {"expert": "<name>"}.'
)
_IF_NONE_FITS = f' Choose "{GENERAL}" if none fits, as for limbs or a phantom.'
_WAY_OUT = "drop `agent='llm'` to select by best fit"


class LanguageModelAgent:
    def __init__(self, options: AideOptions, experts: Experts, offers_general: bool = True) -> None:
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not key and options.llm_url is None:
            raise UsageError("`agent='llm'` needs a key in OPENAI_API_KEY, or a local server named by `llm_url`")
        if not (key.isascii() and key.isprintable()):  # the HTTP library would quote the key in its error
            raise UsageError("OPENAI_API_KEY holds characters that no key has; set it again")
        self.options = options
        self.experts = experts
        self.names = [*experts, GENERAL] if offers_general else list(experts)
        self.instructions = _INSTRUCTIONS + _IF_NONE_FITS if offers_general else _INSTRUCTIONS
        try:
            # The client insists on a key, even for a server that wants none.
            self.client = openai.OpenAI(
                api_key=key or "none", base_url=options.llm_url, timeout=options.llm_timeout, max_retries=1
            )
        except Exception as error:  # the class is that of whichever HTTP library the client uses
            raise UsageError(f"the language model's address is not valid ({one_line(error)})") from error
        self.server = self.client.base_url.netloc.decode()

    def __call__(self, anatomy: Description) -> str:
        reply = self._ask(anatomy)
        try:
            message = json.loads(reply)["choices"][0]["message"]
            refusal, content = message.get("refusal"), message.get("content")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._failure("sent something that is not a chat completion", "check `llm_url`") from error
        if refusal:
            raise self._failure(f"refused: {_excerpt(refusal)}", "try another `llm_model`")
        try:
            return self.names[self.names.index(json.loads(content)["expert"])]
        except (ValueError, LookupError, TypeError) as error:
            problem = f"answered {_excerpt(content)}, which is not JSON naming one of {', '.join(self.names)}"
            raise self._failure(problem, "use a server and a model that follow a JSON schema") from error

    def _ask(self, anatomy: Description) -> bytes:
        question = {"experts": {name: rounded(one) for name, one in self.experts.items()}, "slices": rounded(anatomy)}
        schema: dict[str, object] = {
            "type": "object",
            "properties": {"expert": {"type": "string", "enum": self.names}},
            "required": ["expert"],
            "additionalProperties": False,
        }
        try:
            return self.client.chat.completions.with_raw_response.create(
                model=self.options.llm_model,
                messages=[
                    {"role": "system", "content": self.instructions},
                    {"role": "user", "content": json.dumps(question)},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "selection", "strict": True, "schema": schema},
                },
                temperature=0,
            ).content
        except openai.APITimeoutError as error:
            problem = f"did not answer within {self.options.llm_timeout:g} s"
            raise self._failure(problem, "raise `llm_timeout`") from error
        except openai.APIConnectionError as error:
            raise self._failure("cannot be reached", "check `llm_url` and the network") from error
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:  # the reply may quote the key
            raise self._failure(f"denied access (HTTP {error.status_code})", "check OPENAI_API_KEY") from error
        except openai.APIStatusError as error:
            said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
            problem = f"failed with HTTP {error.status_code}: {_excerpt(said)}"
            raise self._failure(problem, "check `llm_model` and the server") from error

    def _failure(self, problem: str, fix: str) -> LdctkitError:
        return LdctkitError(f"the language model at {self.server} {problem}; {fix}, or {_WAY_OUT}")


def _excerpt(reply: object) -> str:
    """A server's words, on one line and without control codes."""
    return ascii(str(reply or "")[:160])
