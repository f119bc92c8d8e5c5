import shutil
import socket
import threading

import pytest
from support.gate import codes
from support.repos import PROJECT, need, replace

from editgate import Gate

pytestmark = pytest.mark.slow
HARMLESS = replace("stats.py", "sum(xs) / len(xs)", "sum(xs) / max(len(xs), 1)")
REDIS = """import socket


def test_it_is_empty():
    with socket.create_connection(("127.0.0.1", 6391)) as server:
        server.sendall(b"INCR runs\\r\\n")
        assert server.recv(99) == b":1\\r\\n"
"""
POSTGRES = """import subprocess


def test_it_is_empty():
    where = "postgresql://shop@127.0.0.1:5491/orders"
    subprocess.run(["psql", where, "-c", "CREATE TABLE once (id int)"], check=True)
"""


def judged(make_repo, service, test, edit=HARMLESS):
    files = {"editgate.yaml": f"services: [{service}]\n", "tests/test_service.py": test}
    with Gate(make_repo(PROJECT | files)) as gate:
        return gate.check(edit, must_pass=["tests/test_service.py"])


@pytest.mark.parametrize(
    ("program", "service", "test"),
    [
        ("redis-server", "{use: redis, port: 6391}", REDIS),
        ("psql", "{use: postgres, port: 5491, user: shop, database: orders}", POSTGRES),
    ],
    ids=["redis", "postgres"],
)
def test_each_run_gets_a_new_server(make_repo, program, service, test):
    need(shutil.which(program), program)
    verdict = judged(make_repo, service, test)
    assert verdict.status == "accepted", verdict.feedback


def test_a_port_is_let_through(make_repo):
    def greet():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            with connection:
                connection.sendall(b"hello")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=greet, daemon=True).start()
        port = listener.getsockname()[1]
        test = "import socket\n\n\ndef test_it():\n"
        test += f"    assert socket.create_connection(('127.0.0.1', {port})).recv(5) == b'hello'\n"
        verdict = judged(make_repo, f"{{forward: {port}}}", test)
        listener.shutdown(socket.SHUT_RDWR)
    assert verdict.status == "accepted", verdict.feedback


def test_a_server_that_does_not_start_is_not_the_agents_fault(make_repo):
    verdict = judged(make_repo, "{run: 'echo no licence; exit 1', port: 6392}", REDIS)
    assert (verdict.status, codes(verdict)) == ("error", []) and "no licence" in verdict.feedback
