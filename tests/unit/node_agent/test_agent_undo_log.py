"""The node agent repairs what it broke."""

import os
import threading

import pytest
from support.agent_process import REGISTRATION, needs_root, running, shell

from dra_conformance.errors import HarnessError
from dra_conformance.waiting.waits import wait_for
from node_agent import protocol as p
from node_agent.faults import damage
from node_agent.faults.silence import Silence
from node_agent.faults.undo_log import UndoLog
from node_agent.inspect import node_files


def test_the_log_is_replayed_on_request(node):
    node.break_things()
    node.call(p.UndoAll())
    assert node.is_repaired()


def test_the_log_is_replayed_and_the_tap_closed_on_silence(node):
    node.call(p.OpenTap(REGISTRATION, 0))
    node.break_things()
    assert list(node.registry.iterdir())

    node.call(p.Heartbeat(0.01))

    wait_for("the replay", node.is_repaired)
    assert list(node.registry.iterdir()) == []


def test_the_log_is_replayed_when_an_agent_starts(node):
    node.break_things()
    node.process.kill()
    node.process.wait()
    assert not node.is_repaired()

    node.start()

    assert node.is_repaired()


def test_an_agent_that_ends_replays_the_log_and_leaves_no_files(node):
    node.break_things()
    node.call(p.StartProgram("driver", ["sleep", "600"], {}, "/", None))
    node.call(p.StopProgram("driver", True, 0))

    node.end()

    assert node.is_repaired()
    assert not node.homes.exists()


def test_a_request_in_hand_is_no_silence():
    now = [0]
    silence = Silence(lambda: now[0])
    silence.allow(10)
    with silence.request():
        pass
    with silence.request():
        now[0] = 1000
        assert not silence.has_fallen()
    now[0] = 1009
    assert not silence.has_fallen()
    now[0] = 1010
    assert [silence.has_fallen(), silence.has_fallen()] == [True, False]


def test_a_long_command_is_no_silence(node):
    node.break_things()
    script = f"touch begun; until test -e go-on; do sleep 0.05; done; sleep 1; grep -q damaged {node.state}"
    results = []
    command = threading.Thread(target=lambda: results.append(node.call(shell(script, node.folder))))
    command.start()
    wait_for("the command", (node.folder / "begun").exists)

    node.call(p.Heartbeat(0.01))
    (node.folder / "go-on").touch()
    command.join()

    assert results == [p.CommandResult(0, "")]
    wait_for("the replay", node.is_repaired)


def test_an_entry_whose_undo_fails_stays_and_holds_up_no_other(node):
    node.break_things()
    node.call(p.RunUndoable("stuck", shell("true"), shell("test -e cured || { echo jammed; exit 4; }", node.folder)))

    node.call(p.UndoAll())
    node.end()
    node.start()

    assert node.state.read_text() == "sound"
    assert [(left.undo_id, left.failure) for left in node.call(p.GetUndoLog())] == [
        ("stuck", "it exited with 4: jammed")
    ]
    (node.folder / "cured").touch()
    assert node.call(p.Undo("stuck")) == p.CommandResult(0, "")
    assert node.is_repaired()


def test_forgotten_unknown_and_reused_ids(node):
    node.break_things()
    with pytest.raises(HarnessError, match="already has an entry"):
        node.call(p.DamageFiles("state", [str(node.state)]))

    for request in (p.Undo("unknown"), p.Forget("unknown"), p.Forget("device"), p.UndoAll()):
        assert node.call(request) is None

    assert (node.folder / "broken").exists()
    assert node.state.read_text() == "sound"


def test_only_state_is_damaged_and_it_is_restored_whatever_the_driver_did(node):
    folder = node.state.parent
    for name, text in {"removed": "a", "a.lock": "b", "a.log": "c", "empty": "", "tool": "d"}.items():
        (folder / name).write_text(text)
    (folder / "tool").chmod(0o755)
    node.state.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(node.state, 12, 34)

    def contents():
        return {file.name: (file.read_bytes(), *ownership(file)) for file in folder.iterdir()}

    def ownership(file):
        return file.stat().st_mode, file.stat().st_uid, file.stat().st_gid

    before = contents()
    assert node.call(p.DamageFiles("id", [str(folder), str(node.state)])) == [str(node.state), str(folder / "removed")]
    assert contents().keys() == before.keys()
    assert ownership(node.state) == before[node.state.name][1:]
    (folder / "removed").unlink()
    node.state.unlink()
    node.state.write_text("afresh")

    node.call(p.Undo("id"))

    assert contents() == before


def test_only_cdi_specs_that_are_still_missing_are_restored_also_from_a_copy(short_tmp, monkeypatch):
    def cannot_link(*_):
        raise OSError("another file system")

    monkeypatch.setattr(os, "link", cannot_link)
    monkeypatch.setattr(node_files, "CDI_FOLDERS", (str(short_tmp),))
    specs = [short_tmp / "a.json", short_tmp / "b.json"]
    for spec in specs:
        spec.write_text("old")
    log = UndoLog(short_tmp / "log", run=None)

    damage.Damage(log, None).remove_cdi_specs(p.RemoveCdiSpecs("id", list(map(str, specs))))
    assert not any(spec.exists() for spec in specs)
    specs[1].write_text("new")
    log.undo_all()

    assert {file.name: file.read_text() for file in short_tmp.iterdir()} == {"a.json": "old", "b.json": "new"}


@needs_root
def test_a_folder_is_read_only_wherever_the_process_has_it(node):
    folder, elsewhere = node.state.parent, node.folder / "else where"
    elsewhere.mkdir()
    script = f"mount --bind {folder.parent} '{elsewhere}'; echo ready; exec cat"
    with running("unshare", "--mount", "sh", "-ec", script) as driver:

        def writable():
            return [os.access(f"/proc/{driver.pid}/root{path}", os.W_OK) for path in (folder, elsewhere / "driver")]

        node.call(p.MakeReadOnly("first", driver.pid, str(folder)))
        assert writable() == [False, False]
        assert os.access(folder, os.W_OK)
        node.call(p.Undo("first"))
        assert writable() == [True, True]
        node.call(p.MakeReadOnly("second", driver.pid, str(folder)))

    node.call(p.Undo("second"))
    assert node.call(p.GetUndoLog()) == []
