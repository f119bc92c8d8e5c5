"""The policy as a whole, and the sections that are too small for a module of their own."""

from typing import Annotated, Literal

from pydantic import Field

from editgate.depths import Depth
from editgate.policy.checks import CheckSpec
from editgate.policy.criteria import Criterion, Integrity
from editgate.policy.fields import Duration, Globs, Names, Section, Size
from editgate.policy.retry import EscalationStep, Retry, Route
from editgate.policy.sandbox import SandboxSettings
from editgate.policy.services import Service
from editgate.policy.store import StoreSettings
from editgate.policy.tools import EditTool

POLICY_FILE = "editgate.yaml"
LONGEST_DEADLINE = 3600  # of a hook


class Depths(Section):
    edit: Depth = "static"
    """How deeply each single edit within a task is checked."""
    finish: Depth = "full"
    """How deeply a finished task is checked."""


class ProxySettings(Section):
    deadline: Duration = 240
    """How long a finished reply may be held for checks and retries."""
    heartbeat: Duration = 10
    """The time between keep-alives on a stream that is being held."""
    rejected: Literal["withhold", "deliver"] = "withhold"
    """What becomes of an edit that has not passed when attempts or time run out."""
    finish_markers: Names = ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",)
    """Text in a tool call, or a tool's name, by which an agent ends its task."""
    text_edits: Literal["auto", "always", "never"] = "auto"
    """Whether a reply's text can be an edit. `auto`: when no tool on offer could write."""
    max_body: Annotated[Size, Field(gt=0)] = Size(64 * 10**6)
    """The largest request, and the largest reply that is held, once decompressed."""
    keep: Duration = 30 * 86400
    """How long hidden turns are stored after their last use."""
    warm: bool = True
    """Warm the gate in the background when the proxy starts."""


class HookSettings(Section):
    max_blocks: Annotated[int, Field(ge=0, le=100, strict=True)] = 5
    """The most times that one task's agent is sent back to work when it wants to stop."""
    deadline: Annotated[Duration, Field(le=LONGEST_DEADLINE)] = 540
    """The longest that a hook may check, up to 1h. Past it, the check counts as an error."""
    warm: bool = True
    """Start the warm process in the background at a hook's first event, and with the MCP server."""


class Learn(Section):
    auto: bool = False
    """Turn finished tasks into candidate cases in the background, under the git directory."""
    examples: Annotated[int, Field(ge=0, le=5)] = 1
    """How many similar past failures, with their fixes, retry feedback may show."""
    examples_in_evals: bool = False
    """Show them in gated eval runs too, less any that would give a case's answer away."""


class Policy(Section):
    version: Literal[1] = 1
    """The version of this format."""
    mode: Literal["enforce", "shadow"] = "enforce"
    """`shadow` records verdicts and blocks nothing."""
    depth: Depths = Depths()
    """How much is checked, and when."""
    python: str | None = None
    """The project's interpreter. Left out: its virtual environment is looked for."""
    sandbox: SandboxSettings = SandboxSettings()
    """Where the project's code runs, and within what limits."""
    services: tuple[Service, ...] = ()
    """What the tests talk to, such as a database."""
    on_error: Literal["block", "allow"] = "block"
    """`allow` lets a change that could not be checked through, marked as unchecked."""
    autofix: bool = False
    """Apply the project's formatter and safe lint fixes to an edit before judging it."""
    checks: tuple[CheckSpec, ...] | None = None
    """The tools to run. Left out: detected from the repository."""
    unread: Globs = ()
    """Source files that may land although no check reads them."""
    integrity: Integrity = Integrity()
    """Rules against a change that weakens its own judge."""
    criteria: tuple[Criterion, ...] = ()
    """The team's own rules about a change."""
    tools: tuple[EditTool, ...] = ()
    """The team's own edit tools."""
    retry: Retry = Retry()
    """How often, and at what cost, an agent may try again."""
    routes: tuple[Route, ...] = ()
    """Other handling for particular findings or paths. The first that fits decides."""
    escalate: tuple[EscalationStep, ...] = ()
    """Whom to ask, in order, once the agent's attempts are spent."""
    proxy: ProxySettings = ProxySettings()
    """How the proxy holds and releases replies."""
    hooks: HookSettings = HookSettings()
    """How agents' hooks block."""
    learn: Learn = Learn()
    """How outcomes become cases and examples."""
    store: StoreSettings = StoreSettings()
    """Where outcomes are kept, and for how long."""
