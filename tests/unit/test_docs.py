"""The manual's commands parse, its profiles validate, and the links to and within it resolve."""

import importlib.util
import re
import shlex
from functools import cache

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from dra_conformance.catalogue import checks
from dra_conformance.cli import app
from dra_conformance.driver.profile import reading
from dra_conformance.explore.generators import chaos
from fake_driver.__main__ import command_line as fake_driver_parser
from fake_driver.standalone import parse_fault
from tools.checkout import CHECKOUT

PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")])
WRITTEN = [page for page in PAGES if page.name not in ("checks.md", "options.md")]
MAKEFILES = "".join(file.read_text() for file in [CHECKOUT / "Makefile", *CHECKOUT.glob("mk/*.mk")])
# Not reports/, which also holds the results of runs.
SOURCE_FOLDERS = [folder.name for folder in CHECKOUT.glob("[!.]*/") if folder.name != "reports"]
COMMAND_LINE = typer.main.get_command(app)
# The check that a contributor is adding.
NEW_CHECK = "MINE-001"
OPTIONS_OF_OTHER_PROGRAMS = {"--privileged", "--junitxml", "--alluredir"}


@cache
def tokens(page):
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def code_blocks(page, language):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info == language]


def inline_code(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def commands(program):
    """The arguments of each call of the program, in shell blocks and in running text."""
    found = []
    for page in WRITTEN:
        lines = [line for block in code_blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
        lines += re.findall(r"\$\((dra-conformance [^)]*)\)", "\n".join(lines))
        lines += inline_code(page)
        for line in map(str.strip, lines):
            if line.startswith(f"{program} "):
                arguments = shlex.split(line.removeprefix(program).partition(" >")[0], comments=True)
                found.append(pytest.param(arguments, id=f"{page.name}: {shlex.join(arguments)}"))
    assert found
    return found


def subcommand(arguments):
    """The command that the first words name, and the other words."""
    command = COMMAND_LINE
    while arguments and hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    return command, list(arguments)


def options_of(command):
    own = {name for parameter in command.params for name in parameter.opts}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def parse(arguments):
    command, arguments = subcommand(arguments)
    given = command.make_context(command.name, arguments).params
    named = [*(given.get("selection") or ()), *filter(None, [given.get("check_id")])]
    checks.select([word for word in named if not (CHECKOUT / word).exists()], features=given.get("feature") or ())
    checks.require_provers(tuple(given.get("expect_closed") or ()), checks.catalogue())
    chaos.read(given.get("steps"), seed=0)


def anchors(page):
    found = tokens(page)
    headings = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, source):
    path, _, anchor = link.partition("#")
    target = (source.parent / path).resolve() if path else source
    return target.exists() and (not anchor or anchor in anchors(target))


def source_files():
    for pattern in ("*", ".github/**/*", "reports/*", *(f"{folder}/**/*" for folder in SOURCE_FOLDERS)):
        yield from (file for file in CHECKOUT.glob(pattern) if file.is_file() and file.suffix not in (".md", ".pyc"))


def page_id(page):
    return page.name


@pytest.mark.parametrize("arguments", commands("dra-conformance"))
def test_a_command_parses(arguments):
    parse(arguments)


@pytest.mark.parametrize("arguments", commands("pytest"))
def test_a_pytest_command_parses(arguments, pytester):
    assert pytester.parseconfig(*arguments).args


@pytest.mark.parametrize("arguments", [call for call in commands("make") if "-C" not in call.values[0]])
def test_a_make_command_has_its_targets_and_variables(arguments):
    variables = dict(word.split("=", 1) for word in arguments if "=" in word)
    targets = {word for word in arguments if "=" not in word}

    assert targets <= set(re.findall(r"^([\w-]+):", MAKEFILES, re.MULTILINE))
    assert [name for name in variables if f"$({name})" not in MAKEFILES] == []
    if targets == {"run"}:
        parse(["run", *shlex.split(variables.get("ARGS", ""))])


@pytest.mark.parametrize("arguments", commands("python -m"))
def test_a_module_can_be_run(arguments):
    module, *rest = arguments

    assert importlib.util.find_spec(f"{module}.__main__")
    if module == "fake_driver":
        for fault in fake_driver_parser().parse_args([word for word in rest if word != "--help"]).fault:
            parse_fault(fault, 1)


@pytest.mark.parametrize("page", WRITTEN, ids=page_id)
def test_the_subcommands_in_running_text_have_their_options(page):
    """These leave out the program's name and may leave out values, as in `init --from-chart`."""
    mentions = [code.split() for code in inline_code(page) if code.split()[0] in COMMAND_LINE.commands]
    for command, words in map(subcommand, mentions):
        assert {word for word in words if word.startswith("--")} <= options_of(command)


@pytest.mark.parametrize("page", WRITTEN, ids=page_id)
def test_the_options_in_running_text_exist(page, pytestconfig):
    of_fake_driver = {f"--{name.replace('_', '-')}" for name in vars(fake_driver_parser().parse_args(["serve"]))}
    of_plugin = {f"--{name.replace('_', '-')}" for name in vars(pytestconfig.option) if name.startswith("dra_")}
    known = options_of(COMMAND_LINE) | of_fake_driver | of_plugin | OPTIONS_OF_OTHER_PROGRAMS | {"--help"}
    mentioned = {found[0] for code in inline_code(page) if (found := re.match(r"--[a-z-]+", code))}

    assert mentioned - known == set()


@pytest.mark.parametrize("page", WRITTEN, ids=page_id)
def test_the_checks_that_a_page_names_exist(page):
    named = set(re.findall(r"\b(?!KEP|SHA)[A-Z]+-\d{3}\b", page.read_text()))

    assert named - {check.id for check in checks.catalogue()} - {NEW_CHECK} == set()


@pytest.mark.parametrize("page", WRITTEN, ids=page_id)
def test_the_files_that_a_page_names_exist(page):
    folders = tuple(f"{folder.name}/" for folder in CHECKOUT.iterdir() if folder.is_dir())
    paths = [code for code in inline_code(page) if code.startswith(folders) and code != "reports/runs/"]

    assert [path for path in paths if not (CHECKOUT / path).exists()] == []


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param(block, id=page.name)
        for page in WRITTEN
        for block in code_blocks(page, "yaml")
        if "jobs" not in yaml.safe_load(block)
    ],
)
def test_a_profile_validates(fields, tmp_path):
    """Most examples leave out the required fields, and none has its files."""
    required = "" if "driver" in yaml.safe_load(fields) else "driver: gpu.example.com\ndeviceClass: gpu.example.com\n"
    (tmp_path / "profile.yaml").write_text(required + fields)

    assert reading.parse(tmp_path / "profile.yaml").driver == "gpu.example.com"


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_resolve(page):
    links = [token.attrGet("href") or token.attrGet("src") for token in tokens(page) if token.tag in ("a", "img")]
    relative = [link for link in links if link and "://" not in link]

    assert [link for link in relative if not resolves(link, page)] == []


def test_links_from_other_files_resolve():
    texts = [file.read_text(errors="replace") for file in source_files()]
    links = {link for text in texts for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", text)}

    assert links
    assert [link for link in links if not resolves(link, CHECKOUT / "README.md")] == []


def test_the_readme_lists_every_page():
    readme = (CHECKOUT / "README.md").read_text()

    assert [page.name for page in PAGES if page.parent.name == "docs" and f"(docs/{page.name})" not in readme] == []
