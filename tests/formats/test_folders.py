"""Which files of a folder are models, and which belong to them."""

import os

import pytest

from anytime_mpe.formats.folders import file_beside, model_files


@pytest.mark.parametrize(
    ("suffix", "name"),
    [
        (".evid", "X.UAI.EVID"),
        (".evid", "X.Evid.GZ"),
        (".cases.csv", "X.cases.CSV"),
        (".MAR", "X.UAI.mar"),
    ],
)
def test_a_file_beside_a_model_may_have_capitals(tmp_path, suffix, name):
    (tmp_path / name).touch()

    assert file_beside(tmp_path / "X.UAI.GZ", suffix).samefile(tmp_path / name)


def test_a_broken_link_beside_a_model_is_not_passed_over(tmp_path):
    (tmp_path / "x.uai.evid").mkdir()
    (tmp_path / "x.evid").symlink_to("nowhere")

    assert file_beside(tmp_path / "x.uai", ".evid") == tmp_path / "x.evid"


def test_linked_folders_are_read_once_and_hidden_ones_not_at_all(tmp_path):
    for name in ("models/v2/a.uai", "models/.git/b.uai", "models/._a.uai", "far/c.uai", "d.uai"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    folder = tmp_path / "models"
    for name, target in {"grids": "../far", "more": "../far", "latest": "v2", "up": ".."}.items():
        (folder / name).symlink_to(target)
    (tmp_path / "far" / "back").symlink_to(folder)

    assert model_files(folder) == [folder / "grids/c.uai", folder / "v2/a.uai"]


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch, caplog):
    (tmp_path / "locked").mkdir()
    (tmp_path / "a.uai").touch()

    def scandir(path, scan=os.scandir):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", scandir)

    assert model_files(tmp_path) == [tmp_path / "a.uai"]
    assert "locked: Permission denied" in caplog.text
