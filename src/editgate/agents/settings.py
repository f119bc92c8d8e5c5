"""The settings that name an agent: a model or a command."""

from dataclasses import dataclass, replace

from editgate.errors import UsageError

PROVIDERS = ("anthropic", "openai")


@dataclass(frozen=True)
class AgentSettings:
    """A model or a command. It holds no key, so it can be pickled and recorded."""

    model: str | None = None  # PROVIDER:ID
    base_url: str | None = None  # as the provider's SDK takes it
    command: str | None = None
    system: str | None = None  # instructions of your own, put before editgate's
    max_tokens: int | None = None
    temperature: float | None = None  # sent only where the API takes one
    tools: bool = True  # False: the model cannot read or search, and answers in text
    timeout: float = 1800.0  # for one request, or one run of the command

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.command):
            raise UsageError("Name one agent: --model PROVIDER:ID or --command CMD.")
        if self.model and (self.provider not in PROVIDERS or not self.model_id):
            raise UsageError(
                f"The model {self.model!r} must be written anthropic:ID or openai:ID. "
                "For llama.cpp, vLLM or Ollama, use openai:ID with --base-url."
            )
        if self.base_url and not self.model:
            raise UsageError("--base-url goes with --model.")
        if self.base_url and not self.base_url.startswith(("http://", "https://")):
            raise UsageError("The base URL must start with http:// or https://.")

    @property
    def provider(self) -> str:
        return (self.model or "").partition(":")[0]

    @property
    def model_id(self) -> str:
        return (self.model or "").partition(":")[2]

    @property
    def name(self) -> str:
        return self.model or "command"

    def stronger(self, model: str, base_url: str | None = None) -> "AgentSettings":
        """These settings for another model. One of the same provider keeps the base URL."""
        same = model.partition(":")[0] == self.provider
        url = base_url or (self.base_url if same else None)
        return replace(self, model=model, base_url=url, command=None)
