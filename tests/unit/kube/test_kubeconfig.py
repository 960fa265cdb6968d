"""A kubeconfig means what it means to kubectl, for requests and for `exec` alike."""

import os
import pty
import shutil
import ssl
import subprocess
import tempfile
import warnings
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from support.kubeconfigs import ANNA, AS, CASES, REFUSED, bearer, lab_in
from urllib3.exceptions import InsecureRequestWarning

from dra_conformance.errors import HarnessError, UsageError
from dra_conformance.kube import credentials, kubeconfig, route
from dra_conformance.kube.api import Api, ApiError
from tools.checkout import BIN

COUNTING = "runs = open(os.path.dirname(__file__) + '/runs', 'a'); runs.write('x')"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_issued", {})
    with lab_in(tmp_path) as opened:
        yield opened


def client(config, **options):
    return closing(Api(Path(config), **options))


def tokens(lab):
    return [seen["authorization"][0].removeprefix("Bearer ") for seen in lab.server.seen]


@pytest.mark.parametrize("case", [name for name, (_, expected) in CASES.items() if expected != REFUSED])
def test_the_server_sees_what_it_sees_of_kubectl(lab, case):
    write, expected = CASES[case]
    with client(write(lab)) as api:
        api.request("GET", "/api")
        lab.server.proxied = {}
        with pytest.raises(HarnessError, match="403"):
            api.exec("team", "pod", "main", ["true"])

    assert lab.server.seen == [expected, expected]


@pytest.mark.parametrize("case", [name for name, (_, expected) in CASES.items() if expected == REFUSED])
def test_what_kubectl_refuses_sends_nothing(lab, case):
    for act in (lambda api: api.raw("GET", "/api"), lambda api: api.exec("team", "pod", "main", ["true"])):
        shutil.rmtree(lab.folder / "other", ignore_errors=True)
        with pytest.raises(HarnessError), client(CASES[case][0](lab)) as api:
            act(api)

    assert lab.server.seen == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"users": []}, "no user 'it'"),
        ({"clusters": []}, "no cluster 'it'"),
        ({"current-context": "ti"}, "no context 'ti'"),
        ({"current-context": None}, "--context"),
        ({"clusters": [{"name": "it", "cluster": {"server": "127.0.0.1:6443"}}]}, "no URL"),
        ({"users": "it"}, "users"),
        ({"kind": "Pod"}, "no kubeconfig"),
    ],
)
def test_nothing_is_filled_in_with_a_default(lab, changes, words):
    with pytest.raises(UsageError, match=words):
        kubeconfig.load(Path(lab.files(lab.content() | changes)), None)


def test_credentials_do_not_leave_the_machine_without_tls(lab):
    access = kubeconfig.load(Path(lab.config(server="http://api.example")), None)

    assert route.Route(access, credentials.Credentials(access, attended=False).current()).authorization == ""


def test_impersonation_is_not_swapped_for_another(lab):
    with client(lab.config({"token": "t"} | AS)) as api, pytest.raises(ApiError, match="impersonate"):
        api.raw("GET", "/api", headers={"Impersonate-User": "other"})

    assert lab.server.seen == []


def test_no_key_stays_on_disk_while_the_client_is_open(lab, monkeypatch):
    (lab.folder / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(lab.folder / "temporary"))
    with client(CASES["certificate data and token"][0](lab)) as api:
        api.raw("GET", "/api")

        assert list((lab.folder / "temporary").iterdir()) == []


def test_skipping_verification_gives_no_warning(lab):
    with client(CASES["insecure"][0](lab)) as api, warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always", InsecureRequestWarning)
        api.raw("GET", "/api")

    assert InsecureRequestWarning not in [one.category for one in given]


def test_a_proxy_that_the_library_cannot_read_is_not_quoted(lab):
    with client(lab.config(proxy_url="socks5://me:hunter2@127.0.0.1%zz")) as api, pytest.raises(UsageError) as raised:
        api.raw("GET", "/api")

    assert "hunter2" not in str(raised.value)


def test_a_rotated_token_is_taken_up(lab):
    with client(lab.config({"tokenFile": lab.file("token", "old\n")})) as api:
        for content in ("old\n", "", "new\n"):
            lab.file("token", content)
            api.raw("GET", "/api")

    assert tokens(lab) == ["old", "old", "new"]


def test_a_rotated_certificate_is_taken_up(lab):
    with client(lab.config(ANNA)) as api:
        api.raw("GET", "/api")
        for part in ("crt", "key"):
            shutil.copy(lab.folder / f"bert.{part}", lab.folder / f"anna.{part}")
            api.raw("GET", "/api")

    assert [seen["certificate"] for seen in lab.server.seen] == ["anna", "anna", "bert"]


@pytest.mark.parametrize(("year", "sent"), [(2999, ["1", "1"]), (2001, ["1", "2"])])
def test_a_plugin_runs_again_when_its_credential_has_expired(lab, year, sent):
    config = lab.config(
        lab.plugin(f"{{'token': str(runs.tell()), 'expirationTimestamp': '{year}-01-01T00:00:00Z'}}", COUNTING)
    )
    for _ in range(2):
        with client(config) as api:
            api.raw("GET", "/api")

    assert tokens(lab) == sent


def test_a_plugin_gets_one_more_try_after_a_401(lab):
    with client(lab.config(lab.plugin("{'token': str(runs.tell())}", COUNTING))) as api:
        lab.server.revoked = {"Bearer 1"}
        api.raw("GET", "/api")
        lab.server.revoked = {"Bearer 2", "Bearer 3"}
        with pytest.raises(ApiError, match="401"):
            api.raw("GET", "/api")

    assert tokens(lab) == ["1", "2", "2", "3"]


def prompting(lab, **fields):
    return lab.config(lab.plugin("{'token': input()}", "print('Code?', file=sys.stderr)", **fields))


def test_a_plugin_prompts_at_the_terminal(lab):
    ours, theirs = pty.openpty()
    config = prompting(lab, interactiveMode="Always")
    with subprocess.Popen([BIN / "dra-conformance", "reap", f"--kubeconfig={config}"], stdin=theirs, stderr=theirs):
        os.close(theirs)
        assert b"Code?" in os.read(ours, 100)
        os.write(ours, b"typed\n")
    os.close(ours)

    assert lab.server.seen[0] == bearer("typed")


@pytest.mark.parametrize(("attended", "shown"), [(True, "Open the browser\n"), (False, "")])
def test_without_a_terminal_only_a_command_shows_what_a_plugin_says(lab, capfd, attended, shown):
    config = lab.config(lab.plugin("{'token': 't'}", "print('Open the browser', file=sys.stderr)"))
    with client(config, attended=attended) as api:
        api.raw("GET", "/api")

    assert capfd.readouterr().err == shown


def test_a_run_refuses_a_plugin_that_its_janitor_could_not_use(lab):
    with client(prompting(lab)) as api, pytest.raises(HarnessError, match="cannot prompt"):
        api.require_unattended()


def test_an_authority_is_held_to_no_more_than_go_holds_it(lab, monkeypatch):
    """Strict checking is the default from Python 3.13, and refuses the older authorities of EKS."""
    flags, wrap = [], ssl.SSLContext.wrap_socket

    def noting(context, *arguments, **options):
        flags.append(context.verify_flags)
        return wrap(context, *arguments, **options)

    monkeypatch.setattr(ssl.SSLContext, "wrap_socket", noting)
    with client(lab.config()) as api:
        api.raw("GET", "/api")

    assert flags
    assert not any(one & ssl.VERIFY_X509_STRICT for one in flags)


@pytest.mark.parametrize(
    ("server", "exceptions", "is_proxied"),
    [
        ("https://api.example.com", "", True),
        ("http://api.example.com", "", False),
        ("https://127.0.0.2", "", False),
        ("https://api.example.com", "other, EXAMPLE.com", False),
        ("https://api.example.com", "ample.com", True),
        ("https://example.com", ".example.com", True),
        ("https://api.example.com", "*.example.com", False),
        ("https://api.example.com", "example.com:6443", True),
        ("https://api.example.com:6443", "example.com:6443", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://192.0.2.7", "192.0.3.0/24", True),
        ("https://[2001:db8::1]", "2001:db8::1", False),
        ("https://api.example.com", "*", False),
    ],
)
def test_the_proxy_variables_go_by_gos_rules(monkeypatch, server, exceptions, is_proxied):
    monkeypatch.setattr(os, "environ", {"https_proxy": "proxy:3128", "NO_PROXY": exceptions})

    assert route.proxy_from_environment(urlsplit(server)) == (urlsplit("http://proxy:3128") if is_proxied else None)
