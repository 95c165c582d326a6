"""`python -m biaslab` is the `biaslab` command."""

from biaslab.cli.main import app

app(prog_name="biaslab")
