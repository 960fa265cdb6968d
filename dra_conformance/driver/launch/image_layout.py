"""What is where in an image of `launch.binaries`: the profile's files, on a base image or on busybox."""

import codecs
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from dra_conformance.cluster import image_archive, workload_image
from dra_conformance.driver.launch import executables, shell
from dra_conformance.driver.launch.container_commands import ContainerCommands
from dra_conformance.driver.launch.image_contents import ImageContents
from dra_conformance.driver.launch.shell import Call
from dra_conformance.driver.profile.model import LoadedProfile, source_and_path
from dra_conformance.errors import UsageError
from dra_conformance.kube.kinds import Object

_PROGRAMS = "/usr/local/bin"
# A container that names one of these does not mean the driver.
_INTERPRETERS = re.compile(r"(ba|da|a|k|z)?sh|python[0-9.]*|perl|ruby|java|node|kubectl|tini|dumb-init")
_PASSES_ON = re.compile(rb'^\s*exec .*"\$\{?@\}?"', re.MULTILINE)
# If one of these fails, the kubelet kills the container.
_VITAL = ("startupProbe", "livenessProbe", "postStart")
# The user of distroless's nonroot images.
_NONROOT = 65532
_ACCOUNTS = {
    "etc/passwd": f"root:x:0:0::/root:/bin/sh\nnonroot:x:{_NONROOT}:{_NONROOT}::/tmp:/bin/sh\n".encode(),
    "etc/group": f"root:x:0:\nnonroot:x:{_NONROOT}:\n".encode(),
}


def is_interpreter(name: str) -> bool:
    return bool(_INTERPRETERS.fullmatch(name))


def with_shell(base: ImageContents | None, busybox: bytes) -> ImageContents:
    """Busybox alone, or beside a base image that has no shell."""
    if base is None:
        accounts = image_archive.layer(_ACCOUNTS, folders={"root": 0o700})
        return ImageContents([workload_image.layer(busybox), accounts])
    if base.find("sh"):
        return base
    folder = base.resolved("/bin").lstrip("/")
    links = {f"{folder}/{name}": "busybox" for name in workload_image.applets(busybox) if not base.find(name)}
    layer = image_archive.layer({f"{folder}/busybox": busybox}, mode=0o755, links=links)
    path = f"PATH={base.environment['PATH']}:/bin"
    return ImageContents([*base.layers, layer], base.settings | {"Env": [*(base.settings.get("Env") or []), path]})


@dataclass
class Layout:
    base: ImageContents
    files: dict[str, Path] = field(default_factory=dict)
    # The paths of the entries that can be run. The first is the image's command.
    programs: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    # The links that a container copies. They are written as files, since `cp -a` would copy the link.
    copied: set[str] = field(default_factory=set)
    # By its path, the name under which containers run a program. It stands for no second one.
    run_as: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, loaded: LoadedProfile, entries: list[str], base: ImageContents) -> "Layout":
        layout = cls(base)
        for source, given_path in map(source_and_path, entries):
            file = loaded.path(source)
            path = given_path or f"{_PROGRAMS}/"
            path = os.path.normpath(f"{path}{file.name}" if path.endswith("/") and not file.is_dir() else path)
            if file.is_dir():
                inside = (one for one in sorted(file.rglob("*")) if one.is_file())
                found = {os.path.join(path, one.relative_to(file)): one for one in inside}
            elif file.is_file():
                found = {path: file}
            else:
                raise UsageError(f"launch.binaries names {file}, which is gone.")
            layout.files |= found
            layout.programs += [at for at, one in found.items() if not given_path or _can_run(one)]
            if not given_path:
                # Or a script of the base would go on running the build that the base has.
                for at in found:
                    layout.links |= {old: at for old in base.programs_named(os.path.basename(at)) if old != at}
        for program in layout.programs:
            for word in shell.interpreter_of(_start_of(layout.files[program]))[:1]:
                layout._provide(word, word)
        return layout

    def fit(self, commands: ContainerCommands) -> None:
        """Put each program where the container looks for it, and make up for what only the real image knows."""
        commands = replace(commands, default_folder=self.base.settings.get("WorkingDir") or "/")
        container = commands.container
        command = commands.own_command(self.programs)
        if not container.get("command"):
            entrypoint, default = self._start(container)
            arguments = [str(word) for word in container.get("args") or []]
            # Arguments replace the image's command, which is the program unless an entrypoint names that.
            if arguments and not command and (not entrypoint or default[:1] == self.programs[:1]):
                entrypoint = container["command"] = [*entrypoint, *default[:1]]
            command = [*entrypoint, *(arguments or default)]
        calls = commands.calls(command, self.script_named)
        self.run_as = {own: os.path.basename(own) for call in calls if (own := self._own(call.word))} | self.run_as
        for number, call in enumerate(calls):
            if not self._provide_for(call, commands):
                self._make_up_for(call, commands, is_first=number == 0 and call.word == command[0])
        for name, words in commands.probes_and_hooks().items():
            for call in commands.calls(words, self.script_named):
                if not self._provide_for(call, commands) and name in _VITAL and call.word == words[0]:
                    raise _lacking(call, commands)
        security = (commands.spec.get("securityContext") or {}) | (container.get("securityContext") or {})
        has_user = re.fullmatch(r"[1-9][0-9]*(:.*)?", self.base.settings.get("User") or "")
        if security.get("runAsNonRoot") and security.get("runAsUser") is None and not has_user:
            container["securityContext"] = (container.get("securityContext") or {}) | {"runAsUser": _NONROOT}

    def main_program(self, commands: ContainerCommands) -> Path | None:
        """Of the profile's files, the last that the container starts. A compiled program goes before a script."""
        calls = commands.calls(commands.own_command(self.programs) or self.programs[:1], self.script_named)
        own = [
            self.files[path] for call in calls if not call.is_copied and (path := self._own(_path_of(call, commands)))
        ]
        own = [file for file in own if not is_interpreter(file.name)]
        compiled = [file for file in own if executables.built_for(_start_of(file))]
        return next(reversed(compiled or own), None)

    def script_named(self, word: str) -> bytes | None:
        own = self._own(word)
        if own and executables.built_for(_start_of(self.files[own])):
            return None
        content = self.files[own].read_bytes() if own else self.base.content_of(word)
        return None if content is None or executables.built_for(content[:20]) else content

    def write(self, target: Path, name: str, architecture: str) -> None:
        libraries: set[Path] = set()
        for program in self.programs:
            executables.refuse_foreign(self.files[program], architecture)
            libraries.update(executables.libraries_of(self.files[program], architecture))
        # The base's own programs need the base's own libraries.
        in_base = {os.path.basename(path) for path in self.base.entries}
        libraries = {library for library in libraries if library.name not in in_base}
        files = {os.path.normpath(library): library for library in sorted(libraries)} | self.files
        files |= {path: self.files[self.links[path]] for path in sorted(self.copied)}
        contents = {self._place(path): _content_of(file) for path, file in files.items()}
        links = {self._place(path): to for path, to in self.links.items() if self._place(path) not in contents}
        environment = executables.go_environment(self.files[one] for one in self.programs) | self.base.environment
        environment["PATH"] = ":".join(dict.fromkeys([_PROGRAMS, *environment["PATH"].split(":")]))
        if folders := sorted({os.path.normpath(library.parent) for library in libraries}):
            environment["LD_LIBRARY_PATH"] = ":".join(filter(None, [environment.get("LD_LIBRARY_PATH"), *folders]))
        entrypoint, default = self._start(None)
        kept = {key: self.base.settings[key] for key in ("User", "WorkingDir") if key in self.base.settings}
        image_archive.write(
            target,
            name,
            [*self.base.layers, image_archive.layer(contents, mode=0o755, links=links)],
            env=[f"{variable}={value}" for variable, value in environment.items()],
            command=default,
            architecture=architecture,
            settings=kept | {"Entrypoint": entrypoint},
        )

    def _start(self, container: Object | None) -> tuple[list[str], list[str]]:
        """The image's entrypoint and command. The base's stay if they start the driver, or any command given."""
        entrypoint, default = (list(self.base.settings.get(key) or []) for key in ("Entrypoint", "Cmd"))
        if container and not (self.programs or entrypoint or default):
            raise UsageError(f"launch.binaries has no program for the image {container['image']}.")
        calls = shell.calls([*entrypoint, *default], self.base.environment, self.script_named)
        if not self.programs or any(self._own(call.word) in self._without_interpreters() for call in calls):
            return entrypoint, default
        is_init = entrypoint and all(shell.is_wrapper(word) or word.startswith("-") for word in entrypoint)
        passes_on = entrypoint and _PASSES_ON.search(self.script_named(entrypoint[-1]) or b"")
        return entrypoint if is_init or passes_on else [], self.programs[:1]

    def _without_interpreters(self) -> list[str]:
        return [path for path in self.programs if not is_interpreter(os.path.basename(path))]

    def _own(self, word: str) -> str | None:
        """The entry at that path, or else the program of that name."""
        name = os.path.basename(word)
        return word if word in self.files else next((at for at in self.programs if os.path.basename(at) == name), None)

    def _provide_for(self, call: Call, commands: ContainerCommands) -> bool:
        """Returns whether nothing is missing."""
        path = _path_of(call, commands)
        if not call.is_copied:
            return self._provide(path if "/" in call.path else call.word, path)
        is_taken = path in self.files or (path not in self.links and self.base.find(path))
        if not is_taken and (own := self._own(path)):
            self.links[path] = own
            self.copied.add(path)
        return True

    def _provide(self, word: str, path: str) -> bool:
        """Link what has that name to `path`, unless it is there. Returns whether the image has it."""
        own = self._own(word)
        if not own and self.base.find(word):
            return True
        target = own or self.base.find(os.path.basename(word))
        if target and target != path and path not in self.files:
            self.links[path] = target
        return bool(target)

    def _make_up_for(self, call: Call, commands: ContainerCommands, *, is_first: bool) -> None:
        """For a program that the image lacks. What a script merely may run is left to the script."""
        name = PurePosixPath(call.word).name
        others = self._without_interpreters() or self.programs * is_first
        compiled = [one for one in others if executables.built_for(_start_of(self.files[one]))]
        # The build may have another name than the program has in the real image.
        only = others if is_first and not compiled else compiled if is_first or call.is_exec else []
        could_be = len(only) == 1 and not (is_interpreter(name) or shell.is_wrapper(name) or call.is_script)
        if could_be and self.run_as.get(only[0], name if is_first or commands.can_register() else None) == name:
            self.links[_path_of(call, commands)], self.run_as[only[0]] = only[0], name
            return
        # A script of the base may have branches that this container never takes.
        is_needed = is_first or call.is_first_line or (could_be and not (call.within and self.base.find(call.within)))
        if is_needed or self._is_surely_missing_script(call):
            raise _lacking(call, commands)

    def _is_surely_missing_script(self, call: Call) -> bool:
        """A relative word may be an option's value, and an interpreter also takes a folder, or adds a suffix."""
        is_given = call.is_script and not call.within and call.word.startswith("/")
        return is_given and not any(path.startswith(call.word) for path in (*self.files, *self.base.entries))

    def _place(self, path: str) -> str:
        return self.base.place_for(path).lstrip("/")


def _path_of(call: Call, commands: ContainerCommands) -> str:
    return commands.path_of(call.path) if "/" in call.path else f"{_PROGRAMS}/{call.word}"


def _lacking(call: Call, commands: ContainerCommands) -> UsageError:
    name, container, path = PurePosixPath(call.word).name, commands.container, _path_of(call, commands)
    source = f"/bin/{name}" if shell.is_shell(name) else f"./{name}" if call.is_script else f"./bin/{name}"
    return UsageError(
        f"Container {container['name']} runs {call.word}, which launch.binaries does not put into "
        f"{container['image']}. Add it, as in {source}:{path}, or name an image that has it in baseImages."
    )


def _start_of(file: Path) -> bytes:
    with file.open("rb") as opened:
        return opened.read(256)


def _can_run(file: Path) -> bool:
    return os.access(file, os.X_OK) or bool(shell.interpreter_of(_start_of(file)))


def _content_of(file: Path) -> bytes:
    """The kernel cannot start a script that was saved on Windows."""
    content = file.read_bytes()
    is_from_windows = shell.interpreter_of(content[:256]) and content.partition(b"\n")[0].endswith(b"\r")
    content = content.replace(b"\r\n", b"\n") if is_from_windows else content
    return content.removeprefix(codecs.BOM_UTF8) if shell.interpreter_of(content[:256]) else content
