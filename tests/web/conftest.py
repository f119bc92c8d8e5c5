import pytest
from support.loop import project
from support.repos import chromium
from support.web import Visitor

from editgate.gate import Gate

QUIET = (
    "background-networking",
    "component-update",
    "gpu",
    "quic",
    "sync",
    "site-isolation-trials",
)
# Each of these would start processes or requests that no test needs.
UNWANTED = (
    "PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIReloadButton,InitialWebUI,"
    "SpareRendererForSitePerProcess,BackForwardCache,RenderDocument,PaintHolding,HttpsUpgrades,"
    "AutofillServerCommunication,OptimizationHints,MediaRouter,Translate"
)


@pytest.fixture
def gate(make_repo):
    with Gate(make_repo(project())) as gate:
        yield gate


@pytest.fixture
def visitor(gate):
    return Visitor(gate)


@pytest.fixture
def either_gate(make_repo, store_settings):
    """With its store in each kind of database."""
    policy = f'store: {{url: "{store_settings.url}"}}\n' if store_settings.url else ""
    with Gate(make_repo(project(policy))) as gate:
        yield gate


@pytest.fixture(scope="module")
def browser():
    path = chromium()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in (*QUIET, f"features={UNWANTED}")]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        complaints = []  # a breach of the content security policy is one
        context.on("console", lambda message: complaints.append(message.text))
        yield context.new_page()
        assert [said for said in complaints if "status of 40" not in said] == []  # but a refusal
