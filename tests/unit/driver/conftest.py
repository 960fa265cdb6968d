import pytest

from dra_conformance.driver.profile.model import LoadedProfile, Profile


@pytest.fixture
def folder_with(tmp_path):
    def write(files):
        folder = tmp_path / 'a, "b"'
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            (folder / name).chmod(0o755 if name.startswith("bin/") else 0o644)
        return LoadedProfile(
            profile=Profile.model_validate({"driver": "a.test", "deviceClass": "a.test"}), folder=folder
        )

    return write
