"""Makes programs of this machine ready to run on a node, which may lack their files and their libraries."""

import hashlib
import os
from pathlib import Path

from dra_conformance.driver.launch import executables
from dra_conformance.driver.node_client import NodeClient
from dra_conformance.driver.profile.reading import program_of
from dra_conformance.errors import UsageError
from dra_conformance.waiting.deadlines import Deadline
from node_agent import protocol

_CHUNK_BYTES = 2 << 20


class NodePrograms:
    def __init__(self, client: NodeClient, owner: str, commands: list[list[str]], files: list[str]) -> None:
        """Copies go into the folder of the agent's program `owner`, and are removed with that."""
        self._client, self._owner = client, owner
        programs = list(map(self._program, commands))
        for program in programs:
            executables.refuse_foreign(program, client.node.architecture())
        self._root = self._root_with([*programs, *(Path(os.path.abspath(client.loaded.path(one))) for one in files)])
        self._loaders = {program: self._loader_for(program) for program in programs if self._root}

    @property
    def folder(self) -> str:
        """The profile's, on the node."""
        return f"{self._root}{self._client.loaded.folder}"

    def on_node(self, command: list[str]) -> list[str]:
        program = self._program(command)
        return [*self._loaders.get(program, []), f"{self._root}{program}", *command[1:]]

    def _program(self, command: list[str]) -> Path:
        program = program_of(self._client.loaded, command[0])
        if program is None or not program.is_file():
            raise UsageError(f"The profile's program {command[0]} is gone.")
        return program

    def _loader_for(self, program: Path) -> list[str]:
        """Nothing, if the node can load the program. Else this machine's loader, with copies of its libraries."""
        if not executables.is_dynamic(program):
            return []
        listing = ["env", "LD_TRACE_LOADED_OBJECTS=1", f"{self._root}{program}"]
        tried = self._client.call(protocol.RunCommand(listing, {}, "/", Deadline.API_CALL.seconds))
        if tried.code == 0 and "not found" not in tried.output:
            return []
        libraries = executables.libraries_of(program, self._client.node.architecture())
        root = self._root_with(libraries)
        loader = next(one for one in libraries if one.name.startswith("ld"))
        folders = dict.fromkeys(f"{root}{one.parent}" for one in libraries)
        return [f"{root}{loader}", "--library-path", ":".join(folders)]

    def _root_with(self, paths: list[Path]) -> str:
        """The folder under which the node has these files: none, if it sees the host's own, or else that of copies."""
        files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
        digests = {file: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
        if all(self._client.call(protocol.Digest(str(file))) == digest for file, digest in digests.items()):
            return ""
        root = f"{self._client.call(protocol.ProgramFolder(self._owner))}/files"
        for file, digest in digests.items():
            if self._client.call(protocol.Digest(f"{root}{file}")) != digest:
                content = file.read_bytes()
                for start in range(0, len(content) or 1, _CHUNK_BYTES):
                    chunk = content[start : start + _CHUNK_BYTES]
                    self._client.call(protocol.Upload(f"{root}{file}", chunk, not start, file.stat().st_mode))
        return root
