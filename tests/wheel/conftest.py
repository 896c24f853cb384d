import pytest
from user import write_photos


@pytest.fixture(autouse=True)
def in_a_users_folder(tmp_path, monkeypatch):
    """No legacy code page has all of this name."""
    (home := tmp_path / "Иван 試験").mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "кэш"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def photos():
    return write_photos("мои фото")
