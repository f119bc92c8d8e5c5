"""The policy as a whole. Each section has a module of its own."""

from typing import Literal

from editgate.depths import Depth
from editgate.policy.checks import CheckSpec
from editgate.policy.criteria import Criterion, Integrity
from editgate.policy.fields import Section
from editgate.policy.hooks import HookSettings
from editgate.policy.learn import Learn
from editgate.policy.proxy import ProxySettings
from editgate.policy.retry import EscalationStep, Retry, Route
from editgate.policy.sandbox import SandboxSettings
from editgate.policy.store import StoreSettings
from editgate.policy.tools import EditTool

POLICY_FILE = "editgate.yaml"


class Depths(Section):
    edit: Depth = "static"
    """How deeply each single edit within a task is checked."""
    finish: Depth = "full"
    """How deeply a finished task is checked."""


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
    on_error: Literal["block", "allow"] = "block"
    """`allow` lets a change that could not be checked through, marked as unchecked."""
    autofix: bool = False
    """Apply the project's formatter and safe lint fixes to an edit before judging it."""
    checks: tuple[CheckSpec, ...] | None = None
    """The tools to run. Left out: detected from the repository."""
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
