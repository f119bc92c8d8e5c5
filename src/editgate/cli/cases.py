"""`editgate cases`: make an eval set and keep it."""

import click

from editgate.cli.cases_curate import approve, archive, freeze, hardest, list_, show, tag
from editgate.cli.cases_exchange import export, import_
from editgate.cli.cases_learn import learn
from editgate.cli.cases_mine import make, mine, prove, refresh, verify

_MAKING = (mine, refresh, make, prove, verify, learn, import_, export)
_CURATING = (list_, show, tag, approve, archive, freeze, hardest)
command = click.Group(
    "cases", _MAKING + _CURATING, help="Mine, make, learn, import and curate eval sets."
)
