"""Which programs a command starts, also by way of a shell. It reads scripts, and runs nothing."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

_SHELL = re.compile(r"(ba|da|a|k|z)?sh")
_SCRIPT_RUNNER = re.compile(r"python[0-9.]*|perl|ruby|node")
_RUNNER_OPTIONS_WITH_VALUE = ("-W", "-X", "-r", "--require", "--import", "--check-hash-based-pycs")
# They run the command in their arguments. Each has the options that take a word for their value.
_WRAPPERS = {
    "exec": ("-a",),
    "env": ("-u", "-C", "--unset", "--chdir"),
    "timeout": ("-s", "--signal"),
    "tini": ("-p",),
    "ionice": ("-c",),
    **dict.fromkeys(("busybox", "dumb-init", "catatonit", "nice", "nohup", "setsid", "stdbuf", "taskset", "time"), ()),
}
_BEFORE_A_COMMAND = ("if", "then", "elif", "else", "while", "until", "do", "!", "{")
_OF_THE_SHELL = re.compile(
    r"[.:}\[]|\[\[|alias|break|builtin|cd|command|continue|declare|done|echo|esac|eval|exec|exit|export|false|fi|for|"
    r"getopts|hash|kill|let|local|mapfile|popd|printf|pushd|pwd|read|readarray|readonly|return|select|set|shift|shopt|"
    r"source|test|time|trap|true|type|typeset|ulimit|umask|unset|wait"
)
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(?:\[.*?\])?\+?=(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?[-=]([^${}]*))?\}|\$\((\w+)\)")
_HERE_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*['"\\]?(\w+)['"]?(.*\n)(?:.*\n)*?[ \t]*\1$""", re.MULTILINE)
_BLANK = re.compile(r"[ \t\r]+|\\\n|#.*")
_OPERATOR = re.compile(r"(?P<redirection>&>>?|\d*[<>]+[&|]?)|;;&?|&&|\|\||[;&|()\n]")
_CLOSERS = {"'": "'", '"': '"', "`": "`", "(": ")", "{": "}"}
_DEEPEST = 8


@dataclass(frozen=True)
class Call:
    # The program as the command names it.
    word: str
    # An interpreter is handed this file, so it need not be executable.
    is_script: bool = False
    is_exec: bool = False
    # The script that has the command. None if it is in the container's own words.
    within: str | None = None
    # It is in that script's `#!` line.
    is_first_line: bool = False
    # `cp` or `install` takes this file, which may be no program at all.
    is_copied: bool = False
    # Where the script has gone with `cd`, if that is known.
    folder: str = ""

    @property
    def path(self) -> str:
        """A bare name if it is looked up on PATH."""
        return os.path.join(self.folder or ".", self.word) if self.is_script or "/" in self.word else self.word


def is_shell(word: str) -> bool:
    return bool(_SHELL.fullmatch(PurePosixPath(word).name))


def is_wrapper(word: str) -> bool:
    return PurePosixPath(word).name in _WRAPPERS


def interpreter_of(content: bytes) -> list[str]:
    """The words of a `#!` line."""
    line = content.removeprefix(b"\xef\xbb\xbf").partition(b"\n")[0]
    return line[2:].decode(errors="replace").split() if line.startswith(b"#!") else []


def calls(command: list[str], variables: Mapping[str, str], read: Callable[[str], bytes | None]) -> list[Call]:
    """In their order, interpreters included. `read` gives the content of a script, where that can be had."""
    reader = _Reader(dict(variables), read)
    reader.command([reader.expanded(word) for word in command[:1]] + command[1:], Call(""), 0)
    return list(dict.fromkeys(call for call in reader.found if call.word not in reader.functions))


@dataclass
class _Reader:
    variables: dict[str, str]
    read: Callable[[str], bytes | None]
    found: list[Call] = field(default_factory=list)
    functions: set[str] = field(default_factory=set)
    scripts_read: set[str] = field(default_factory=set)

    def command(self, words: list[str], like: Call, depth: int) -> None:
        if not words or depth > _DEEPEST:
            return
        word, *arguments = words
        name = PurePosixPath(word).name
        if word in (".", "source"):
            self._file(arguments, replace(like, is_script=True), depth, by_shell=True)
        elif is_wrapper(word):
            self._note(word, like)
            self.command(_wrapped(name, arguments), replace(like, is_exec=like.is_exec or word == "exec"), depth + 1)
        elif is_shell(word):
            self._note(word, like)
            options, rest = _options_of_shell(arguments)
            if "c" in options and rest:
                self._script(rest[0], rest[2:], like.within, depth)
            else:
                self._file(rest, replace(like, is_script=True), depth, by_shell=True)
        elif name in ("cp", "install"):
            self._note(word, like)
            for source in _absolute_sources(arguments):
                self._note(source, Call("", within=like.within, is_copied=True))
        elif _SCRIPT_RUNNER.fullmatch(name):
            self._note(word, like)
            self._note(_script_among(arguments), replace(like, is_script=True))
        else:
            self._file(words, like, depth, by_shell=False)

    def expanded(self, word: str) -> str:
        return _VARIABLE.sub(lambda use: self.variables.get(use[1] or use[2] or use[4]) or use[3] or use[0], word)

    def _note(self, word: str, like: Call) -> bool:
        is_program = bool(re.fullmatch(r"[\w./+-]*\w", word)) and word[0] != "-" and not _OF_THE_SHELL.fullmatch(word)
        if is_program:
            self.found.append(replace(like, word=word))
        return is_program

    def _file(self, words: list[str], like: Call, depth: int, *, by_shell: bool) -> None:
        if not (words and self._note(words[0], like) and (content := self.read(self.found[-1].path))):
            return
        interpreter = interpreter_of(content)
        if interpreter and not by_shell:
            self.command(interpreter, Call("", within=words[0], is_first_line=True), depth + 1)
        if (by_shell or any(map(is_shell, interpreter))) and words[0] not in self.scripts_read:
            self.scripts_read.add(words[0])
            self._script(content.decode("utf-8-sig", errors="replace"), words[1:], words[0], depth)

    def _script(self, text: str, arguments: list[str], within: str | None, depth: int) -> None:
        folder = ""
        for written in self._commands_in(text.replace("\r\n", "\n")):
            words = [
                self.expanded(one) for word in written for one in (arguments if word in ("$@", "${@}") else [word])
            ]
            if words[:1] in (["export"], ["local"], ["readonly"]):
                words = [word for word in words if _ASSIGNMENT.fullmatch(word)]
            while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
                self.variables[assignment[1]] = assignment[2]
                del words[0]
            if words[:1] == ["cd"]:
                folder = os.path.join(folder, words[-1]) if re.fullmatch(r"[\w./][\w./-]*", words[-1]) else ""
            self.command(words, Call("", within=within, folder=folder), depth + 1)

    def _commands_in(self, text: str) -> Iterator[list[str]]:
        """The words of each simple command, without keywords and redirections."""
        words: list[str] = []
        # Within a pattern of `case` or a condition, the tokens that end it.
        skip_to: tuple[str, ...] = ()
        tokens = _tokens(_HERE_DOCUMENT.sub(r"\2", text) + "\n")
        for token in tokens:
            operator = _OPERATOR.fullmatch(token)
            if skip_to:
                skip_to = () if token in skip_to else skip_to
            elif operator and operator["redirection"]:
                next(tokens, None)
            elif operator:
                if token == "(" and len(words) == 1:
                    self.functions.add(words[0])
                yield words
                words, skip_to = [], (")", "esac") if token.startswith(";;") else ()
            elif words:
                words.append(_unquoted(token))
            elif token in ("case", "[["):
                skip_to = (")", "esac") if token == "case" else ("]]",)
            elif token == "function":
                self.functions.add(next(tokens, ""))
            elif token not in _BEFORE_A_COMMAND:
                words.append(_unquoted(token))


def _wrapped(wrapper: str, arguments: list[str]) -> list[str]:
    for index, word in enumerate(arguments):
        is_value = index > 0 and arguments[index - 1] in _WRAPPERS[wrapper]
        if not (is_value or re.fullmatch(r"-.*|[0-9][-0-9a-fx.,]*[smhd]?", word) or _ASSIGNMENT.fullmatch(word)):
            return arguments[index:]
    return []


def _absolute_sources(arguments: list[str]) -> list[str]:
    has_target = any(word == "-t" or word.startswith("--target-directory") for word in arguments)
    pairs = zip(["", *arguments], arguments, strict=False)
    operands = [word for before, word in pairs if word[:1] != "-" and before not in ("-t", "--target-directory")]
    return [word for word in (operands if has_target else operands[:-1]) if word.startswith("/")]


def _script_among(arguments: list[str]) -> str:
    """Empty if the interpreter is given a module or inline code."""
    for before, word in zip(["", *arguments], arguments, strict=False):
        if re.fullmatch(r"-[A-Za-z]?[cme]|-m.+", word):
            break
        if not word.startswith("-") and before not in _RUNNER_OPTIONS_WITH_VALUE:
            return word
    return ""


def _options_of_shell(arguments: list[str]) -> tuple[str, list[str]]:
    """The letters of its options, and the words after them."""
    letters, rest = "", list(arguments)
    while rest and rest[0].startswith(("-", "+")):
        option = rest.pop(0)
        if not option.startswith("--"):
            letters += option
            rest = rest[option.endswith(("o", "O")) :]
    return letters, rest


def _tokens(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        if blank := _BLANK.match(text, start):
            start = blank.end()
            continue
        operator = None if text.startswith(("((", "<(", ">("), start) else _OPERATOR.match(text, start)
        end = operator.end() if operator else _end_of_word(text, start)
        yield text[start:end]
        start = end


def _end_of_word(text: str, start: int) -> int:
    closers: list[str] = []
    at = start
    while at < len(text):
        character, before, inside = text[at], text[at - 1] if at > start else "", closers[-1] if closers else ""
        if character == inside:
            closers.pop()
        elif inside == "'":
            pass
        elif character == "\\":
            at += 1
        elif character in "({" and before == "$":
            closers.append(_CLOSERS[character])
        elif inside == '"':
            closers += "`" * (character == "`")
        elif character in "'\"`" or (character == "(" and (inside == ")" or before in ("", "=", "<", ">"))):
            closers.append(_CLOSERS[character])
        elif not inside and at > start and character in " \t\r\n;&|()<>":
            break
        at += 1
    return at


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word.replace("\\\n", "")))
    except ValueError:
        return word
