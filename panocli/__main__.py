"""Run the command line as `python -m panocli`."""

from panocli.cli.main import main

main()
