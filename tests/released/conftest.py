import pytest

from anytime_mpe.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*arguments, "--quiet", "--workers", "1"])
        out, err = capsys.readouterr()
        assert not stop.value.code, err
        return out

    return run
