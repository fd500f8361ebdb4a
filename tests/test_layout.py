"""Test the rules of docs/architecture.md that `lint-imports` cannot check."""

import ast
import re

import pytest

import panocli
from panocli.cli.main import cli
from tests.helpers import ROOT

PACKAGE_DIRECTORY = ROOT / "panocli"
CLI_MODULE_NAMES = {
    command.callback.__module__.rpartition(".")[2] for command in cli.commands.values()
}


def test_cli_and_commands_have_the_same_modules():
    command_module_names = {path.stem for path in PACKAGE_DIRECTORY.glob("commands/[!_]*.py")}
    assert command_module_names == CLI_MODULE_NAMES


@pytest.mark.parametrize("name", sorted(CLI_MODULE_NAMES))
def test_cli_module_imports_its_command_module(name):
    tree = ast.parse((PACKAGE_DIRECTORY / "cli" / f"{name}.py").read_text())
    # A lazy import is an `ImportFrom` too.
    imported_modules = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert f"panocli.commands.{name}" in imported_modules


def test_public_names_are_importable_and_documented():
    manual = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    for name in panocli.__all__:
        assert getattr(panocli, name).__name__ == name
        assert re.search(rf"\b{name}\b", manual), name
